"""The files that all benchmarks of a language share. They lie in the folder `common`."""

from pathlib import Path
from typing import Literal

Language = Literal["opencl", "cuda", "c"]

COMMON = Path(__file__).with_name("common")
KERNEL_FILES: dict[Language, str] = {"opencl": "kernel.cl", "cuda": "kernel.cu", "c": "kernel.c"}

_EVERYWHERE = ("range.h", "benchmark.h", "benchmark.c")
_TRANSLATED = ("translated.h", "translated.c", "images.h")
_OWN: dict[Language, tuple[str, ...]] = {
    "opencl": ("opencl.c",),
    "cuda": (*_TRANSLATED, "cuda.c", "kernel.cuh", "no_toolkit.cuh"),
    "c": (*_TRANSLATED, "c.c", "kernel.h"),
}


def common_text(name: str) -> str:
    return (COMMON / name).read_text(encoding="utf-8")


def common_files(language: Language) -> dict[str, str]:
    """Give their texts by their paths in an export."""
    files = {f"common/{name}": common_text(name) for name in (*_EVERYWHERE, *_OWN[language])}
    rules = common_text("Makefile").replace("LANGUAGE", language) + common_text(f"{language}.mk")
    return {"Makefile": rules} | files
