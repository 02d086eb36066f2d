"""Provides the two modules of CLgen that custom passes import, only while such a pass runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType
from typing import get_type_hints

from progsmith.clgen.passes import exceptions

PreprocessorFunction = Callable[[str], str]

_PACKAGES = ("deeplearning", "deeplearning.clgen", "deeplearning.clgen.preprocessors")


def clgen_preprocessor(function: PreprocessorFunction) -> PreprocessorFunction:
    """Mark a function as a pass."""
    if get_type_hints(function) != {"text": str, "return": str}:
        raise exceptions.InternalError(
            f"the preprocessor {function.__name__} must be annotated (text: str) -> str"
        )
    vars(function)["is_clgen_preprocessor"] = True
    return function


@contextmanager
def provided() -> Iterator[None]:
    modules = _modules(tuple(sys.path))
    hidden = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        yield
    finally:
        for name in modules:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


@cache
def _modules(search_path: tuple[str, ...]) -> dict[str, ModuleType]:
    modules: dict[str, ModuleType] = {}
    folders = list(search_path)
    for name in _PACKAGES:
        # A user's own passes may live under these packages, in a checkout of CLgen.
        real = PathFinder.find_spec(name.rpartition(".")[2], folders)
        folders = list(real.submodule_search_locations or ()) if real else []
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = folders
        modules[name] = module_from_spec(spec)
    public = module_from_spec(ModuleSpec("deeplearning.clgen.preprocessors.public", None))
    vars(public).update(
        clgen_preprocessor=clgen_preprocessor, PreprocessorFunction=PreprocessorFunction
    )
    modules |= {public.__name__: public, "deeplearning.clgen.errors": exceptions}
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(modules[parent], child, module)
    return modules
