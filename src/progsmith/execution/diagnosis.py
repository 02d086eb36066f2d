"""Compiles a program with libclang as a device would, to say whose fault a failed build is.

Runtimes word their logs differently, and blame the program for what they lack. So the cause is
found by switching clang's features on and off. libclang may crash: call this in a worker.
"""

import graphlib
import re
import shlex
from collections.abc import Iterable, Sequence

from progsmith.contracts.reading import CLANG_ARGUMENTS, read_program
from progsmith.contracts.tree import Program
from progsmith.execution.devices import Device
from progsmith.execution.outcomes import Outcome, Verdict
from progsmith.toolchain.libclang import (
    SKIP_CHILDREN,
    VISIT_CHILDREN,
    CompilerCrashed,
    Cursor,
    CursorKind,
    Diagnostic,
    ParsedText,
)

Feature = tuple[str, ...]
"""The names of one extension or optional feature."""

_USUAL, _NEWER = "1.2", ("3.0", "2.0")
# Those that clang knows, each before the ones that it builds on.
_OPTIONAL: list[Feature] = [
    tuple(names.split("="))
    for names in """
        cl_amd_media_ops cl_amd_media_ops2 cl_intel_subgroups_short cl_intel_subgroups
        cl_khr_subgroup_ballot cl_khr_subgroup_clustered_reduce cl_khr_subgroup_extended_types
        cl_khr_subgroup_non_uniform_arithmetic cl_khr_subgroup_non_uniform_vote
        cl_khr_subgroup_rotate cl_khr_subgroup_shuffle cl_khr_subgroup_shuffle_relative
        cl_khr_subgroups=__opencl_c_subgroups cl_khr_extended_bit_ops cl_khr_integer_dot_product
        cl_khr_kernel_clock cl_ext_float_atomics cl_khr_int64_extended_atomics
        cl_khr_int64_base_atomics cl_khr_mipmap_image_writes cl_khr_mipmap_image
        cl_khr_gl_msaa_sharing cl_khr_depth_images cl_khr_fp16 cl_khr_fp64=__opencl_c_fp64
        cl_khr_3d_image_writes=__opencl_c_3d_image_writes __opencl_c_read_write_images
        __opencl_c_pipes __opencl_c_device_enqueue __opencl_c_work_group_collective_functions
        __opencl_c_atomic_scope_all_devices __opencl_c_atomic_scope_device
        __opencl_c_atomic_order_seq_cst __opencl_c_atomic_order_acq_rel
        __opencl_c_program_scope_global_variables __opencl_c_generic_address_space
    """.split()
]
_OF_THE_LANGUAGE = re.compile(r"-[DUI]|-cl-(std=|fast-relaxed-math|single-precision-constant)")
_STRICT = [word for word in CLANG_ARGUMENTS if not word.startswith("-Wno-")]
"""Older compilers only warn of what newer ones refuse."""
# Some runtimes enable halves unasked. Only clang's slow header declares Intel's functions.
_HALVES = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
_LINE = re.compile(r"^#line (\d{1,9})\b.*\n", re.MULTILINE)
_INTELS_CALL = re.compile(r"\bintel_\w+\s*\(")


def read_for(device: Device, text: str, options: str) -> tuple[Program, str]:
    """With the device's macros and features, in the version in which the text gets furthest.

    Also gives the version of OpenCL C to ask the device for, or "" for its usual one.
    """
    newer = [version for version in _NEWER if version in device.standards][:1]
    clang, lacking = _Clang(text, device, options), _lacking(device)
    standard = clang.best_standard([_USUAL, *newer], lacking)
    program = read_program(clang.text, clang.arguments(standard, lacking))
    return program, "" if standard == _USUAL or clang.has_standard else standard


def explain(device: Device, text: str, options: str, *, said: str) -> Verdict:
    """Why the device did not build a text. It `said` this first."""
    clang = _Clang(text, device, options)
    standard = clang.best_standard([_USUAL, _NEWER[0]], [])
    if error := clang.first_error(standard, []):
        # The device may have stumbled earlier, over something that it lacks.
        is_first = clang.first_error(standard, _lacking(device)) == error
        is_first &= standard == _USUAL or _has_newer(device)
        # Not every runtime's lines follow `#line`.
        own = f"line {clang.line_at(error.offset)}: {error.message}"
        detail = said if is_first and error.message not in said else own
        return Verdict(Outcome.PROGRAM_COMPILATION_FAILURE, detail)
    if standard != _USUAL and not _has_newer(device):
        return Verdict(Outcome.UNSUPPORTED_BY_DEVICE, "the device lacks OpenCL C 2.0")
    if needed := _needed(clang, device):
        return Verdict(Outcome.UNSUPPORTED_BY_DEVICE, f"the device lacks {', '.join(needed)}")
    if clang.first_error(standard, [], _STRICT):
        return Verdict(Outcome.PROGRAM_COMPILATION_FAILURE, said)
    return unlinkable(device, text, options) or Verdict(
        Outcome.UNSUPPORTED_BY_DEVICE, f"clang accepts it, but the device says: {said}"
    )


def unlinkable(device: Device, text: str, options: str, *, kernel: str = "") -> Verdict | None:
    """A fault that a front end accepts: a name that nothing defines, or recursion."""
    clang = _Clang(text, device, options)
    try:
        uses = _uses(clang.parse(clang.best_standard([_USUAL, _NEWER[0]], []), []))
    except CompilerCrashed:
        return None
    reached = [kernel] if kernel else list(uses)
    for name in reached:
        reached += uses.get(name, set()).difference(reached)
    if undefined := sorted(set(reached) - uses.keys()):
        verb = "is" if len(undefined) == 1 else "are"
        detail = f"{', '.join(undefined)} {verb} declared and used, but never defined"
        return Verdict(Outcome.PROGRAM_COMPILATION_FAILURE, detail, kernel)
    try:
        graphlib.TopologicalSorter({name: uses[name] for name in reached}).prepare()
    except graphlib.CycleError as cycle:
        detail = f"{min(cycle.args[1])} is recursive, which OpenCL C forbids"
        return Verdict(Outcome.PROGRAM_COMPILATION_FAILURE, detail, kernel)
    return None


class _Clang:
    def __init__(self, text: str, device: Device, options: str) -> None:
        header = "#include <opencl-c.h>\n" if _INTELS_CALL.search(text) else ""
        self.text = f"{header}{_HALVES}#line 1\n{text}"
        self._start = len(self.text) - len(text)
        words = shlex.split(re.sub(r"(?<!\S)(-[DUI])\s+", r"\1", options))
        self._options = list(filter(_OF_THE_LANGUAGE.match, words))
        self._version = max(device.standards).replace(".", "") + "0"
        self.has_standard = any(word.startswith("-cl-std=") for word in self._options)

    def arguments(self, standard: str, without: Iterable[Feature]) -> list[str]:
        switches = ",".join(["+all", *(f"-{name}" for feature in without for name in feature)])
        return [
            *(f"-cl-std=CL{standard}", f"-D__OPENCL_VERSION__={self._version}"),
            *("-Xclang", f"-cl-ext={switches}", *self._options),
        ]

    def parse(
        self, standard: str, without: Iterable[Feature], base: Sequence[str] = CLANG_ARGUMENTS
    ) -> ParsedText:
        return ParsedText(self.text, (*base, *self.arguments(standard, without)))

    def first_error(
        self, standard: str, without: Iterable[Feature], base: Sequence[str] = CLANG_ARGUMENTS
    ) -> Diagnostic | None:
        try:
            return next(self.parse(standard, without, base).diagnostics(), None)
        except CompilerCrashed:  # as it does for features that contradict each other
            return Diagnostic(0, "libclang crashed", is_error=True, is_fatal=True)

    def line_at(self, offset: int) -> int:
        *_, last = _LINE.finditer(self.text, 0, max(offset, self._start))
        return int(last[1]) + self.text.count("\n", last.end(), offset)

    def best_standard(self, standards: Sequence[str], without: Sequence[Feature]) -> str:
        offsets = {}
        for standard in standards:
            if not (error := self.first_error(standard, without)):
                return standard
            offsets[standard] = error.offset
        return max(offsets, key=offsets.__getitem__)


def _has_newer(device: Device) -> bool:
    return any(version in device.standards for version in _NEWER)


def _lacking(device: Device) -> list[Feature]:
    # What is optional in OpenCL C 3.0 is part of 2.0.
    has_all = max(device.standards) == "2.0"
    return [
        feature
        for feature in _OPTIONAL
        if device.features.isdisjoint(feature) and not (has_all and feature[0].startswith("__"))
    ]


def _needed(clang: _Clang, device: Device) -> list[str]:
    """What the device lacks and the text cannot do without."""
    standard = clang.best_standard([_NEWER[0], _USUAL], [])
    needed: list[str] = []
    spare: list[Feature] = []
    pending = [_lacking(device)]
    while pending:
        some = pending.pop()
        if not clang.first_error(standard, [*spare, *some]):
            spare += some
        elif len(some) > 1:
            pending += [some[len(some) // 2 :], some[: len(some) // 2]]
        else:
            needed += [name + " of OpenCL C 2.0" * name.startswith("__") for name, *_ in some]
    return needed


def _uses(parsed: ParsedText) -> dict[str, set[str]]:
    """For each function and variable that the text defines, which of its own names it uses."""
    declared: set[str] = set()
    uses: dict[str, set[str]] = {}
    own: set[str] = set()

    def note(cursor: Cursor, parent: Cursor) -> int:
        nonlocal own
        if parent.kind == CursorKind.TRANSLATION_UNIT:
            if cursor.kind not in (CursorKind.FUNCTION_DECL, CursorKind.VAR_DECL):
                return SKIP_CHILDREN
            declared.add(cursor.spelling)
            is_variable = cursor.kind == CursorKind.VAR_DECL
            if cursor.is_definition() or (is_variable and cursor.storage_class.name != "EXTERN"):
                own = uses.setdefault(cursor.spelling, set())
        elif (
            cursor.kind == CursorKind.DECL_REF_EXPR
            and cursor.spelling in declared
            and cursor.referenced.semantic_parent.kind == CursorKind.TRANSLATION_UNIT
        ):
            own.add(cursor.spelling)
        return VISIT_CHILDREN

    parsed.visit(note)
    return uses
