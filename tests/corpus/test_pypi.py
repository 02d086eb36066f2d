import hashlib
import os
import ssl
import subprocess
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from corpus_sources import kernel, write_tree

from progsmith.corpus.pypi import fetch_package
from progsmith.errors import SourceError
from progsmith.store import HashCache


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


def test_a_wheel_does_not_stand_in_for_a_source_distribution(wheel, build):
    with pytest.raises(SourceError, match="no such source distribution"):
        build("pypi-source:some-kernels==1.0")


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


class Proxy(SimpleHTTPRequestHandler):
    """Serves its own folder, and only to those who take it for their proxy."""

    def translate_path(self, path):
        _, is_proxied, rest = path.partition(f"http://127.0.0.1:{self.server.server_port}")
        return super().translate_path(rest if is_proxied else "/nothing")


@pytest.mark.parametrize("setting", ["proxy", "cert", "trusted-host"])
def test_a_source_distribution_is_fetched_with_pips_settings(tmp_path, monkeypatch, setting):
    write_tree(tmp_path / "index", {"built/built-1.0.tar.gz": "the archive"})
    handler = Proxy if setting == "proxy" else SimpleHTTPRequestHandler
    server = HTTPServer(("127.0.0.1", 0), partial(handler, directory=tmp_path / "index"))
    host, key, certificate = f"127.0.0.1:{server.server_port}", tmp_path / "key", tmp_path / "cert"
    if setting != "proxy":
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    value = {"proxy": f"http://{host}", "cert": certificate, "trusted-host": host}[setting]
    (tmp_path / "pip.conf").write_text(f"[global]\nquiet = 2\n{setting} = {value}\n")
    for name in list(os.environ):
        if name.startswith("PIP_") or name.upper().endswith(("_PROXY", "_CA_BUNDLE")):
            monkeypatch.delenv(name)
    url = f"{'http' if setting == 'proxy' else 'https'}://{host}"
    pips = {"CONFIG_FILE": tmp_path / "pip.conf", "QUIET": 1, "ONLY_BINARY": ":all:"}
    for name, value in (pips | {"INDEX_URL": url, "EXTRA_INDEX_URL": url}).items():
        monkeypatch.setenv(f"PIP_{name}", str(value))
    threading.Thread(target=server.serve_forever).start()
    try:
        with HashCache(tmp_path / "hashes") as hashes:
            file = fetch_package("pypi-source:built==1.0", tmp_path / "downloads", hashes)
    finally:
        server.shutdown()
        server.server_close()
    assert file.read_text() == "the archive"


@pytest.mark.parametrize("pin", ["a", "a>=1", "a==1.*", "-r==1", "../a==1", "a==1#sha256=abc"])
def test_only_exact_pins_are_taken(links, build, pin):
    with pytest.raises(SourceError, match="write pypi:NAME==VERSION"):
        build(f"pypi:{pin}")
