"""Runs one export, from the checks to the moved branch.

An exported commit depends only on the source and the rules, so a run keeps no state: it works the
whole history out again, and writes what the destination lacks. If the destination's last commit
is not among the results, then the source, the rules or the destination have changed.
"""

import logging
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from progsmith.arguments import checked
from progsmith.errors import SettingsError, SourceError
from progsmith.history.commits import Commit, CommitWriter
from progsmith.history.destination import Destination
from progsmith.history.filtering import TreeFilter
from progsmith.history.packs import PackWriter
from progsmith.history.pointers import PointerCheck
from progsmith.history.repository import Repository
from progsmith.history.rules import PathSelector, Rules, clean_path
from progsmith.history.trees import EMPTY, File, Tree
from progsmith.progress import Progress, silent
from progsmith.store.failures import naming
from progsmith.store.git import MissingObject
from progsmith.store.git_objects import TreeEntry

logger = logging.getLogger(__name__)

_COMMITS_PER_REPORT = 256


@dataclass(frozen=True)
class HistoryReport:
    commits: int
    """The commits that this run added, or would add."""
    total_commits: int
    source_commits: int
    files: int
    branch: str
    tip: str
    incomplete: tuple[str, ...] = ()
    """Exported submodules, pointers and links whose content cannot be had from the export."""


@checked
def export_history(
    source: str | Path,
    destination: str | Path,
    rules: Rules,
    *,
    ref: str = "HEAD",
    branch: str | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> HistoryReport:
    """Bring a branch of `destination` up to date with the chosen files of `source` at `ref`."""
    selector, extras = PathSelector(rules), _read_extras(rules.extra_files)
    with (
        naming(Path(tempfile.gettempdir())),
        Repository(Path(source), ref) as repository,
        tempfile.TemporaryFile() as pack,
    ):
        for path in rules.always:
            if not repository.find(repository.root_of(repository.tip), clean_path(path)):
                raise SourceError(f"{source} has no {path} at {ref}")
        target = Destination(Path(destination), branch, repository)
        export = _Export(repository, PackWriter(repository.hash_name, pack), target.commits())
        export.filter(rules, selector, progress)
        tip = export.finish(extras).id.decode()
        if (earlier := target.exported_tip()) and earlier not in export.made:
            raise SettingsError(
                f"{target.branch} in {target.path} is not an earlier state of this export: the "
                "rules differ, the source was rewritten, or the branch has commits of its own. "
                "Export to another --branch"
            )
        target.check_clean(tip)
        incomplete = export.check_content()
        if tip != target.tip and not dry_run:
            target.receive(export.objects, tip)
    files = sum(1 for _ in export.tree.files())
    return HistoryReport(
        export.added, len(export.made), export.seen, files, target.branch, tip, incomplete
    )


class _Export:
    def __init__(self, source: Repository, objects: PackWriter, present: set[bytes]) -> None:
        self._source, self._present, self.objects = source, present, objects
        self._writer = CommitWriter(source, objects)
        self._pointers = PointerCheck(source)
        self._extras: dict[bytes, bytes] = {}  # by id
        self._last_exported = b""
        self.made: set[bytes] = set()
        self.added = self.seen = 0
        self.tree = EMPTY

    def filter(self, rules: Rules, selector: PathSelector, progress: Progress) -> None:
        graph = self._source.graph()
        filtering = TreeFilter(self._source, rules, selector, self.objects, self._pointers)
        for commit, tree in filtering.trees(graph):
            if exported := self._writer.export(commit, graph[commit], tree):
                self._last_exported = commit
            self._record(exported, tree)
            self.seen += 1
            if self.seen % _COMMITS_PER_REPORT == 0 or self.seen == len(graph):
                progress("Filtering commits", self.seen, len(graph))
        if not selector.has_chosen:
            raise SourceError("no file in the history matches the chosen paths")
        for pattern in sorted(selector.chosen.unused):
            logger.warning("no file in the history matches %s", pattern)

    def finish(self, extras: Mapping[bytes, tuple[bytes, bytes]]) -> Commit:
        tip = self._writer.counterparts[self._source.tip]
        files = {
            path: File(path, TreeEntry(mode, self.objects.add(b"blob", data)))
            for path, (mode, data) in extras.items()
        }
        self._extras = {file.entry.id: extras[path][1] for path, file in files.items()}
        if files and (tree := self.tree.edited(files, self.objects)).id != tip.tree:
            tip = self._writer.final(tip, tree, self._last_exported)
            self._record(tip, tree)
        return tip

    def check_content(self) -> tuple[str, ...]:
        """Fail if the source lacks a file that is to be copied, and warn of mere pointers."""
        sizes = self._source.sizes(self._pointers.blobs)
        if lacking := self.objects.source_blobs - sizes.keys():
            raise MissingObject(f"{self._source.git_dir} lacks {len(lacking):,} versions of files")
        return self._pointers.report(self.tree, sizes, self._extras)

    def _record(self, exported: Commit | None, tree: Tree) -> None:
        self.tree = tree
        if exported:
            self.made.add(exported.id)
        if exported and exported.id not in self._present:
            self.added += 1
            self.objects.keep()
        self.objects.drop()


def _read_extras(files: Mapping[str, Path | bytes]) -> dict[bytes, tuple[bytes, bytes]]:
    """Return the mode and the content of each extra file."""
    extras = {}
    for name, content in files.items():
        if not (path := clean_path(name)):
            raise SettingsError(f"an extra file cannot be named {name}")
        if isinstance(content, bytes):
            extras[path] = b"100644", content
        elif Path(content).is_file():
            mode = b"100755" if Path(content).stat().st_mode & 0o100 else b"100644"
            extras[path] = mode, Path(content).read_bytes()
        else:
            raise SourceError(f"the extra file {content} is missing, or is no regular file")
    return extras
