"""Tests of OpenCL compilers. The prover says that a test is defined, and devices vote on it."""

import json
from functools import cache
from importlib import resources

from progsmith.formats.campaign import SOURCES, Case
from progsmith.fuzz.languages import MOST_STEPS, FuzzedLanguage
from progsmith.fuzz.opencl.checking import check, launched
from progsmith.fuzz.opencl.composition import compose
from progsmith.fuzz.opencl.devices import HOST, HOST_COMMAND, find_devices

_FOLDER = resources.files(__name__)
_KNOWN_OUTPUT = "a: 8 7 6 5 4 3 2 1\nchecksum: 9776bfdb\n"


@cache
def _known_good() -> Case:
    text = _FOLDER.joinpath("known_good.cl").read_text()
    case = check(text, launched((8,), (4,), {}), MOST_STEPS).case
    return case.model_copy(update={"expected": _KNOWN_OUTPUT})


def _files(case: Case) -> dict[str, str]:
    return {
        SOURCES["opencl"]: case.text,
        "launch.json": json.dumps(case.launch, indent=1) + "\n",
        HOST: _FOLDER.joinpath(HOST).read_text(),
    }


LANGUAGE = FuzzedLanguage(
    name="opencl",
    functions_per_test=16,
    find_testbeds=find_devices,
    known_good=_known_good,
    compose=compose,
    check=check,
    files=_files,
    placeholders={"{host}": HOST_COMMAND},
    sampling={"sampling.without_traits": ["image"]},
)
