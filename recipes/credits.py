"""Writes NOTICE, and the tables of docs/models.md, from the corpora that the recipes build.

Run it after a change to a recipe: python recipes/credits.py C_CORPUS OPENCL_CORPUS
"""

import posixpath
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from progsmith.config import Settings
from progsmith.corpus import Corpus, FileRecord
from progsmith.corpus.licences import METADATA, may_state_licence
from progsmith.corpus.locating import locate_all
from progsmith.corpus.sources import Snapshot, Source
from progsmith.corpus.trees import read_or_none
from progsmith.store import HashCache

ROOT = Path(__file__).parents[1]
INTRODUCTION = """\
progsmith's ready-made models were trained on code from the packages below, which was
preprocessed, renamed and in part rewritten as OpenCL. The models hold weights and hashes, and
none of that code. Their authors do not endorse progsmith. Each entry gives the copyright lines
of the files that were used, and then the licences and notices that cover them.
"""
_COPYRIGHT = re.compile(r"(?i)copyright:? (?:\(c\)|©|\d{4})[^\n]*")
_NOTICE = re.compile(r"(?i)(?:^|/)notice(?:\.txt|\.md)?$")
_ABOUT_TERMS = re.compile(
    r"(?m)^(?:Author|License|License-Expression|Classifier: License ):.*(?:\n .*)*"
)
_APACHE = re.compile(
    r"(?s)Apache License\s+Version 2\.0, January 2004.*?END OF TERMS AND CONDITIONS"
    r"(?:\s+APPENDIX: How to apply.*?limitations under the License\.)?"
)
_TABLE = re.compile(r"(?m)^\| Package \|.*\n(?:\|.*\n)+")


def main(paths: Sequence[str]) -> None:
    corpora = [Corpus.open(path) for path in paths]
    used: dict[str, list[tuple[Corpus, FileRecord]]] = defaultdict(list)
    for corpus in corpora:
        for file in corpus.files():
            if file.programs:
                used[file.source].append((corpus, file))
    sources = sorted(used, key=_name_and_version)
    card = ROOT / "docs" / "models.md"
    rows = [_row(source, used[source], corpora) for source in sources]
    head = "| Package | Version | Licence | C programs | OpenCL programs |\n|---|---|---|--:|--:|\n"
    card.write_text(_TABLE.sub(head + "".join(rows), card.read_text()))
    entries = ("\n\n".join(_entry(source, used[source])) for source in sources)
    (ROOT / "NOTICE").write_text(f"\n\n{'#' * 79}\n".join([INTRODUCTION.strip(), *entries]) + "\n")


def _name_and_version(source: str) -> list[str]:
    return source.partition(":")[2].split("==")


def _licences(files: Sequence[tuple[Corpus, FileRecord]]) -> str:
    names = {file.licence or "" for _, file in files}
    return ", ".join(sorted(names)).replace("LicenseRef-Public-Domain", "public domain")


def _row(source: str, files: Sequence[tuple[Corpus, FileRecord]], corpora: Sequence[Corpus]) -> str:
    counts = (sum(file.programs for home, file in files if home is each) for each in corpora)
    cells = [*_name_and_version(source), _licences(files), *(f"{n:,}" if n else "" for n in counts)]
    return f"| {' | '.join(cells)} |\n"


def _entry(source: str, files: Sequence[tuple[Corpus, FileRecord]]) -> Iterator[str]:
    yield f"{' '.join(_name_and_version(source))}: {_licences(files)}"
    texts = (corpus.source_text(file) or "" for corpus, file in files)
    lines = {" ".join(line.strip(" */").split()) for t in texts for line in _COPYRIGHT.findall(t)}
    if lines:
        yield "\n".join(sorted(lines))
    settings = Settings()
    with HashCache(settings.work_dir / "cache" / "hashes.sqlite") as hashes:
        [package] = locate_all([source], settings, hashes)
    assert isinstance(package, Source)
    for snapshot in package.snapshots(settings.work_dir):
        assert isinstance(snapshot, Snapshot)
        yield from dict.fromkeys(_terms(snapshot, [file.file for _, file in files]))


def _terms(snapshot: Snapshot, used: Sequence[str]) -> Iterator[str]:
    """Yield the licence files of the folders above those used, or else the package's own word."""
    names = [name for name in snapshot.names if may_state_licence(name) or _NOTICE.search(name)]
    above = [
        name
        for name in names
        if "3RD-PARTY" not in name  # OpenCV's list for its binary wheels
        if re.search(r"dist-info/(?:licenses/)?[^/]+$", name)
        or any(file.startswith(posixpath.dirname(name) + "/") for file in used)
    ]
    written = [name for name in above if not METADATA.search(name)]
    for name in written or above:
        text = read_or_none(snapshot.tree, name) or ""
        if not written:
            text = "\n".join(_ABOUT_TERMS.findall(text.partition("\n\n")[0]))
        text = text.partition("GNU GENERAL PUBLIC LICENSE")[0]  # an alternative that is not taken
        text = _APACHE.sub("(The Apache License 2.0, whose text is in the file LICENSE.)", text)
        yield re.sub(r"(?m)[ \t]+$", "", textwrap.dedent(text.replace("\r", ""))).strip()


if __name__ == "__main__":
    main(sys.argv[1:])
