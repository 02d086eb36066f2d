import subprocess
import sys

import pytest

from progsmith.errors import BusyError
from progsmith.store import atomic_write, decode_text, digest_of, exclusive


def test_a_file_appears_only_when_it_is_whole(tmp_path):
    path = tmp_path / "new" / "file"
    with atomic_write(path) as temporary:
        temporary.write_text("whole")
        assert not path.exists()
    assert [child.read_text() for child in path.parent.iterdir()] == ["whole"]


def test_a_folder_replaces_a_folder_unless_writing_fails(tmp_path):
    def write(name, fail=False):
        with atomic_write(tmp_path / "folder") as temporary:
            temporary.mkdir()
            (temporary / name).touch()
            if fail:
                raise KeyboardInterrupt

    write("first")
    write("second")
    with pytest.raises(KeyboardInterrupt):
        write("third", fail=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder", "second"]


def test_a_lock_is_refused_while_held_and_free_after_a_kill(tmp_path):
    holder = (
        "import pathlib, sys; from progsmith.store import exclusive\n"
        "with exclusive(pathlib.Path(sys.argv[1]), 'it'): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder, tmp_path], **pipes) as process:
        process.stdout.readline()
        with pytest.raises(BusyError, match="the run is in use"), exclusive(tmp_path, "the run"):
            pass
        process.kill()
    with exclusive(tmp_path, "the run"), pytest.raises(BusyError), exclusive(tmp_path, "the run"):
        pass


def test_a_digest_sees_the_boundaries_of_parts_but_not_the_order_of_keys():
    assert digest_of({"a": 1, "b": 2}) == digest_of({"b": 2, "a": 1})
    assert digest_of("ab", "c") != digest_of("a", "bc")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"]
)
def test_text_decodes_however_it_was_saved(encoding, newline):
    text = "// café\nint a;\n"
    assert decode_text(text.replace("\n", newline).encode(encoding)) == text
