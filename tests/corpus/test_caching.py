import signal
import subprocess
import sys

from corpus_sources import kernel, outcomes, text_by_file, write_tree

from progsmith.config import Settings
from progsmith.corpus import build_corpus


def test_a_change_redoes_only_what_it_touches(tmp_path, build, compiled):
    files = {
        "plain.cl": kernel(101),
        "uses.cl": '#include "v.h"\n' + kernel("VALUE"),
        "v.h": "#define VALUE 102",
        "waits.cl": '#include "late.h"\n' + kernel("LATE()"),
    }
    source, given = write_tree(tmp_path / "source", files), tmp_path / "given"
    given.mkdir()
    assert outcomes(build(source, include_dirs=[given]))["waits.cl"] == "rejected"
    assert compiled() == ["plain.cl", "uses.cl", "waits.cl"]

    write_tree(source, {"v.h": "#define VALUE 103"})
    assert "103" in text_by_file(build(source, include_dirs=[given]))["uses.cl"]
    assert compiled() == ["uses.cl"]

    write_tree(given, {"late.h": "#define LATE() 104"})
    assert "104" in text_by_file(build(source, include_dirs=[given]))["waits.cl"]
    assert compiled() == ["waits.cl"]

    (source / "plain.cl").unlink()
    assert list(text_by_file(build(source, include_dirs=[given]))) == ["uses.cl", "waits.cl"]
    assert list(text_by_file(build(source, include_dirs=[given], exclude=["w*"]))) == ["uses.cl"]
    assert compiled() == []


def test_other_defines_give_another_result(tmp_path, build):
    source = write_tree(tmp_path / "source", {"a.cl": kernel("VALUE")})
    for value in ("101", "102"):
        assert value in text_by_file(build(source, defines=[f"VALUE={value}"]))["a.cl"]


def test_an_unchanged_rerun_mines_nothing_and_damage_is_mended(tmp_path):
    source = write_tree(tmp_path / "source", {"a.cl": kernel(101), "b.txt": ""})
    settings = Settings(work_dir=source / "work", workers=1)

    def build_and_watch():
        reports = []
        return build_corpus([source], settings, lambda *report: reports.append(report)), reports

    first, reports = build_and_watch()
    assert reports == [("Mining source", 1, 2), ("Mining source", 2, 2)]
    assert build_and_watch() == (first, [])
    (first.path / "programs.jsonl").write_text("damaged")
    assert build_and_watch() == (first, reports)
    for cache in (settings.work_dir / "cache").glob("*.sqlite"):
        cache.write_text("damaged" * 100)
    assert build_and_watch() == (first, reports)


def test_a_killed_build_resumes(tmp_path, build, compiled):
    source = write_tree(tmp_path / "source", {f"{n}.cl": kernel(100 + n) for n in range(40)})
    script = (
        "import os, sys; from progsmith.config import Settings\n"
        "from progsmith.corpus import build_corpus\n"
        "die = lambda label, done, total: done == 6 and os.kill(os.getpid(), 9)\n"
        "build_corpus([sys.argv[1]], Settings(work_dir=sys.argv[2], workers=1), die)"
    )
    killed = subprocess.run([sys.executable, "-c", script, source, tmp_path / "work"])
    assert killed.returncode == -signal.SIGKILL
    assert build(source).summary.programs == 40
    assert 0 < len(compiled()) <= 40 - 6
