"""Builds many texts as one program, since a build costs much the same for one kernel as for 30."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from progsmith.execution.devices import Session
from progsmith.execution.logs import build_log, first_error
from progsmith.execution.outcomes import NO_MEMORY, Failure, Outcome
from progsmith.execution.runtimes import empty_cache, opencl
from progsmith.execution.steps import Steps
from progsmith.syntax.lexer import is_name
from progsmith.toolchain.opencl import version_flag

# With a global offset, the work-groups swap places, and so run in the opposite order.
REVERSIBLE = """\
#if __OPENCL_C_VERSION__ >= 120
#define PROGSMITH_STATIC static
#else
#define PROGSMITH_STATIC
#endif
PROGSMITH_STATIC size_t progsmith_group_id(uint d) {
  return get_global_offset(0) ? get_num_groups(d) - 1 - get_group_id(d) : get_group_id(d);
}
PROGSMITH_STATIC size_t progsmith_global_id(uint d) {
  return progsmith_group_id(d) * get_local_size(d) + get_local_id(d);
}
PROGSMITH_STATIC size_t progsmith_global_linear_id(void) {
  size_t row = progsmith_global_id(2) * get_global_size(1) + progsmith_global_id(1);
  return row * get_global_size(0) + progsmith_global_id(0);
}
#undef get_group_id
#undef get_global_id
#undef get_global_linear_id
#undef get_global_offset
#define get_group_id progsmith_group_id
#define get_global_id progsmith_global_id
#define get_global_linear_id progsmith_global_linear_id
#define get_global_offset(d) ((size_t)0)
"""
UNOPTIMISED = "-cl-opt-disable"
# In C99 an `inline` definition provides no function to call, and only an optimiser inlines it.
_OUT_OF_LINE = "".join(
    f"#undef {word}\n#define {word}\n" for word in ("inline", "__inline", "__inline__")
)

# A directive could reach into the next text.
_HAS_DIRECTIVE = re.compile(r"#(?!\s*pragma\s+unroll\b)|_Pragma|%:|\?\?")
_NAMES_PER_TIME_LIMIT = 32

_programs: dict[tuple[str, str], Any] = {}
"""What this worker has built, by text and options. One task may build for the next."""


@dataclass(frozen=True)
class BuildInput:
    """A text to build, with what is needed to keep it apart from the others in its program."""

    index: int
    text: str
    names: tuple[str, ...]
    """All that it declares at file scope. A text whose names are unknown is built alone."""
    standard: str = ""
    """The version of OpenCL C to ask for, if not the usual one."""


@dataclass(frozen=True)
class Built:
    program: Any
    suffix: str

    def name_of(self, kernel: str) -> str:
        return kernel + self.suffix


@dataclass(frozen=True)
class Builder:
    session: Session
    steps: Steps
    prelude: str
    options: str
    seconds: float
    eager: bool
    """PoCL makes machine code on a kernel's first run, in its time, unless asked for binaries."""
    seeks_culprit: bool = True
    """Whether to find the texts that a failed build is due to. If not, they all fail."""

    def build(self, sources: Sequence[BuildInput]) -> Iterator[tuple[BuildInput, Built | Failure]]:
        apart = [s for s in sources if not s.names or _HAS_DIRECTIVE.search(s.text)]
        together = [source for source in sources if source not in apart]
        for standard in sorted({source.standard for source in together}):
            yield from self._bisect([s for s in together if s.standard == standard])
        for source in apart:
            yield from self._bisect([source])

    def _bisect(
        self, sources: Sequence[BuildInput]
    ) -> Iterator[tuple[BuildInput, Built | Failure]]:
        alone = len(sources) == 1
        text = f"#line 1\n{sources[0].text}\n" if alone else "".join(map(_renamed, sources))
        key = ("build", *(source.index for source in sources))
        seconds = self.seconds * max(sum(len(s.names) for s in sources) / _NAMES_PER_TIME_LIMIT, 1)
        program = self.steps.risk(key, seconds, partial(self._compile, text, sources[0].standard))
        if not isinstance(program, Failure):
            yield from ((s, Built(program, "" if alone else _suffix(s))) for s in sources)
        elif not self.seeks_culprit:
            yield from ((source, program) for source in sources)
        elif alone and program.outcome is Outcome.PROGRAM_COMPILATION_FAILURE:
            yield sources[0], program
        elif alone:
            yield sources[0], replace(program, detail=f"the device's compiler: {program.detail}")
        else:
            yield from self._bisect(sources[: len(sources) // 2])
            yield from self._bisect(sources[len(sources) // 2 :])

    def _compile(self, text: str, standard: str) -> Any:
        cl = opencl()
        prelude = self.prelude + _OUT_OF_LINE * (UNOPTIMISED in self.options)
        options = f"{version_flag(standard)} {self.options}" if standard else self.options
        source = (prelude + text).replace("\0", " ")
        try:
            if (source, options) not in _programs:
                program = cl.Program(self.session.context, source).build(options)
                if self.eager:
                    program.get_info(cl.program_info.BINARY_SIZES)
                _programs[source, options] = program
            return _programs[source, options]
        except cl.Error as error:
            if error.code == cl.status_code.OUT_OF_HOST_MEMORY:
                return NO_MEMORY
            return Failure(Outcome.PROGRAM_COMPILATION_FAILURE, first_error(build_log(error)))


def forget_programs() -> None:
    _programs.clear()
    empty_cache()


def declared_names(lexemes: Sequence[str]) -> tuple[str, ...]:
    """Find the names at file scope without a compiler. A name that is missed may fail a build."""
    names, depth, is_value = set(), 0, False
    for lexeme, following in pairwise(lexemes):
        depth += (lexeme in "({[") - (lexeme in ")}]")
        if not depth and lexeme in "=,;":
            is_value = lexeme == "="
        elif not (depth or is_value) and following in "({[=,;" and is_name(lexeme):
            names.add(lexeme)
    return tuple(sorted(names - {"struct", "union", "enum", "__attribute__"}))


def _suffix(source: BuildInput) -> str:
    return f"_progsmith{source.index}"


def _renamed(source: BuildInput) -> str:
    before = "".join(
        f'#pragma push_macro("{name}")\n#undef {name}\n#define {name} {name}{_suffix(source)}\n'
        for name in source.names
    )
    after = "".join(f'#pragma pop_macro("{name}")\n' for name in source.names)
    return f"{before}#line 1\n{source.text}\n\n{after}"
