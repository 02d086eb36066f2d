"""Compiles kernels with the system's clang, so that progsmith does not mark its own work."""

import re
import subprocess

_COMMAND = "clang -x cl -cl-std=CL1.2 --target=spir64 -Xclang -finclude-default-header -w".split()


def code_of(text: str, level: int) -> tuple[str, ...] | None:
    """Give the instructions after optimisation, without metadata. None if it does not compile."""
    command = [*_COMMAND, f"-O{level}", "-S", "-emit-llvm", "-o", "-", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    return None if done.returncode else tuple(re.findall(r"^  [^\n!#]*", done.stdout, re.MULTILINE))
