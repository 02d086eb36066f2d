"""Counts the LLVM instructions of each kind that a kernel compiles to."""

import re
import subprocess
from collections import Counter
from collections.abc import Sequence

from progsmith.errors import ToolchainError
from progsmith.store import digest_of
from progsmith.syntax.graphs import reachable
from progsmith.toolchain.probes import clang_command

_TOTALS = ("instructions", "blocks", "functions")
_OPCODES = """
    ret br switch indirectbr invoke resume unreachable cleanupret catchret catchswitch callbr
    fneg add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem shl lshr ashr and or xor
    alloca load store getelementptr fence cmpxchg atomicrmw trunc zext sext fptoui fptosi uitofp
    sitofp fptrunc fpext ptrtoint inttoptr bitcast addrspacecast cleanuppad catchpad icmp fcmp phi
    call select va_arg extractelement insertelement shufflevector extractvalue insertvalue
    landingpad freeze""".split()
LLVM_COLUMNS = tuple(f"llvm:{name}" for name in (*_TOTALS, *_OPCODES))
OPCODE_COLUMNS = LLVM_COLUMNS[len(_TOTALS) :]

_NAME = r'@("[^"]+"|[\w.$-]+)\('
_DEFINITION = re.compile(rf"^define [^@]*{_NAME}[^\n]*\n(.*?)^}}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^  (?:%\S+ = )?(?:(?:must|no)?tail )?([a-z_]+)\b", re.MULTILINE)
_CODE = re.compile(r"^(?:@|  |\d+:)[^\n;!#]*", re.MULTILINE)  # without comments or metadata
_TERMINATORS = ("ret", "br", "switch", "unreachable")
# Since version 21, clang puts a kernel's body in a function of this name, and the kernel calls it.
_BODY_OF_KERNEL = "__clang_ocl_kern_imp_"


class NotCompiled(Exception):
    """clang gave no IR."""


def emit_ir(text: str, arguments: Sequence[str], clang: str | None) -> str:
    """Compile a text to LLVM IR. Call this in a worker, which limits time and memory."""
    command = [*clang_command(clang), *arguments, "-w", "-S", "-emit-llvm", "-o", "-", "-"]
    try:
        done = subprocess.run(
            command, input=text, capture_output=True, encoding="utf-8", errors="replace"
        )
    except OSError as error:
        raise ToolchainError(f"{command[0]} does not run: {error}") from error
    if done.returncode:
        raise NotCompiled(done.stderr.partition("\n")[0])
    return done.stdout


def digest_of_code(ir: str) -> str:
    """Digest the instructions and constants of a module. Clang has numbered their values."""
    return digest_of([line.rstrip(", ") for line in _CODE.findall(ir)])[:16]


def count_instructions(ir: str) -> dict[str, dict[str, int]]:
    """Count `LLVM_COLUMNS` for each function, together with all the functions that it reaches."""
    bodies = {name.strip('"'): body for name, body in _DEFINITION.findall(ir)}
    own = {name: Counter(_INSTRUCTION.findall(body)) for name, body in bodies.items()}
    callees = {
        name: bodies.keys() & {callee.strip('"') for callee in re.findall(_NAME, body)}
        for name, body in bodies.items()
    }
    counted = {}
    for name in bodies:
        body = _BODY_OF_KERNEL + name
        reached = reachable([body if body in callees[name] else name], callees.__getitem__)
        opcodes = sum((own[function] for function in reached), Counter[str]())
        totals = (opcodes.total(), sum(opcodes[kind] for kind in _TERMINATORS), len(reached))
        counts = (*totals, *(opcodes[kind] for kind in _OPCODES))
        counted[name] = dict(zip(LLVM_COLUMNS, counts, strict=True))
    return counted
