"""Finds the C compilers on the PATH, and the clang of the ziglang wheel."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from progsmith.errors import ToolchainError
from progsmith.formats.campaign import SOURCES
from progsmith.fuzz.languages import Installed
from progsmith.fuzz.testbeds import PROGRAM, Testbed, banner_of
from progsmith.store.folders import children
from progsmith.toolchain.probes import clang_command

_NAME = re.compile(r"(?:(?P<processor>\w+)(?:-\w+){1,3}-(?=gcc))?(?:gcc|clang|tcc|icx|cc)(?:-\d+)?")
_LEVELS = ("-O0", "-O1", "-O2", "-O3 -march=native", "-Os")
# Zig spends many seconds on a runtime library for each of its other levels.
_ZIG_LEVELS, _CROSS_LEVELS = ("-O2", "-O3"), ("-O0", "-O2")
_STRICT = "-std=c11 -w -ffp-contract=off"
_UNDEFINED = "undefined,float-cast-overflow,float-divide-by-zero"
# Older sanitizers crash in a position-independent program, if addresses are very random.
_SANITIZING = f"-O0 -fsanitize=address,{_UNDEFINED} -fno-sanitize-recover=all -fno-pie -no-pie"
_TRAPPING = f"-O2 -fsanitize={_UNDEFINED} -fsanitize-trap=all"
_SANITIZER_OPTIONS = {"ASAN_OPTIONS": "detect_leaks=0:hard_rss_limit_mb=4096"}


def find_compilers() -> Installed:
    found, seen = Installed([], []), set()
    for name, path in _on_the_path():
        banner = banner_of([path, "-v" if name.startswith("tcc") else "--version"])
        # A banner starts with the name that was typed, and ccache stands for many compilers.
        if (identity := (os.path.realpath(path), banner.partition(" ")[2])) not in seen:
            seen.add(identity)
            _add(found, Testbed(name, _family(name, banner), (path,), version=_first(banner)))
    with suppress(ToolchainError):
        command = (clang_command()[0], "cc")
        zig = Testbed(
            "zig cc", "clang", command, version=_first(banner_of([*command, "--version"]))
        )
        zig = replace(zig, environment={"ZIG_LOCAL_CACHE_DIR": "zig-cache"})  # It only grows.
        found.testbeds.extend(_linking(zig, level, f"{level} {_STRICT}") for level in _ZIG_LEVELS)
        found.sanitizers.append(_linking(zig, "with UBSan", f"{_TRAPPING} {_STRICT}"))
    return found


def _add(found: Installed, compiler: Testbed) -> None:
    named = _NAME.fullmatch(compiler.name)
    if named and named["processor"] not in (None, platform.machine()):
        for level in _CROSS_LEVELS:
            build = (*compiler.build, level, *_STRICT.split(), "-c", SOURCES["c"])
            found.testbeds.append(replace(compiler, name=f"{compiler.name} {level}", build=build))
    elif compiler.compiler == "tcc":  # It has no levels.
        found.testbeds.append(_linking(compiler, "", "-w"))
    else:
        for options in _LEVELS:
            found.testbeds.append(_linking(compiler, options.split()[0], f"{options} {_STRICT}"))
        sanitizer = _linking(compiler, "with ASan and UBSan", f"{_SANITIZING} {_STRICT}")
        found.sanitizers.append(replace(sanitizer, environment=_SANITIZER_OPTIONS, memory_mib=0))


def _linking(compiler: Testbed, label: str, options: str) -> Testbed:
    build = (*compiler.build, *options.split(), SOURCES["c"], "-o", PROGRAM, "-lm")
    return replace(compiler, name=f"{compiler.name} {label}".strip(), build=build, run=(PROGRAM,))


def _on_the_path() -> Iterator[tuple[str, str]]:
    """Of several names for one compiler, the plainest comes first."""
    folders = map(Path, os.get_exec_path())
    names = {file.name for folder in folders for file in children(folder, _NAME.pattern)}
    for name in sorted(names, key=lambda name: (name == "cc", len(name), name)):
        if path := shutil.which(name):
            yield name, os.path.abspath(path)  # noqa: PTH100 - a link's name matters


def _first(banner: str) -> str:
    return banner.partition("\n")[0]


def _family(name: str, banner: str) -> str:
    """The versions of one compiler share most of their faults."""
    signs = {"clang version": "clang", "Free Software Foundation": "gcc", "tcc version": "tcc"}
    return next((family for sign, family in signs.items() if sign in banner), name)
