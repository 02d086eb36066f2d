"""Loads users' passes, tells when they have changed, and calls them in a worker."""

import functools
import hashlib
import importlib
import inspect
import operator
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from progsmith.config import Pass
from progsmith.errors import ProgsmithError, SettingsError
from progsmith.languages.protocol import Rejection, Unit
from progsmith.store import digest_of

_REASON_CHARACTERS = 500


class PassError(ProgsmithError):
    """A pass failed in a way that is no verdict on the file."""


def pass_digest(step: Pass) -> str:
    """Digest all that decides what a pass returns. Raises SettingsError if it cannot be called."""
    module, function = _load(step)
    try:
        inspect.signature(function).bind("", **step.options, **_unit_argument(function, None))
    except TypeError as error:
        raise SettingsError(f"the pass {step.function} cannot be called: {error}") from None
    except ValueError:  # A built-in function may have no signature.
        pass
    version = getattr(function, "version", None)
    homes = (module, inspect.getmodule(inspect.unwrap(function)))
    files = (Path(getattr(home, "__file__", None) or "") for home in homes)
    contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]
    version = version() if callable(version) else version
    return digest_of(step.function, step.options, contents, repr(version))


def markers(steps: Sequence[Pass]) -> list[re.Pattern[str]]:
    """Return the patterns by which passes claim texts that hold no program until rewritten."""
    found = (getattr(_load(step)[1], "marker", None) for step in steps)
    try:
        return [re.compile(marker) for marker in found if marker]
    except (re.error, TypeError) as error:
        raise SettingsError(f"the marker of a pass is no regular expression: {error}") from None


def apply_pass(step: Pass, unit: Unit, origin: str) -> str | Rejection:
    """Return the unit's new text, or why the pass refused it."""
    _, function = _load(step)
    try:
        text = function(unit.text, **step.options, **_unit_argument(function, unit))
    except ValueError as error:
        reason = str(error).strip()[:_REASON_CHARACTERS] or type(error).__name__
        return Rejection(f"rejected by the pass {step.name}", reason)
    except MemoryError:
        raise
    except Exception as error:
        raise PassError(
            f"the pass {step.function} failed on {origin}: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(text, str):
        raise PassError(
            f"the pass {step.function} returned {type(text).__name__}, not text, for {origin}"
        )
    return text.encode(errors="replace").decode()


def _unit_argument(function: Callable[..., Any], unit: Unit | None) -> dict[str, Unit | None]:
    try:
        parameter = inspect.signature(function).parameters.get("unit")
    except ValueError:
        return {}
    return {"unit": unit} if parameter and parameter.kind == parameter.KEYWORD_ONLY else {}


def _load(step: Pass) -> tuple[ModuleType, Callable[..., Any]]:
    try:
        if file := step.file:
            module = _run_file(file.absolute(), file.read_bytes())
        else:
            module = importlib.import_module(step.module)
        function = operator.attrgetter(step.name)(module)
    except Exception as error:
        raise SettingsError(
            f"cannot load the pass {step.function}: {type(error).__name__}: {error}"
        ) from error
    if not callable(function):
        raise SettingsError(f"the pass {step.function} is not a function")
    return module, function


@functools.cache
def _run_file(path: Path, source: bytes) -> ModuleType:
    """Import a file from its bytes, since Python's own bytecode cache can miss a quick edit."""
    module = ModuleType(f"progsmith_pass_{digest_of(str(path))[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # Like a script, it may import its neighbours.
    exec(compile(source, path, "exec"), vars(module))
    return module
