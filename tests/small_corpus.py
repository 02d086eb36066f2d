"""Forty varied OpenCL kernels, written for these tests. They lie in kernels/, ten to a file."""

import shutil
from pathlib import Path

KERNELS = Path(__file__).with_name("kernels")
FILES, PROGRAMS = 4, 40


def write_small_corpus(folder):
    """Copy the kernels into a folder, which a test may then change."""
    return Path(shutil.copytree(KERNELS, folder, dirs_exist_ok=True))
