"""Holds the arguments of public functions to their annotations."""

import inspect
import os
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from progsmith.errors import SettingsError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_MODULE = re.compile(r"(?:\w+\.)+")


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """An argument of another type is converted if that loses nothing, and else refused.

    An annotation with a name in quotes is not checked.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            bound.arguments[name] = _converted(function, signature.parameters[name], value)
        return function(*bound.args, **bound.kwargs)

    return call


def _converted(function: Callable[..., Any], parameter: inspect.Parameter, value: Any) -> Any:
    from pydantic import ValidationError

    annotation, written = parameter.annotation, inspect.formatannotation(parameter.annotation)
    if annotation is parameter.empty or "'" in written:
        return value
    if value is None and parameter.default is not parameter.empty:
        return parameter.default
    for plain in (lambda: value, lambda: _plain(value)):
        try:
            return _adapter(annotation).validate_python([plain()])[0]
        except ValidationError as error:
            # A mapping of settings has the right type, and its own error says what is wrong in it.
            if isinstance(cause := error.errors()[0].get("ctx", {}).get("error"), SettingsError):
                raise cause from None
        except TypeError:  # for keys that are no names
            pass
    name = function.__qualname__.removesuffix(".__init__")
    expected = _MODULE.sub("", written)
    raise SettingsError(f"{name}: {parameter.name} must be {expected}, not {reprlib.repr(value)}")


def _plain(value: Any) -> Any:
    """Turn what stands for a path into one, and a set, generator, array or None into a list."""
    if isinstance(value, os.PathLike):
        return Path(os.fsdecode(value))
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return [
            Path(os.fsdecode(item)) if isinstance(item, os.PathLike) else item for item in value
        ]
    return [] if value is None else value


@cache
def _adapter(annotation: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    # In a list, because a model or a dataclass on its own takes no configuration.
    return TypeAdapter(list[annotation], config=ConfigDict(arbitrary_types_allowed=True))
