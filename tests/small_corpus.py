"""Forty varied OpenCL kernels, written for this project. They are the example, ten to a file."""

import shutil
from pathlib import Path

KERNELS = Path(__file__).parents[1] / "examples" / "opencl" / "kernels"
FILES, PROGRAMS = 4, 40


def write_small_corpus(folder):
    """Copy the kernels into a folder, which a test may then change."""
    return Path(shutil.copytree(KERNELS, folder, dirs_exist_ok=True))
