"""Maps the name of a preprocessor in a CLgen config to the pass that does its job."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from progsmith.clgen.passes import custom
from progsmith.errors import SettingsError

PREFIX = "deeplearning.clgen.preprocessors."

_PASSES = {
    "common:MinimumLineCount3": "common:require_three_lines",
    "common:StripDuplicateEmptyLines": "common:strip_duplicate_empty_lines",
    "common:StripTrailingWhitespace": "common:strip_trailing_whitespace",
    "cxx:ClangFormat": "cxx:lay_out",
    "cxx:ClangPreprocess": "cxx:preprocess",
    "cxx:Compile": "cxx:check",
    "cxx:NormalizeIdentifiers": "cxx:normalise_identifiers",
    "cxx:StripComments": "common:strip_comments",
    "java:ClangFormat": "java:lay_out",
    "java:Compile": "java:check",
    "java:InsertShimImports": "java:insert_imports",
    "java:JavaRewrite": "java:rewrite",
    "java:UnwrapMethodInClass": "java:unwrap_method",
    "java:WrapMethodInClass": "java:wrap_method",
    "opencl:ClangFormat": "opencl:lay_out",
    "opencl:ClangPreprocess": "opencl:preprocess",
    "opencl:ClangPreprocessWithShim": "opencl:preprocess_with_repair",
    "opencl:Compile": "opencl:check",
    "opencl:NormalizeIdentifiers": "opencl:normalise_identifiers",
    "opencl:SanitizeKernelPrototype": "opencl:join_prototype",
    "opencl:StripDoubleUnderscorePrefixes": "opencl:strip_underscores",
    "preprocessors:RejectSecrets": "common:reject_secrets",
}
_MODULES = {PREFIX + name.partition(":")[0] for name in _PASSES}

# Chains for OpenCL and Java borrow passes from C++, but not the other way round.
_LANGUAGES = {"opencl": "opencl", "java": "java", "cxx": "c++"}


def resolve(name: str) -> dict[str, Any]:
    """Return the entry of `corpus.passes` for a name. A custom pass is loaded, to test it."""
    if name.startswith(PREFIX) and (known := _PASSES.get(name.removeprefix(PREFIX))):
        return {"function": f"{__package__}.{known}", "options": {}}
    module, _, function = name.partition(":")
    try:
        if not module or not function or ":" in function:
            raise SettingsError("a name is MODULE:FUNCTION, with exactly one colon")
        if module in _MODULES:
            raise SettingsError(f"its module has no pass {function}")
        options = {"name": name, "digest": custom.source_digest(name)}
    except SettingsError as error:
        raise SettingsError(f"preprocessor {name!r}: {error}{_suggestion(name)}") from error
    return {"function": f"{custom.__name__}:run", "options": options}


def language_of(names: Iterable[str]) -> str:
    """Return the language that a chain of preprocessors is meant for."""
    modules = {name.partition(":")[0] for name in names}
    meant = (language for module, language in _LANGUAGES.items() if PREFIX + module in modules)
    return next(meant, "text")


def _suggestion(name: str) -> str:
    by_lower_case = {known.lower(): known for known in _PASSES}
    last = ":".join(name.lower().replace(":", ".").split(".")[-2:])
    near = [] if name.startswith("/") else get_close_matches(last, by_lower_case, 1, 0.7)
    return f"; did you mean {PREFIX}{by_lower_case[near[0]]}?" if near else ""
