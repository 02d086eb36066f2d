"""Describes each kind of entry, for people and for programs."""

from collections.abc import Callable
from typing import Any

from progsmith.errors import FormatError
from progsmith.formats import token_cache
from progsmith.formats.campaign import Campaign, CampaignNote
from progsmith.formats.corpus import read_corpus, source_names
from progsmith.formats.run import read_run
from progsmith.formats.samples import has_manifest, manifest_lines
from progsmith.formats.samples_note import SamplesNote
from progsmith.formats.sweep import SweepSummary
from progsmith.inventory.entries import Entry

Description = dict[str, Any]


def describe(entry: Entry) -> Description:
    """The key `about` is always a line of text. An unreadable entry also has a `problem`."""
    try:
        return _DESCRIBERS[entry.kind](entry)
    except (FormatError, OSError) as error:
        return {"about": str(error), "problem": str(error)}


def _corpus(entry: Entry) -> Description:
    corpus, sources = read_corpus(entry.path), source_names(entry.path)
    summary, more = corpus.summary, f" and {len(sources) - 3} more" if len(sources) > 3 else ""
    named = ", ".join(sources[:3]) + more
    return {
        "about": f"{summary.programs:,} {corpus.language} programs from {named}",
        "language": corpus.language,
        "files": summary.files,
        "programs": summary.programs,
        "sources": sources,
    }


def _tokens(entry: Entry) -> Description:
    corpus = token_cache.corpus_of(entry.path)
    return {"about": f"of corpus {corpus[:16]}" if corpus else "", "corpus": corpus}


def _model(entry: Entry) -> Description:
    run = read_run(entry.path)
    if run.problem:
        raise FormatError(run.problem)
    wanted = f" of {run.planned_epochs}" if run.planned_epochs else ""
    phrases = (
        run.state,
        f"epoch {run.epochs}{wanted}",
        run.validation_loss is not None and f"loss {run.validation_loss:.4f}",
        run.shape,
        run.corpus.digest and f"corpus {run.corpus.digest[:16]}",
    )
    return {
        "about": ", ".join(phrase for phrase in phrases if phrase),
        **run.model_dump(include={"state", "epochs", "planned_epochs", "validation_loss"}),
        "network": run.shape,
        "corpus": run.corpus.digest,
        "model": run.model,
    }


def _samples(entry: Entry) -> Description:
    note = SamplesNote.read(entry.path)
    count = len(manifest_lines(note.folder)) if has_manifest(note.folder) else None
    held = "none left" if count is None else f"{count:,} programs"
    return {
        "about": f"{held} in {note.folder}" + (f", by model {note.run}" if note.run else ""),
        "count": count,
        **note.model_dump(include={"folder", "language", "run", "corpus"}),
    }


def _sweep(entry: Entry) -> Description:
    sweep = SweepSummary.read(entry.path)
    searched = ", ".join(sweep.searched) or "its settings"
    verdict = f", best {sweep.objective} {sweep.best.score:.4f}" if sweep.best else ""
    return {
        "about": f"{len(sweep.trials):,} trials of {searched}{verdict}",
        "trials": len(sweep.trials),
        "searched": sweep.searched,
        "objective": sweep.objective,
        "best_score": sweep.best and sweep.best.score,
    }


def _campaign(entry: Entry) -> Description:
    folder = CampaignNote.read(entry.path).folder
    campaign = Campaign.read(folder)
    return {
        "about": f"{len(campaign.findings):,} findings of {campaign.tests:,} tests in {folder}",
        "folder": folder,
        "findings": len(campaign.findings),
        **campaign.model_dump(include={"language", "tests", "seconds"}),
    }


def _download(entry: Entry) -> Description:
    files = (file.name for part in entry.parts for file in sorted(part.glob("[!.]*")))
    return {"about": "a git mirror" if entry.path.suffix == ".git" else ", ".join(files)}


def _cache(entry: Entry) -> Description:
    if entry.is_scratch:
        return {"about": "scratch files"}
    known = {"hashes.sqlite": "hashes of files", "corpus.sqlite": "what each mined file gave"}
    return {"about": known.get(entry.id, "a lock" if entry.lock else "")}


_DESCRIBERS: dict[str, Callable[[Entry], Description]] = {
    "corpora": _corpus,
    "tokens": _tokens,
    "models": _model,
    "samples": _samples,
    "sweeps": _sweep,
    "campaigns": _campaign,
    "downloads": _download,
    "caches": _cache,
}
