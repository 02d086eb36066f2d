"""HDF5 crashes a process whose write failed, at the latest as it exits. So each starts one."""

import subprocess
import sys
from pathlib import Path

from cli_process import command, progsmith
from full_disk import file_size_limit

AT_EVERY_SIZE = """
import sys
from pathlib import Path

import numpy as np
from full_disk import file_size_limit
from progsmith.tokens.kinds import fit_vocabulary
from progsmith.formats.token_store import Segment
from progsmith.tokens.store import TokenStore

path, vocabulary = Path(sys.argv[1], "tokens.h5"), fit_vocabulary("char", ["abc"])
ids = np.full((3000, 17), 4)
blocks = [("train", ids)] * 4 + [("validation", ids)]
segments = [Segment("train", ids.ravel(), [9])] * 4
writers = [
    lambda: TokenStore.write_rows(path, vocabulary, 16, blocks, {}),
    lambda: TokenStore.write_stream(path, vocabulary, 16, segments, {}),
]
for write in writers:
    whole = write(), path.read_bytes()
    size = len(whole[1])
    for limit in [*range(0, size, size // 12), size - 1]:
        try:
            with file_size_limit(limit):
                write()
        except OSError as error:
            assert (error.filename, error.strerror) == (str(path), "File too large"), error
        else:
            sys.exit(f"{size} bytes were written within {limit}")
        assert list(path.parent.iterdir()) == [path] and path.read_bytes() == whole[1]
    assert write().digest == whole[0].digest
"""


def test_a_write_that_fails_anywhere_names_the_store_and_leaves_the_old_one(tmp_path):
    ended = subprocess.run(
        [sys.executable, "-c", AT_EVERY_SIZE, tmp_path],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, ended.stderr) == (0, "")


def test_training_without_room_for_its_tokens_ends_in_one_line(tmp_path, small_corpus):
    arguments = ["train", small_corpus, "--out", tmp_path / "m", "--work-dir", tmp_path / "work"]
    for setting in (
        "tokens.kind=char",
        "model.size=tiny",
        "training.epochs=1",
        "metrics.previews=0",
    ):
        arguments += ["--set", setting]
    with file_size_limit(100 << 10):
        ended = subprocess.run(command(*arguments), capture_output=True, text=True)
    assert ended.returncode == 1
    assert "Traceback" not in ended.stderr
    assert ended.stderr.splitlines()[-1].startswith(f"error: {tmp_path}/work/tokens/")
    progsmith(*arguments)
    assert (tmp_path / "m" / "model.json").exists()
