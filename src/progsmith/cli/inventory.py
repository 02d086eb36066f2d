"""Defines `progsmith list` and `progsmith remove`."""

import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from progsmith.cli.options import AsJson, with_settings
from progsmith.cli.reports import Report
from progsmith.cli.terminal import console, plain, print_notice, print_result
from progsmith.errors import BusyError, SettingsError

if TYPE_CHECKING:
    from progsmith import Settings
    from progsmith.inventory import Entry

_SYNONYMS = {"runs": "models", "corpus": "corpora"}
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))

Row = dict[str, Any]


@with_settings()
def list_entries(
    kinds: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND]...",
            help="List corpora, tokens, models (or runs), samples, sweeps, campaigns, downloads "
            "or caches.",
        ),
    ] = None,
    *,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """List what the work directory holds, with sizes and ages."""
    from progsmith.inventory import KINDS, scan

    chosen = list(dict.fromkeys(map(_kind, kinds or KINDS)))
    rows = [_row(entry) for entry in scan(settings.work_dir, chosen)]
    total = f"{_size(_bytes(rows))} in" if rows else "Nothing to list in"
    summary = {"work_dir": settings.work_dir.absolute(), "bytes": _bytes(rows)}
    summary |= {kind: [row for row in rows if row["kind"] == kind] for kind in chosen}
    print_result([*_table(rows), plain(f"{total} {settings.work_dir}")], summary, as_json)


@with_settings()
def remove(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Remove these. The start of an id is enough."),
    ] = None,
    *,
    older_than: Annotated[
        float | None, typer.Option(metavar="DAYS", help="Remove what is unchanged for so long.")
    ] = None,
    caches: Annotated[bool, typer.Option("--caches", help="Remove caches and downloads.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Remove every entry.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Remove things from the work directory. Folders of samples are never removed."""
    from progsmith import inventory
    from progsmith.config.unused import warn_unused

    if dry_run:
        warn_unused("a dry run asks nothing", "--yes")
    work_dir = settings.work_dir
    if sum([bool(ids), older_than is not None, caches, everything]) != 1:
        raise SettingsError("give either ids, --older-than DAYS, --caches or --all")
    plan = inventory.plan_removal(work_dir, _chosen(work_dir, ids, older_than, caches))
    if ids:
        _refuse_any(plan.kept)
    rows = {entry: _row(entry) for entry in plan.entries}
    if rows and not dry_run:
        if not yes:
            _confirm(list(rows.values()))
        plan = inventory.remove(work_dir, plan)
    removed = [rows[entry] for entry in plan.entries]
    for entry, reason in plan.kept.items():
        print_notice("kept", f"{entry.label}: {reason}")
    kept = [{"kind": e.kind, "id": e.id, "reason": reason} for e, reason in plan.kept.items()]
    verb = "Would free" if dry_run else "Freed"
    ending = plain(f"{verb} {_size(_bytes(removed))}" if removed else "Nothing to remove")
    summary = {"dry_run": dry_run, "bytes": _bytes(removed), "removed": removed, "kept": kept}
    print_result([*_table(removed if yes or dry_run else []), ending], summary, as_json)
    if len(removed) < len(rows):
        raise typer.Exit(1)


def _kind(name: str) -> str:
    from progsmith.inventory import KINDS

    word = name.lower()
    for kind in (_SYNONYMS.get(word), _SYNONYMS.get(f"{word}s"), word, f"{word}s"):
        if kind in KINDS:
            return kind
    raise SettingsError(f"cannot list {name!r}; choose from: {', '.join(KINDS)}")


def _chosen(
    work_dir: Path, ids: list[str] | None, days: float | None, caches: bool
) -> list["Entry"]:
    from progsmith.inventory import find, older_than, scan

    if days is not None:
        if not days >= 0:  # NaN would make everything old.
            raise SettingsError(f"--older-than takes a number of days, not {days}")
        return older_than(work_dir, days)
    entries = scan(work_dir, ["downloads", "caches"] if caches else None)
    return [find(entries, name) for name in ids] if ids else entries


def _refuse_any(kept: dict["Entry", str]) -> None:
    if reasons := [f"cannot remove {entry.label}: {reason}" for entry, reason in kept.items()]:
        raise BusyError("; ".join(reasons) + ". Nothing was removed")


def _confirm(rows: Sequence[Row]) -> None:
    for line in _table(rows):
        console(stderr=True).print(line)
    console(stderr=True).print(f"Remove the above, {_size(_bytes(rows))}? [y/N] ", end="")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise SettingsError("nothing was removed; answer y, or give --yes")


def _row(entry: "Entry") -> Row:
    from progsmith.inventory import describe

    return {
        "kind": entry.kind,
        "id": entry.id,
        "path": entry.path,
        "bytes": entry.size(),
        "modified": datetime.fromtimestamp(entry.modified(), UTC).isoformat(timespec="seconds"),
        **describe(entry),
    }


def _table(rows: Sequence[Row]) -> Report:
    # Not a Rich table, which would cut off ids and paths to fit the terminal.
    for kind, group in groupby(rows, key=lambda row: row["kind"]):
        own = list(group)
        names = [row["id"][:16] if len(row["id"]) == 64 else row["id"] for row in own]
        yield plain(f"{kind.capitalize()}, {_size(_bytes(own))}", "bold")
        for name, row in zip(names, own, strict=True):
            start = f"  {name:{max(16, *map(len, names))}}  {_size(row['bytes']):>9}"
            yield plain(f"{start}  {_age(row['modified']):>10}  {row['about']}".rstrip())
            if kind == "models":
                yield plain(f"    {row.get('model') or row['path']}", "dim")
        yield plain("")


def _bytes(rows: Sequence[Row]) -> int:
    return sum(row["bytes"] for row in rows)


def _size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)


def _age(moment: str) -> str:
    seconds = time.time() - datetime.fromisoformat(moment).timestamp()
    for unit, length in _UNITS:
        if (count := int(seconds // length)) > 0:
            return f"{count} {unit}{'s' * (count > 1)}"
    return "just now"
