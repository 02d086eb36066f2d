"""Trains CLgen's recipe and progsmith on one corpus, and judges their samples alike.

    python benchmarks/clgen_comparison.py clgen-tiny-corpus.tar.bz2 --out comparison/

Each samples for the same time on the whole machine. A rerun keeps the models in `--out`.
"""

import argparse
import shutil
import time
from pathlib import Path

import clgen_recipe
from judging import judge
from measure import measure, print_table

import progsmith
from progsmith.errors import SourceError


def sample_for(model: Path, seconds: float, out: Path, changes: dict[str, object]) -> float:
    """Give the time taken, which ends with the first program after `seconds`."""
    settings = progsmith.Settings(device="cpu").updated(changes)
    progsmith.sample(model, 1, observers=[lambda _: True], settings=settings)  # loads the code
    started = time.perf_counter()

    def has_time(sample: object) -> bool:
        return time.perf_counter() - started < seconds

    return progsmith.sample(model, 10**6, out, observers=[has_time], settings=settings).seconds


def evaluated(samples: Path, corpus: Path) -> dict[str, object]:
    try:
        report = progsmith.evaluate_samples(samples, corpus)
    except SourceError as error:
        print(f"{samples}: {error}")
        return {}
    figures = {**report.features, **report.nearness, **report.flaws}
    return {
        "median tokens": report.samples.median_tokens,
        "AUC": "{:.2f} ({:.2f} to {:.2f})".format(report.auc, *report.auc_interval),
        **{name: figure.samples for name, figure in figures.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=120)
    arguments = parser.parse_args()
    out, corpus = arguments.out, progsmith.build_corpus(arguments.source)
    out.mkdir(parents=True, exist_ok=True)
    if not (weights := out / "clgen.safetensors").exists():
        clgen_recipe.train([program.text for program in corpus.programs()], weights)
    scratch, tuned = out / "scratch", out / "fine-tuned"
    for model, start in ((scratch, "scratch"), (tuned, "ready-made")):
        settings = progsmith.Settings(device="cpu").updated({"training.start_from": start})
        if not model.exists():
            progsmith.train(corpus.path, model, settings=settings)
    samplers = {
        "CLgen's recipe": (clgen_recipe.generate, weights),
        "From scratch": (sample_for, scratch, {"sampling.sound": False}),
        "Fine-tuned": (sample_for, tuned, {"sampling.sound": True}),
    }
    novelty, columns = progsmith.Model.load(scratch).novelty, {}
    for number, (name, (sampler, model, *changes)) in enumerate(samplers.items()):
        shutil.rmtree(samples := out / f"samples-{number}", ignore_errors=True)
        seconds = measure(sampler, model, arguments.seconds, samples, *changes).result
        verdict, count = judge(samples, novelty), len(list(samples.glob("*.cl")))
        columns[name] = {
            "programs that compile": count,
            "of those a second": count / seconds,
            "useful a second": verdict.useful / seconds,
            "sound and useful a second": verdict.sound / seconds,
            **evaluated(samples, corpus.path),
        }
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, "") for column in columns.values())] for name in names]
    print_table(f"Trained on {corpus.summary.programs} programs", ["", *columns], rows)


if __name__ == "__main__":
    main()
