"""Runs kernels on Oclgrind with all of its checks, as an oracle for the prover."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from progsmith.contracts.launch import Argument, Launch
from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.usefulness import statements_of
from progsmith.execution.devices import Session, list_devices, open_session
from progsmith.execution.memory import ImageObject, PlainBuffer
from progsmith.execution.payloads import make_data
from progsmith.execution.runtimes import oclgrind_library, opencl
from progsmith.syntax import nodes
from progsmith.workers import Pool, WorkerLost

_CHECKS = {
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_UNIFORM_WRITES": "1",
    "OCLGRIND_UNINITIALIZED": "1",
}
_MARKS = "executed"


class Simulated(NamedTuple):
    complaint: str
    """The first line of what Oclgrind reported. It is empty for a clean run."""
    last_buffer: bytes = b""


@contextmanager
def open_simulator() -> Iterator[partial[Simulated]]:
    """Give a function that runs a text under a launch."""
    with tempfile.TemporaryDirectory() as folder, Pool(1, timeout_seconds=60) as pool:
        yield partial(_in_worker, pool, Path(folder))


def _in_worker(pool: Pool, folder: Path, text: str, launch: Launch) -> Simulated:
    try:
        return pool.submit(_simulate, folder, text, launch).result()
    except WorkerLost as error:
        return Simulated(f"Oclgrind: {error}")


@cache
def _session(folder: Path) -> Session:
    os.environ.update(_CHECKS)
    return open_session(list_devices(oclgrind_library(), folder)[0].address, folder)


def _simulate(folder: Path, text: str, launch: Launch) -> Simulated:
    cl, session, kept, last = opencl(), _session(folder), [], None
    kernel = cl.Kernel(cl.Program(session.context, text).build("-w -cl-opt-disable"), launch.kernel)
    for index, argument in enumerate(launch.arguments):
        if argument.kind == "local":
            kept.append(cl.LocalMemory(argument.bytes))
        elif argument.kind == "sampler":
            modes = (False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
            kept.append(cl.Sampler(session.context, *modes))
        elif argument.kind == "value":
            kept.append(make_data(argument, launch.seed, index).tobytes())
        else:
            last = (ImageObject if argument.image else PlainBuffer)(session, argument)
            last.write(make_data(argument, launch.seed, index))
            kept.append(last.handle)
        kernel.set_arg(index, kept[-1])
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.dup2(log.fileno(), 2)
        cl.enqueue_nd_range_kernel(
            session.queue, kernel, launch.global_size, launch.local_size
        ).wait()
        log.seek(0)
        heads = (line.strip() for line in log if not line[0].isspace())
        # Oclgrind takes every image that the host has written for uninitialised.
        has_image = any(argument.image for argument in launch.arguments)
        complaint = next((h for h in heads if not (has_image and "ninitialized" in h)), "")
    data = np.empty(last.argument.bytes if last else 0, np.uint8)
    if last:
        last.read(data)
    return Simulated(complaint, data.tobytes())


def executed_share(
    simulate: partial[Simulated], text: str, tree: nodes.TranslationUnit, launch: Launch
) -> float:
    """Make each statement leave a mark in one more buffer, and count the marks."""
    program = Program(tree)
    statements = statements_of(program)
    for number, each in reversed(list(enumerate(statements))):
        mark = f"{_MARKS}[{number}] = 1"
        before = (
            f"{mark}; " if isinstance(each, nodes.Declaration) else f"if ({mark}, 0) {{}} else "
        )
        start = len(text[: each.span.start].rstrip("( "))  # A span leaves out parentheses.
        text = text[:start] + " " + before + text[start:]
    for name in (function.name for function in program.functions):
        head = re.compile(rf"\b{name}\((?:void(?=\)))?((?:[^()]|\([^()]*\))*)\) \{{$", re.M)
        text = head.sub(rf"{name} (ALSO(global char* {_MARKS}, \1)) {{", text, count=1)
        text = f"#define {name}_(...) {name}(ALSO({_MARKS}, __VA_ARGS__))\n" + re.sub(
            rf"\b{name}\(", f"{name}_(", text
        )
    text = "#define ALSO(last, ...) __VA_ARGS__ __VA_OPT__(,) last\n" + text
    marks = Argument(
        name=_MARKS,
        kind="global",
        writable=True,
        shape=(len(statements),),
        fields=((0, "uint8", 1),),
    )
    marked = launch.model_copy(update={"arguments": (*launch.arguments, marks)})
    return sum(simulate(text, marked).last_buffer) / len(statements)
