"""Defines `progsmith history`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from progsmith.cli.bars import showing_progress
from progsmith.cli.options import AsJson
from progsmith.cli.terminal import plain, print_result
from progsmith.errors import SettingsError

Many = list[str] | None


def _option(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


def history(
    source: Annotated[Path, typer.Argument(metavar="SOURCE_REPO", help="Read this repository.")],
    destination: Annotated[Path, typer.Argument(metavar="DEST_REPO", help="Write this one.")],
    more_paths: Annotated[Many, typer.Argument(metavar="", hidden=True)] = None,
    *,
    paths: Annotated[Many, _option("--path", "GLOB...", "Choose files or folders.")] = None,
    regexes: Annotated[Many, _option("--regex", "REGEX", "Choose matching paths.")] = None,
    listing: Annotated[Path | None, _option("--paths-from", "FILE", "Read --path lines.")] = None,
    exclude: Annotated[Many, _option("--exclude", "GLOB", "Leave these out.")] = None,
    always: Annotated[Many, _option("--always", "PATH", "Add this to any choice.")] = None,
    includes: Annotated[bool, _option("--with-includes", None, "Add what is #included.")] = False,
    notices: Annotated[bool, _option("--with-notices", None, "Add READMEs and licences.")] = False,
    follow: Annotated[bool, _option("--follow-renames", None, "Add earlier names.")] = False,
    moves: Annotated[Many, _option("--move", "OLD=NEW", "Rename. The root is `.`.")] = None,
    extras: Annotated[Many, _option("--extra", "FILE[=PATH]", "Add in a last commit.")] = None,
    ref: Annotated[str, _option("--ref", "REF", "End at this commit.")] = "HEAD",
    branch: Annotated[str | None, _option("--branch", "NAME", "Write this branch.")] = None,
    dry_run: Annotated[bool, _option("--dry-run", None, "Count, and write nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Export files with their git history into a small repository, or bring that up to date."""
    from progsmith.history import Rules, export_history

    extra_pairs = (extra.partition("=")[::2] for extra in extras or ())
    rules = Rules(
        paths=[*(paths or ()), *(more_paths or ()), *(_read_listing(listing) if listing else ())],
        regexes=regexes or (),
        exclude=exclude or (),
        always=always or (),
        includes=includes,
        notices=notices,
        follow_renames=follow,
        moves=_mapping("--move", [_split_move(move) for move in moves or ()]),
        extra_files=_mapping("--extra", [(to or Path(f).name, Path(f)) for f, to in extra_pairs]),
    )
    with showing_progress() as progress:
        report = export_history(
            source, destination, rules, ref=ref, branch=branch, dry_run=dry_run, progress=progress
        )
    message = (
        f"{'Would add' if dry_run else 'Added'} {report.commits:,} commits to {report.branch} in "
        f"{destination}, which makes {report.total_commits:,} from the source's "
        f"{report.source_commits:,}, with {report.files:,} files."
    )
    print_result([plain(message)], asdict(report), as_json)


def _read_listing(path: Path) -> list[str]:
    from progsmith.store import decode_text

    lines = (line.strip() for line in decode_text(path.read_bytes()).split("\n"))
    return [line.replace("\\", "/") for line in lines if line and not line.startswith("#")]


def _split_move(move: str) -> tuple[str, str]:
    old, equals, new = move.partition("=")
    if not equals:
        raise SettingsError(f"--move {move}: write OLD=NEW, as in --move src/kernels=.")
    return old or ".", new or "."


def _mapping(flag: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if twice := next((key for key, value in pairs if mapping[key] != value), None):
        raise SettingsError(f"{flag} names {twice} twice")
    return mapping
