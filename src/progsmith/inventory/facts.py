"""What there is to say about an entry, for people and for programs."""

from collections.abc import Callable
from typing import Any

from progsmith.errors import FormatError
from progsmith.inventory import readers
from progsmith.inventory.entries import Entry
from progsmith.inventory.runs import read_run

Facts = dict[str, Any]


def describe(entry: Entry) -> Facts:
    """Always `about`, a line of text. An entry that cannot be read also has a `problem`."""
    try:
        return _DESCRIBERS[entry.kind](entry)
    except (FormatError, OSError) as error:
        return {"about": str(error), "problem": str(error)}


def _corpus(entry: Entry) -> Facts:
    corpus, sources = readers.read_corpus(entry.path), readers.corpus_sources(entry.path)
    summary, more = corpus.summary, f" and {len(sources) - 3} more" if len(sources) > 3 else ""
    named = ", ".join(sources[:3]) + more
    return {
        "about": f"{summary.programs:,} {corpus.language} programs from {named}",
        "language": corpus.language,
        "files": summary.files,
        "programs": summary.programs,
        "sources": sources,
    }


def _tokens(entry: Entry) -> Facts:
    corpus = readers.tokens_corpus(entry.path)
    return {"about": f"of corpus {corpus[:16]}" if corpus else "", "corpus": corpus}


def _model(entry: Entry) -> Facts:
    run = read_run(entry.path)
    if run.problem:
        raise FormatError(run.problem)
    wanted = f" of {run.planned_epochs}" if run.planned_epochs else ""
    phrases = (
        run.state,
        f"epoch {run.epochs}{wanted}",
        run.validation_loss is not None and f"loss {run.validation_loss:.4f}",
        run.shape,
        run.corpus_digest and f"corpus {run.corpus_digest[:16]}",
    )
    return {
        "about": ", ".join(phrase for phrase in phrases if phrase),
        **run.model_dump(include={"state", "epochs", "planned_epochs", "validation_loss"}),
        "network": run.shape,
        "corpus": run.corpus_digest,
        "model": run.model,
    }


def _samples(entry: Entry) -> Facts:
    note = readers.read_note(entry.path)
    manifest = note.folder / readers.MANIFEST
    count = readers.count_lines(manifest) if manifest.is_file() else None
    held = "none left" if count is None else f"{count:,} programs"
    return {
        "about": f"{held} in {note.folder}" + (f", by model {note.run}" if note.run else ""),
        "count": count,
        **note.model_dump(include={"folder", "language", "run", "corpus"}),
    }


def _sweep(entry: Entry) -> Facts:
    trials = readers.read_trials(entry.path)
    best = next((trial for trial in trials if trial.competes), None)
    objective = readers.objective_of(trials)
    searched = list(dict.fromkeys(name for trial in trials for name in trial.values))
    verdict = f", best {objective} {best.score:.4f}" if best else ""
    return {
        "about": f"{len(trials):,} trials of {', '.join(searched) or 'its settings'}{verdict}",
        "trials": len(trials),
        "searched": searched,
        "objective": objective,
        "best_score": best and best.score,
    }


def _download(entry: Entry) -> Facts:
    files = (file.name for part in entry.parts for file in sorted(part.glob("[!.]*")))
    return {"about": "a git mirror" if entry.path.suffix == ".git" else ", ".join(files)}


def _cache(entry: Entry) -> Facts:
    if entry.is_scratch:
        return {"about": "scratch files"}
    known = {"hashes.sqlite": "hashes of files", "corpus.sqlite": "what each mined file gave"}
    return {"about": known.get(entry.id, "a lock" if entry.lock else "")}


_DESCRIBERS: dict[str, Callable[[Entry], Facts]] = {
    "corpora": _corpus,
    "tokens": _tokens,
    "models": _model,
    "samples": _samples,
    "sweeps": _sweep,
    "downloads": _download,
    "caches": _cache,
}
