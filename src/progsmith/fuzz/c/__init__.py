"""Tests of C compilers. The interpreter says that a test is defined, and what it prints."""

from importlib import resources

from progsmith.formats.campaign import SOURCES, Case
from progsmith.fuzz.c import passes
from progsmith.fuzz.c.checking import check
from progsmith.fuzz.c.compilers import find_compilers
from progsmith.fuzz.c.composition import compose
from progsmith.fuzz.languages import FuzzedLanguage


def _known_good() -> Case:
    return Case(text=resources.files(__name__).joinpath("known_good.c").read_text(), expected="1\n")


LANGUAGE = FuzzedLanguage(
    name="c",
    functions_per_test=24,
    find_testbeds=lambda _: find_compilers(),
    known_good=_known_good,
    compose=compose,
    check=check,
    files=lambda case: {SOURCES["c"]: case.text},
    passes=(passes.early_output, passes.seen_values),
)
