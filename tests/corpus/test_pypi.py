import hashlib
import os
import tarfile
import zipfile

import pytest
from corpus_sources import kernel, write_tree

from progsmith.errors import SourceError


@pytest.fixture
def links(tmp_path, monkeypatch):
    """The only place where pip looks."""
    folder = tmp_path / "links"
    folder.mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())
    return folder


@pytest.fixture
def wheel(links):
    path = links / "some_kernels-1.0-py3-none-any.whl"
    metadata = "Metadata-Version: 2.1\nName: some-kernels\nVersion: 1.0\n"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("some_kernels/a.cl", kernel(101))
        info = "some_kernels-1.0.dist-info"
        archive.writestr(f"{info}/METADATA", f"{metadata}Requires-Python: <3\nRequires-Dist: x\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    return path


def test_a_wheel_is_downloaded_once(wheel, build):
    sha256 = hashlib.sha256(wheel.read_bytes()).hexdigest()
    corpus = build("pypi:some-kernels==1.0")
    (program,) = corpus.programs()
    assert program.origin == "pypi:some-kernels==1.0/some_kernels/a.cl"
    wheel.unlink()
    assert build(f"pypi:some-kernels==1.0#sha256={sha256}") == corpus


def test_a_wheel_for_another_machine_serves_if_there_is_no_other(wheel, build, tmp_path):
    wheel.rename(wheel.with_name("some_kernels-1.0-cp311-cp311-manylinux_2_28_x86_64.whl"))
    # pip takes this module's word on which manylinux wheels the machine can run.
    write_tree(tmp_path / "site", {"_manylinux.py": "def manylinux_compatible(*_): return False"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path / "site"))
        assert build("pypi:some-kernels==1.0").summary.programs == 1


def test_a_wrong_hash_is_refused_and_the_wheel_is_not_kept(wheel, build, tmp_path):
    with pytest.raises(SourceError, match=hashlib.sha256(wheel.read_bytes()).hexdigest()):
        build("pypi:some-kernels==1.0#sha256=" + "0" * 64)
    assert not list((tmp_path / "work").rglob("*.whl"))


def test_a_source_distribution_is_taken_only_when_asked_for_and_not_run(links, build, tmp_path):
    setup = {"setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}
    setup |= {"PKG-INFO": "Version: 1.0\nLicense: MIT License\n"}
    with tarfile.open(links / "built-1.0.tar.gz", "w:gz") as archive:
        archive.add(write_tree(tmp_path / "built-1.0", setup), "built-1.0")
    with pytest.raises(SourceError, match=r"(?s)could not download a wheel.*No matching"):
        build("pypi:built==1.0")
    write_tree(links, {"built-1.0-py3-none-any.whl": "not this one"})
    [program] = build("pypi-source:built==1.0.0", whole_files=True, include=["*.py"]).programs()
    assert (program.file, program.revision, program.licence) == ("built-1.0/setup.py", "1.0", "MIT")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("pin", ["a", "a>=1", "a==1.*", "-r==1", "../a==1", "a==1#sha256=abc"])
def test_only_exact_pins_are_taken(links, build, pin):
    with pytest.raises(SourceError, match="write pypi:NAME==VERSION"):
        build(f"pypi:{pin}")
