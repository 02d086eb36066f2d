"""Runs the passes that users wrote for CLgen: `/path/file.py:Function` or `module:Function`."""

import hashlib
import inspect
import sys
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from progsmith.clgen.passes import standins
from progsmith.errors import SettingsError
from progsmith.store import digest_of


def run(text: str, *, name: str, digest: str) -> str:
    """Apply a custom pass. As an option, the digest of its code is part of the corpus's key."""
    function = _loaded(name, digest)
    with standins.provided():
        result = function(text)
    if not isinstance(result, str):
        raise SettingsError(f"preprocessor {name!r} returned {type(result).__name__}, not text")
    return result


def source_digest(name: str) -> str:
    """Load a pass, and hash the file that it names and the one that defines its function."""
    module, function = _load(name)
    owners = (module, inspect.getmodule(inspect.unwrap(function)))
    paths = [Path(path) for owner in owners if (path := getattr(owner, "__file__", None))]
    return digest_of(
        *(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file())
    )


@cache
def _loaded(name: str, digest: str) -> standins.PreprocessorFunction:
    return _load(name)[1]


def _load(name: str) -> tuple[ModuleType, standins.PreprocessorFunction]:
    place, _, function_name = name.partition(":")
    is_file = place.startswith("/")
    if is_file and not Path(place).is_file():
        raise SettingsError(f"there is no file {place}")
    try:
        with standins.provided():
            module = _run_file(place) if is_file else import_module(place)
    except (Exception, SystemExit) as error:
        raise SettingsError(f"{place} does not load: {_why(error, place)}") from error
    function = getattr(module, function_name, None)
    if not callable(function):
        near = get_close_matches(function_name, [k for k, v in vars(module).items() if callable(v)])
        hint = f"; did you mean {near[0]}?" if near else ""
        raise SettingsError(f"{place} has no function {function_name}{hint}")
    if not is_file and not getattr(function, "is_clgen_preprocessor", False):
        raise SettingsError(f"{function_name} lacks the decorator @clgen_preprocessor")
    return module, function


def _run_file(path: str) -> ModuleType:
    """Run a file as a module. An import would leave bytecode beside the file, and trust it."""
    module = ModuleType(f"clgen_pass_{digest_of(path)[:12]}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return module


def _why(error: BaseException, place: str) -> str:
    said = f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
        return f"{said} (a module must be on PYTHONPATH, and a file's path must be absolute)"
    if isinstance(error, ImportError) and (error.name or "").startswith("deeplearning"):
        return f"{said} (of CLgen's modules, there are only errors and preprocessors.public)"
    return said
