import hashlib
import json
import shutil
import subprocess
import sys

import pytest
from corpus_sources import kernel, write_tree

from progsmith.config import Settings
from progsmith.corpus import Corpus, build_corpus, is_corpus
from progsmith.errors import FormatError, SettingsError, SourceError
from progsmith.store import digest_of


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """Two corpora that share the program with 102. The second needs a repair."""
    root = tmp_path_factory.mktemp("corpora")
    write_tree(
        root / "first", {"a.cl": kernel(101, "one") + kernel(102, "two"), "b.cl": kernel("1 +")}
    )
    write_tree(root / "second", {"c.cl": kernel(102, "two") + kernel("N", "three")})
    settings = Settings(work_dir=root / "work", workers=1)
    return [build_corpus([root / name], settings) for name in ("first", "second")]


@pytest.fixture
def copy(corpora, tmp_path):
    return corpora[0].copy_to(tmp_path / "copy")


def test_a_copy_is_used_as_it_is_without_any_compiler(corpora, copy, tmp_path):
    script = (
        "import sys; sys.modules.update(clang=None, ziglang=None, torch=None)\n"
        "from progsmith.config import Settings; from progsmith.corpus import build_corpus\n"
        "corpus = build_corpus([sys.argv[1]], Settings(work_dir=sys.argv[2]))\n"
        "print(corpus.path, corpus.digest, *(program.sha256 for program in corpus.programs()))"
    )
    before = sorted(tmp_path.rglob("*"))
    said = subprocess.check_output([sys.executable, "-c", script, copy.path, tmp_path / "work"])
    hashes = [hashlib.sha256(kept.text.encode()).hexdigest() for kept in corpora[0].programs()]
    assert said.decode().split() == [str(copy.path), corpora[0].digest, *hashes]
    assert sorted(tmp_path.rglob("*")) == before


def test_merging_built_corpora_equals_mining_their_sources(corpora, build):
    first, second = corpora
    sources = first.path.parents[2]
    merged = build(first.path, second.path, clang="not needed")
    assert [program.name for program in merged.programs()] == ["one", "two", "three"]
    assert merged.summary.duplicates == 1
    assert merged == build(sources / "first", sources / "second")
    assert merged == build(first.path, sources / "second", sources / "second")


def test_a_corpus_of_another_language_is_refused(copy):
    with pytest.raises(SourceError, match="corpus of opencl, not java"):
        build_corpus([copy.path], Settings(language="java"))


@pytest.mark.parametrize("name", ["corpus.json", "programs.jsonl", "files.jsonl"])
@pytest.mark.parametrize("damage", ["lost", "cut", "edited"])
def test_damage_is_noticed(copy, build, name, damage):
    path = copy.path / name
    text = path.read_text()
    path.unlink()
    if damage != "lost":
        path.write_text(text[:-9] if damage == "cut" else text.replace("first", "other"))
    with pytest.raises(FormatError, match=r"damaged|missing"):
        build(copy.path)


def test_a_corpus_of_version_1_is_still_read(copy, tmp_path):
    records = {
        "programs.jsonl": '{"source": "s", "file": "f", "name": "n", "text": "t"}\n',
        "files.jsonl": '{"source": "s", "file": "f", "outcome": "accepted", "programs": 1}\n',
    }
    counts = ["files", "candidates", "files_with_programs", "files_accepted", "programs"]
    summary = dict.fromkeys(counts, 1) | {"duplicates": 0, "rejections": []}
    manifest = {"language": "opencl", "suffix": ".cl", "summary": summary}
    hashes = (hashlib.sha256(text.encode()).hexdigest() for text in records.values())
    manifest |= {"digest": digest_of(manifest, *hashes), "format": "progsmith corpus", "version": 1}
    write_tree(tmp_path / "old", records | {"corpus.json": json.dumps(manifest)})
    old = Corpus.open(tmp_path / "old").copy_to(copy.path)
    assert [(program.text, program.licence) for program in old.programs()] == [("t", None)]
    assert [old.source_text(record) for record in old.files()] == [None]


def test_each_candidate_keeps_its_text_and_repairs(corpora, copy):
    _, rejected = copy.files()
    assert copy.source_text(rejected) == kernel("1 +")
    [repaired], summary = corpora[1].files(), corpora[1].summary
    assert (summary.files_repaired, summary.repairs) == (1, {repaired.repairs[0].kind: 1})


def test_a_newer_version_is_refused(copy):
    manifest = copy.path / "corpus.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(FormatError, match="newer"):
        Corpus.open(copy.path)


def test_a_copy_replaces_a_corpus_but_no_other_file(corpora, copy, tmp_path):
    write_tree(tmp_path, {"copy/notes.txt": "mine", "theirs/corpus.json": "mine"})
    assert corpora[1].copy_to(copy.path).digest == corpora[1].digest
    assert not is_corpus(tmp_path / "theirs")
    with pytest.raises(SettingsError, match="in the way"):
        corpora[1].copy_to(tmp_path / "theirs")
    for name in ("copy/notes.txt", "theirs/corpus.json"):
        assert (tmp_path / name).read_text() == "mine"


def test_an_export_holds_exactly_the_programs_and_spares_other_files(corpora, tmp_path):
    first, second = corpora
    first.export(tmp_path)
    one, two = sorted(tmp_path.glob("*.cl"))
    assert [one.read_text(), two.read_text()] == [program.text for program in first.programs()]
    mine = {shutil.copy(one, tmp_path / f"my_{one.name}"), shutil.copy(one, tmp_path / "a.cl")}
    two.write_text("cut short by a kill")
    second.export(tmp_path)
    assert mine < set(tmp_path.iterdir())
    exported = sorted(path.read_text() for path in set(tmp_path.iterdir()) - mine)
    assert exported == sorted(program.text for program in second.programs())
    with pytest.raises(SettingsError, match="cannot export"):
        second.export(tmp_path / "a.cl")
