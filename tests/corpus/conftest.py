import functools

import pytest

from progsmith.config import Settings
from progsmith.corpus import build_corpus
from progsmith.languages.protocol import Unit
from progsmith.workers import Pool


@pytest.fixture
def build(tmp_path):
    """Builds in this test's own work dir. Keywords are corpus settings."""

    def build(*sources, **options):
        return build_corpus(
            sources, Settings(work_dir=tmp_path / "work", workers=1, corpus=options)
        )

    return build


@pytest.fixture
def build_whole(build):
    """Takes each file as it is, which is quick as it needs no compiler."""
    return functools.partial(build, whole_files=True)


@pytest.fixture
def compiled(monkeypatch):
    """Call it for the files that were sent to the compiler since the last call."""
    names, real_submit = [], Pool.submit

    def noting_submit(pool, function, *args):
        names.extend(arg.path.removeprefix("source/") for arg in args if isinstance(arg, Unit))
        return real_submit(pool, function, *args)

    def take():
        taken, names[:] = sorted(names), []
        return taken

    monkeypatch.setattr(Pool, "submit", noting_submit)
    return take
