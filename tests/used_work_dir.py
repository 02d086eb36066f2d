"""A work directory as the real writers leave it, made once and copied for each test."""

import json
import math
import shutil
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from small_corpus import write_small_corpus

import progsmith
from progsmith.formats.metrics import MetricsWriter
from progsmith.formats.sweep import Trial, write_trial

HOSTILE = "</script><img src=x onerror=alert(1)>"
HOSTILE_KERNEL = f'kernel void A(global int* a) {{ printf("{HOSTILE}"); a[0] = a[1] + 1; }}\n'
SWEEP, SAMPLES, NAN_STEP = "0123456789abcdef", 24, 3
SETTINGS = {
    "device": "cpu",
    "workers": 1,
    "tokens.kind": "char",
    "model": {"architecture": "lstm", "layers": 1, "width": 16, "context": 32},
    "training": {"epochs": 2, "batch_rows": 64},
    "metrics": {"previews": 2, "preview_tokens": 20, "every_steps": 1, "channels": ["sqlite"]},
    "sampling": {"guided": False, "stop_length": 20},
}


@dataclass(frozen=True)
class Used:
    root: Path

    @property
    def work(self):
        return self.root / "work"

    @property
    def samples(self):
        return self.root / "programs"

    def only(self, folder):
        [path] = (self.work / folder).glob("[0-9a-f]*")
        return path


def copy_of_used(tmp_path_factory):
    original = _used(tmp_path_factory.getbasetemp().resolve() / "used")
    root = tmp_path_factory.mktemp("copy").resolve()
    shutil.copytree(original.root, root, dirs_exist_ok=True)
    for path in [*root.glob("work/samples/*.json"), *root.rglob("run.json")]:
        path.write_text(path.read_text().replace(str(original.root), str(root)))
    return Used(root)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@cache
def _used(root):
    used = Used(root)
    sources = write_small_corpus(used.root / "kernels")
    (sources / "<img src=x>.cl").write_text(HOSTILE_KERNEL)
    (sources / "broken.cl").write_text("kernel void broken(global int* a) { a[0] = ; }\n")
    settings = progsmith.Settings().updated(SETTINGS | {"work_dir": used.work})
    model = progsmith.train(sources, settings=settings)
    progsmith.sample(model, SAMPLES, used.samples, settings=settings)
    _make_samples_of_the_corpus(used)
    _add_a_divergence(used.only("training"))
    _add_a_sweep(used)
    return used


def _make_samples_of_the_corpus(used):
    """So small a model writes noise. Sample n becomes program n, which is its own neighbour."""
    programs = progsmith.Corpus.open(used.only("corpora")).programs()
    manifest, lines = used.samples / "manifest.jsonl", []
    entries = map(json.loads, manifest.read_text().splitlines())
    for number, (entry, program) in enumerate(zip(entries, programs, strict=False)):
        (used.samples / entry["file"]).write_text(program.text)
        nearest = {"origin": program.origin, "name": program.name, "sha256": program.sha256}
        entry |= {"nearest": nearest | {"similarity": number / 100}, "tokens": len(program.text)}
        entry["sha256"] = program.sha256
        lines.append(json.dumps(entry | ({"outcome": "PASS"} if number < 2 else {})) + "\n")
    manifest.write_text("".join(lines))


def _add_a_divergence(run):
    with closing(MetricsWriter(run)) as channel:
        channel.scalars("train", NAN_STEP, {"skipped/loss": math.nan})
        channel.text("other", NAN_STEP, "divergence", f"the loss was nan {HOSTILE}")
        channel.flush()


def _add_a_sweep(used):
    """Real trials would each start a process that imports torch."""
    sweep, rate = used.work / "sweeps" / SWEEP, "training.learning_rate"
    for trial in (
        Trial(0, {rate: 0.001}, "complete", score=3.5, validation_loss=3.5),
        Trial(1, {rate: 100.0}, "diverged", HOSTILE, score=math.nan),
        Trial(2, {rate: 0.01}, "complete", score=2.5, validation_loss=2.5),
    ):
        folder = sweep / "trials" / f"{trial.number:04}"
        shutil.copytree(used.only("training"), folder / "training")
        write_trial(sweep, trial)
    (sweep / "study.sqlite").touch()
