"""Builds many texts as one program, since a build costs much the same for one kernel as for 30."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from progsmith.execution.devices import Session, opencl
from progsmith.execution.outcomes import Failure, Outcome
from progsmith.execution.steps import Steps

# With a global offset, the work-groups swap places, and so run in the opposite order.
REVERSIBLE = """\
static inline size_t progsmith_group_id(uint d) {
  return get_global_offset(0) ? get_num_groups(d) - 1 - get_group_id(d) : get_group_id(d);
}
static inline size_t progsmith_global_id(uint d) {
  return progsmith_group_id(d) * get_local_size(d) + get_local_id(d);
}
#undef get_group_id
#undef get_global_id
#undef get_global_offset
#define get_group_id progsmith_group_id
#define get_global_id progsmith_global_id
#define get_global_offset(d) ((size_t)0)
"""

# A directive could reach into the next text. Many devices lack halves, which would fail them all.
_KEEPS_APART = re.compile(r"#(?!\s*pragma\s+unroll\b)|_Pragma|%:|\?\?|\bhalf\d*\b")
_NAMES_A_BUILD = 32
_ERROR = re.compile(r"error: (?:\S*?:(\d+):\d+(?: <[^>]*>)?: )?(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    index: int
    text: str
    names: tuple[str, ...]
    """All that it declares at file scope. A text whose names are unknown is built alone."""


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

    def build(self, sources: Sequence[Source]) -> Iterator[tuple[Source, Built | Failure]]:
        apart = [s for s in sources if not s.names or _KEEPS_APART.search(s.text)]
        if together := [source for source in sources if source not in apart]:
            yield from self._halving(together)
        for source in apart:
            yield from self._halving([source])

    def _halving(self, sources: Sequence[Source]) -> Iterator[tuple[Source, Built | Failure]]:
        alone = len(sources) == 1
        text = f"#line 1\n{sources[0].text}\n" if alone else "".join(map(_renamed, sources))
        key = ("build", *(source.index for source in sources))
        seconds = self.seconds * max(sum(len(s.names) for s in sources) / _NAMES_A_BUILD, 1)
        program = self.steps.risk(key, seconds, partial(self._compile, text))
        if not isinstance(program, Failure):
            yield from ((s, Built(program, "" if alone else _suffix(s))) for s in sources)
        elif alone:
            yield sources[0], program
        else:
            yield from self._halving(sources[: len(sources) // 2])
            yield from self._halving(sources[len(sources) // 2 :])

    def _compile(self, text: str) -> Any:
        cl = opencl()
        try:
            source = (self.prelude + text).replace("\0", " ")
            program = cl.Program(self.session.context, source).build(self.options)
            if self.eager:
                program.get_info(cl.program_info.BINARY_SIZES)
            return program
        except cl.Error as error:
            return Failure(Outcome.PROGRAM_COMPILATION_FAILURE, _first_error(str(error)))


def _suffix(source: Source) -> str:
    return f"_progsmith{source.index}"


def _renamed(source: Source) -> str:
    before = "".join(
        f'#pragma push_macro("{name}")\n#undef {name}\n#define {name} {name}{_suffix(source)}\n'
        for name in source.names
    )
    after = "".join(f'#pragma pop_macro("{name}")\n' for name in source.names)
    return f"{before}#line 1\n{source.text}\n\n{after}"


def _first_error(log: str) -> str:
    if not (error := _ERROR.search(log)):
        return log.strip().partition("\n")[0]
    return (f"line {error[1]}: " if error[1] else "") + error[2]
