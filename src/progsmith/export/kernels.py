"""Reads a file of kernels, to prove or translate them. Call this in a worker, as for libclang."""

from progsmith.config import CorpusSettings
from progsmith.contracts.contract import Contract
from progsmith.contracts.proving import prove_kernel
from progsmith.export.common_files import COMMON
from progsmith.export.translation import Target, Untranslatable, translate
from progsmith.languages.frontend.preprocessing import Expanded, expand
from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.opencl.compiler import OPENCL
from progsmith.languages.opencl.words import HALF_PRAGMA
from progsmith.languages.protocol import Unit
from progsmith.syntax.builder import DoesNotCompile, parse
from progsmith.syntax.nodes import TranslationUnit
from progsmith.syntax.printer import Unprintable
from progsmith.syntax.traversal import TooDeep
from progsmith.toolchain import headers, opencl
from progsmith.toolchain.libclang import CompilerCrashed, ParsedText, on_large_stack

_PRELUDE = f"{HALF_PRAGMA}\n"
_NAMES = {"c": "C", "cuda": "CUDA"}


class NoCounterpart(Exception):
    """The message says why a kernel cannot be translated."""


def contract_of(text: str, settings: CorpusSettings) -> Contract | None:
    try:
        found = prove_kernel(_read(text, settings)[0])
    except NoCounterpart:
        return None
    return found if isinstance(found, Contract) else None


def translated(
    text: str, kernel: str, target: Target, settings: CorpusSettings
) -> str | NoCounterpart:
    """Whatever is returned has been compiled."""
    try:
        tree, expanded = _read(text, settings)
        result = translate(tree, kernel, target)
        error = on_large_stack(lambda: ParsedText(result, _arguments(target)).first_error())
    except NoCounterpart as reason:
        return reason
    except Untranslatable as what:
        line = _line(expanded, what.offset)
        return NoCounterpart(f"line {line}: {what} has no counterpart in {_NAMES[target]}")
    except Unprintable as what:
        line = _line(expanded, what.node.span.start)
        return NoCounterpart(f"line {line}: it uses an extension that cannot be translated")
    except CompilerCrashed:
        return NoCounterpart("libclang crashed on its translation")
    except (LookupError, ValueError, AssertionError) as fault:  # It must not stop the others.
        return NoCounterpart(f"progsmith failed to translate it: {fault!r}")
    return NoCounterpart(f"as {_NAMES[target]}: {error.message}") if error else result


def _read(text: str, settings: CorpusSettings) -> tuple[TranslationUnit, Expanded]:
    """The text has its includes and the user's macros already."""
    try:
        expanded = expand(Unit("kernel.cl", text), CorpusSettings(clang=settings.clang), OPENCL)
        return parse(_PRELUDE + expanded.text, opencl.analysis_attempts(())[0]), expanded
    except Rejected as rejected:
        raise NoCounterpart(rejected.rejection.cause) from None
    except (DoesNotCompile, TooDeep) as error:
        raise NoCounterpart(f"it cannot be read as OpenCL C 1.2: {error}") from None


def _line(expanded: Expanded, offset: int) -> str:
    return expanded.where(offset - len(_PRELUDE)).rpartition(":")[2]


def _arguments(target: Target) -> list[str]:
    shared = [f"--target={headers.TARGET}", *headers.NO_SYSTEM, f"-I{COMMON}", "-w"]
    if target == "c":
        folders = (f"-isystem{folder}" for folder in headers.c_header_folders())
        return ["-x", "c", "-std=c17", *shared, *folders]
    return ["-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", *shared]
