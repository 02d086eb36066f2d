"""Makes the samples of one release: `PYTHONPATH=RELEASE/src python make.py COMMIT`."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import progsmith

HERE = Path(__file__).absolute().parent
EXAMPLES = HERE.parents[2] / "examples"


def command(line):
    subprocess.run([sys.executable, "-m", "progsmith", *line.split()], check=True)


def samples(settings):
    """A model with typed tokens is too large to keep with its checkpoints."""
    from progsmith.observers import Database

    typed = progsmith.Settings.load("typed.toml").updated({"work_dir": Path("scratch")})
    model = progsmith.train(EXAMPLES / "opencl" / "kernels", "model", settings=typed)
    typed = typed.updated({"work_dir": settings.work_dir})
    progsmith.sample(model, 3, "samples", observers=[Database("samples.sqlite")], settings=typed)
    command("drive samples --out samples/drive.csv --device cpu --config typed.toml")


def sweep():
    """Only a trial on a cluster writes its losses, so its pruner is called here."""
    import optuna

    from progsmith.sweep import Sweep, run_sweep
    from progsmith.sweep.pruning import DetachedPruner

    report = run_sweep(Sweep.load("sweep.toml"))
    first = report.folder / "trials" / "0000"
    pruner = DetachedPruner.of(optuna.create_study().ask(), first)
    pruner.report(report.trials[0].validation_loss, 1)
    for unneeded in [report.model, *report.folder.glob("trials/*/training")]:
        shutil.rmtree(unneeded)


def history():
    from progsmith.history import Rules, export_history

    def git(folder, *arguments):
        person = ["-c", "user.name=Example", "-c", "user.email=example@example.org"]
        subprocess.run(["git", "-C", folder, *person, *arguments], check=True)

    shutil.copytree(EXAMPLES / "drive", "scratch/source/kernels")
    git("scratch/source", "init", "--initial-branch=main")
    git("scratch/source", "add", ".")
    git("scratch/source", "commit", "--message=Add kernels")
    rules = Rules(paths=["kernels"], extra_files={"README.md": b"# Kernels\n"})
    export_history("scratch/source", "scratch/export", rules)
    for name in ("source", "export"):
        git(f"scratch/{name}", "bundle", "create", f"../../{name}.bundle", "--all")


def pack(scratch, out):
    """Zip the results, with neutral names for this folder and this machine."""
    unneeded = shutil.ignore_patterns("scratch", "cache", "kernels", "*.lock", "*.log", "*.toml")
    kept = Path(shutil.copytree(scratch, "scratch/kept", ignore=unneeded))
    for path in [*kept.rglob("*.json"), *kept.rglob("*.csv")]:
        text = path.read_text().replace(str(scratch), "/example")
        path.write_text(text.replace(f'"host": {json.dumps(platform.node())}', '"host": "example"'))
    shutil.make_archive(out, "zip", kept)


def main(commit):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(scratch := Path(folder).resolve())
        for path in HERE.glob("*.toml"):
            shutil.copy(path, scratch)
        Path("kernels").mkdir()
        shutil.copy(EXAMPLES / "opencl" / "kernels" / "algebra.cl", "kernels")
        settings = progsmith.Settings.load("settings.toml")
        if commit == "d5e6def":  # Its other formats are still those of the next release.
            progsmith.train("kernels", settings=settings)
            shutil.rmtree("work/training")
        else:
            progsmith.train("kernels", settings=settings.updated({"training.keep": "every_epoch"}))
            samples(settings)
            sweep()
            history()
        pack(scratch, HERE / commit)


if __name__ == "__main__":
    main(sys.argv[1])
