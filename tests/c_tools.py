"""Shortcuts for the tests of the C and C++ front ends."""

import shutil
import subprocess

import pytest
from time_limits import scaled

from progsmith.config import CorpusSettings
from progsmith.languages.protocol import Unit


def extract(language, text, headers=None):
    unit = Unit(f"src/main{language.suffix}", text, headers or {})
    return language.extract(unit, CorpusSettings(repair=False))


def programs(language, text, headers=None):
    extraction = extract(language, text, headers)
    assert not extraction.rejections
    return {program.name: program.text for program in extraction.programs}


def gnu(compiler, *arguments):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    result = subprocess.run([compiler, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def output_of(compiler, path, text):
    path.write_text(text)
    gnu(compiler, "-w", path, "-o", path.with_suffix(""))
    command = [path.with_suffix("")]
    return subprocess.run(command, capture_output=True, text=True, timeout=scaled(20)).stdout
