"""Compiles a program with libclang as a device would, to say whose fault a failed build is.

Runtimes word their logs differently, and blame the program for what they lack. So the cause is
found by switching clang's features on and off. libclang may crash: call this in a worker.
"""

import graphlib
import re
import shlex
from collections.abc import Iterable, Sequence

from progsmith.contracts.forms import LoweredProgram
from progsmith.contracts.reading import read_program
from progsmith.execution.devices import Device
from progsmith.execution.outcomes import Outcome, Verdict
from progsmith.syntax.graphs import reachable
from progsmith.toolchain import opencl
from progsmith.toolchain.libclang import CompilerCrashed, CursorKind, Diagnostic, ParsedText

Feature = tuple[str, ...]
"""The names of one extension or optional feature."""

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
# Some runtimes enable halves unasked. Only clang's slow header declares Intel's functions.
_HALVES = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
_LINE = re.compile(r"^#line (\d{1,9})\b.*\n", re.MULTILINE)
_INTELS_CALL = re.compile(r"\bintel_\w+\s*\(")


def read_for(device: Device, text: str, options: str) -> tuple[LoweredProgram, str]:
    """Read a text with the device's macros and features, in the version that gets furthest.

    Also gives the version of OpenCL C to ask the device for, or "" for its usual one.
    """
    clang, lacking = _DeviceCompiler(text, device, options), _lacking(device)
    standard = clang.best_standard(opencl.for_device(device.standards), lacking)
    program = read_program(clang.text, clang.arguments(standard, lacking))
    return program, "" if standard == opencl.BASELINE or clang.has_standard else standard


def explain(device: Device, text: str, options: str, *, said: str) -> Verdict:
    """Say why the device did not build a text. `said` is the first error in its log."""
    clang = _DeviceCompiler(text, device, options)
    standard = clang.best_standard(opencl.FOR_ANALYSIS, [])
    is_supported = standard == opencl.BASELINE or len(opencl.for_device(device.standards)) > 1
    if error := clang.first_error(standard, []):
        # The device may have stumbled earlier, over something that it lacks.
        is_first = is_supported and clang.first_error(standard, _lacking(device)) == error
        # Not every runtime's lines follow `#line`.
        own = f"line {clang.line_at(error.offset)}: {error.message}"
        detail = said if is_first and error.message not in said else own
        return Verdict(Outcome.PROGRAM_COMPILATION_FAILURE, detail)
    if not is_supported:
        return Verdict(Outcome.UNSUPPORTED_BY_DEVICE, "the device lacks OpenCL C 2.0")
    if needed := _needed(clang, device):
        return Verdict(Outcome.UNSUPPORTED_BY_DEVICE, f"the device lacks {', '.join(needed)}")
    if clang.first_error(standard, [], strict=True):
        return Verdict(Outcome.PROGRAM_COMPILATION_FAILURE, said)
    return unlinkable(device, text, options) or Verdict(
        Outcome.UNSUPPORTED_BY_DEVICE, f"clang accepts it, but the device says: {said}"
    )


def unlinkable(device: Device, text: str, options: str, *, kernel: str = "") -> Verdict | None:
    """Find a fault that a front end accepts: a name that nothing defines, or recursion."""
    clang = _DeviceCompiler(text, device, options)
    try:
        uses = _uses(clang.parse(clang.best_standard(opencl.FOR_ANALYSIS, []), []))
    except CompilerCrashed:
        return None
    reached = reachable([kernel] if kernel else uses, lambda name: uses.get(name, ()))
    if undefined := sorted(reached - uses.keys()):
        verb = "is" if len(undefined) == 1 else "are"
        detail = f"{', '.join(undefined)} {verb} declared and used, but never defined"
        return Verdict(Outcome.PROGRAM_COMPILATION_FAILURE, detail, kernel)
    try:
        graphlib.TopologicalSorter({name: uses[name] for name in sorted(reached)}).prepare()
    except graphlib.CycleError as cycle:
        detail = f"{min(cycle.args[1])} is recursive, which OpenCL C forbids"
        return Verdict(Outcome.PROGRAM_COMPILATION_FAILURE, detail, kernel)
    return None


class _DeviceCompiler:
    """Compiles one text as a device would, in any version and without any set of features."""

    def __init__(self, text: str, device: Device, options: str) -> None:
        header = "#include <opencl-c.h>\n" if _INTELS_CALL.search(text) else ""
        self.text = f"{header}{_HALVES}#line 1\n{text}"
        self._start = len(self.text) - len(text)
        words = shlex.split(re.sub(r"(?<!\S)(-[DUI])\s+", r"\1", options))
        self._options = list(filter(_OF_THE_LANGUAGE.match, words))
        self._macro = opencl.version_macro(max(device.standards))
        self.has_standard = opencl.names_version(self._options)

    def arguments(self, standard: str, without: Iterable[Feature]) -> list[str]:
        switches = ",".join(["+all", *(f"-{name}" for feature in without for name in feature)])
        return [
            *(opencl.version_flag(standard), f"-D{self._macro}"),
            *("-Xclang", f"-cl-ext={switches}", *self._options),
        ]

    def parse(
        self, standard: str, without: Iterable[Feature], *, strict: bool = False
    ) -> ParsedText:
        base = opencl.LIKE_A_DEVICE + (() if strict else opencl.LENIENT)
        return ParsedText(self.text, (*base, *self.arguments(standard, without)))

    def first_error(
        self, standard: str, without: Iterable[Feature], *, strict: bool = False
    ) -> Diagnostic | None:
        try:
            return self.parse(standard, without, strict=strict).first_error()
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


def _lacking(device: Device) -> list[Feature]:
    # What is optional in OpenCL C 3.0 is part of 2.0.
    has_all = max(device.standards) == "2.0"
    return [
        feature
        for feature in _OPTIONAL
        if device.features.isdisjoint(feature) and not (has_all and feature[0].startswith("__"))
    ]


def _needed(clang: _DeviceCompiler, device: Device) -> list[str]:
    """Return the features that the device lacks and the text cannot do without."""
    standard = clang.best_standard(opencl.FOR_ANALYSIS[::-1], [])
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
    """Map each function and variable that the text defines to the text's names that it uses."""
    declared: set[str] = set()
    uses: dict[str, set[str]] = {}
    for cursor in parsed.declarations():
        is_variable = cursor.kind == CursorKind.VAR_DECL
        if is_variable or cursor.kind == CursorKind.FUNCTION_DECL:
            declared.add(cursor.spelling)
            if cursor.is_definition() or (is_variable and cursor.storage_class.name != "EXTERN"):
                uses.setdefault(cursor.spelling, set()).update(
                    use.spelling
                    for use in parsed.find(cursor, [CursorKind.DECL_REF_EXPR])
                    if use.spelling in declared
                    and use.referenced.semantic_parent.kind == CursorKind.TRANSLATION_UNIT
                )
    return uses
