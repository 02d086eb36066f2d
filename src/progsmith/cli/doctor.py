"""Tries each thing that progsmith relies on, and says how to get what is missing."""

import platform
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.text import Text

from progsmith.cli.options import AsJson, with_settings
from progsmith.cli.terminal import plain, print_result
from progsmith.errors import BrokenDevice, ToolchainError
from progsmith.extras import install_command

if TYPE_CHECKING:
    from progsmith import Settings

_VALID = "kernel void fill(global int* out) { out[get_global_id(0)] = 1; }"
_USEFUL = "kernel void twice(global int* data) { data[get_global_id(0)] *= 2; }"
_INVALID = "kernel void fill(global int* out) { out[0] = undeclared; }"
_GETTING_TORCH = "pip install torch; without a GPU, pytorch.org/get-started has a far smaller build"
_PACKAGES_OF_EXTRAS = {
    "tokenizers": ("subword", "C++, Java and text"),
    "transformers": ("pretrained", "--base"),
    "openai": ("server", "--server"),
    "pyarrow": ("parquet", "Parquet sources"),
    "optuna": ("sweep", "progsmith sweep"),
    "sklearn": ("evaluate", "progsmith evaluate"),
    "plotly": ("dashboard", "progsmith dashboard and report"),
    "ray": ("ray", "--cluster"),
    "tensorboard": ("tensorboard", "the tensorboard metric channel"),
}


@dataclass(frozen=True)
class Check:
    name: str
    works: bool
    detail: str
    required: bool
    """Whether the main job, from source to samples, cannot run without it."""
    needed_for: str
    remedy: str
    broken: bool = False
    """Whether it is installed, and fails when it is used."""


@with_settings()
def doctor(*, as_json: AsJson = False, settings: "Settings") -> None:
    """Try each dependency, and say how to install those that are missing."""
    checks = list(_run_checks(settings))
    ready = all(check.works for check in checks if check.required)
    verdict = "Ready for the main job." if ready else "The main job cannot run."
    if broken := [check.needed_for for check in checks if check.broken]:
        verdict += f" These cannot run: {'; '.join(broken)}."
    summary = {"ready": ready, "checks": list(map(asdict, checks))}
    print_result([*map(_describe, checks), plain(f"\n{verdict}", "bold")], summary, as_json)
    if broken or not ready:
        raise typer.Exit(1)


def _run_checks(settings: "Settings") -> Iterator[Check]:
    yield _try("python", platform.python_version, "everything", "install Python 3.11 or later")
    yield _package("torch", "training and sampling", _GETTING_TORCH)
    yield _try("gpu", _gpus, "faster runs", "use an NVIDIA GPU and torch for CUDA", required=False)
    yield _package("numba", "typed tokens and sampling")
    yield _package("h5py", "training")
    yield _package("safetensors", "checkpoints and saved models")
    yield _try("libclang", _compile, "building a corpus, and sampling", "pip install libclang-ng")
    yield _try(
        "preprocessor", partial(_preprocess, settings), "building a corpus", "pip install ziglang"
    )
    yield _try(
        "work dir", partial(_write, settings), "corpora and training", "name another: --work-dir"
    )
    needing_them = "sample without a model, and fine-tuning"
    yield _try("models", _ready_made, needing_them, "install progsmith again", required=False)
    yield _try("c headers", _c_headers, "C and C++", "pip install ziglang", required=False)
    yield _try("clang-format", _formatter, "C++", "pip install clang-format", required=False)
    yield _try("javac", _javac, "Java", "on Debian, install default-jdk-headless", required=False)
    yield _try("tree-sitter", _parse_java, "Java", install_command("java"), required=False)
    for name in ("python", "rust", "cuda"):  # Their own errors say what to install.
        yield _try(name, partial(_described, name), f"--language {name}", "", required=False)
    running = "progsmith drive, dataset and sample --runnable"
    # The driver's own errors say what to install, which depends on what is there.
    yield _try("opencl", partial(_drive, settings), running, "", required=False)
    yield _try("oclgrind", _oclgrind, "drive --oclgrind", "install oclgrind", required=False)
    yield _package("pip", "pypi: sources", "python -m ensurepip", required=False)
    yield _try("git", _git, "git sources and progsmith history", "install git", required=False)
    for package, (extra, needed_for) in _PACKAGES_OF_EXTRAS.items():
        yield _package(package, needed_for, install_command(extra), required=False)


def _try(
    name: str, probe: Callable[[], str], needed_for: str, remedy: str, *, required: bool = True
) -> Check:
    try:
        return Check(name, True, probe(), required, needed_for, remedy)
    except Exception as error:  # noqa: BLE001 - a broken installation may raise anything
        detail, broken = str(error) or type(error).__name__, isinstance(error, BrokenDevice)
        return Check(name, False, detail, required, needed_for, remedy, broken)


def _package(name: str, needed_for: str, remedy: str = "", *, required: bool = True) -> Check:
    def version() -> str:
        return str(import_module(name).__version__)

    return _try(name, version, needed_for, remedy or f"pip install {name}", required=required)


def _gpus() -> str:
    import torch

    from progsmith.training.devices import why_unusable

    reasons = list(map(why_unusable, range(max(torch.cuda.device_count(), 1))))
    if all(reasons):
        raise ToolchainError("; ".join(map(str, reasons)))
    gpus = map(torch.cuda.get_device_properties, range(len(reasons)))
    return "; ".join(
        reason or f"{gpu.name} ({gpu.total_memory / 2**30:.0f} GiB)"
        for gpu, reason in zip(gpus, reasons, strict=True)
    )


def _compile() -> str:
    from progsmith.languages import get_language
    from progsmith.toolchain import libclang_version
    from progsmith.workers import Pool

    with Pool(1, timeout_seconds=60) as pool:
        valid, invalid = pool.submit(get_language("opencl").check, [_VALID, _INVALID]).result()
        if valid or not invalid:
            raise ToolchainError(valid.message if valid else "it accepts an invalid kernel")
        return f"{pool.submit(libclang_version).result()}, compiles a kernel in a worker"


def _ready_made() -> str:
    from progsmith.formats.model import reading_model
    from progsmith.models.ready_made import ready_made_models

    if not (models := ready_made_models()):
        raise ToolchainError("the package holds no ready-made model")
    for folder in models.values():
        with reading_model(folder):
            pass
    return f"ready-made for {' and '.join(models)}"


def _git() -> str:
    from progsmith.store.git import run_git

    return run_git(Path(), "--version")


def _javac() -> str:
    from progsmith.languages.java import javac

    return javac.version()


def _parse_java() -> str:
    from progsmith.languages.java import syntax

    syntax.parse("class A {}")
    return "parses Java"


def _described(name: str) -> str:
    from progsmith.config import CorpusSettings
    from progsmith.languages import get_language

    get_language(name).front_end_version(CorpusSettings())
    return "parses and checks it"


def _c_headers() -> str:
    from progsmith.toolchain import headers_version

    return f"musl and libc++, from ziglang {headers_version()}"


def _formatter() -> str:
    from progsmith.toolchain.formatter import formatter_version

    return formatter_version()


def _preprocess(settings: "Settings") -> str:
    from progsmith.toolchain import clang_version

    return (
        f"clang {clang_version(settings.corpus.clang)}, {settings.corpus.clang or 'from ziglang'}"
    )


def _drive(settings: "Settings") -> str:
    from progsmith.execution import Driver

    with Driver(settings) as driver:
        wait = driver.check([_USEFUL])
        names, (verdict,) = driver.installed_devices(), wait()
    if not verdict.passed:
        raise BrokenDevice(f"a good kernel fails the check: {verdict.outcome} {verdict.detail}")
    return f"a kernel runs on {driver.device_name}; devices: {', '.join(names)}"


def _oclgrind() -> str:
    from progsmith.execution.runtimes import oclgrind_library

    return str(oclgrind_library())


def _write(settings: "Settings") -> str:
    try:
        settings.work_dir.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=settings.work_dir, buffering=0) as file:
            file.write(b"\0")
    except OSError as error:
        raise ToolchainError(f"cannot write in {settings.work_dir}: {error.strerror}") from None
    return f"{settings.work_dir} is writable"


def _describe(check: Check) -> Text:
    if check.works:
        return Text.assemble((f"{'ok':<10}", "green"), plain(f"{check.name:<14}{check.detail}"))
    label = "BROKEN" if check.broken else "MISSING" if check.required else "optional"
    state = (f"{label:<10}", "yellow" if label == "optional" else "bold red")
    advice = "; ".join(filter(None, [f"needed for {check.needed_for}", check.remedy]))
    lines = f"\n{'':24}".join([*check.detail.splitlines(), advice])
    return Text.assemble(state, plain(f"{check.name:<14}{lines}"))
