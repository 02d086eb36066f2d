"""Builds an exported CUDA benchmark for the processor, to check its meaning without a GPU.

The kernel's text is compiled as C++, with the headers in `cuda_emulator` for CUDA's own.
"""

import re
import subprocess
from functools import cache
from pathlib import Path

from progsmith.export.translation.library import IN_C
from progsmith.toolchain.libclang import header_folder
from progsmith.toolchain.probes import clang_command

EMULATOR = Path(__file__).with_name("cuda_emulator")
_LAUNCH = re.compile(r"(\w+)<<<(.*)>>>\(([^;]*)\);")
_DYNAMIC = re.compile(r"extern __shared__ .* shared_memory\[\]")


def build_emulated(export: Path, name: str) -> Path:
    """Raise CalledProcessError if it does not build."""
    text = (export / name / "kernel.cu").read_text()
    text = _LAUNCH.sub(r"emulate(\2, [&] { \1(\3); });", text)
    text = _DYNAMIC.sub("char* shared_memory = dynamic_shared_memory", text)
    program = export / "emulated" / name
    common = _common_objects(export)
    options = ["-x", "c++", "-O1", "-fPIC", "-ffreestanding", "-fno-exceptions", "-nostdinc", "-w"]
    folders = [f"-I{each}" for each in (EMULATOR, export / name, header_folder())]
    _run(*clang_command(), *options, *folders, "-c", "-", "-o", f"{program}.o", text=text)
    _run("gcc", export / name / "host.c", f"{program}.o", *common, "-lm", "-o", program)
    return program


@cache
def _common_objects(export: Path) -> list[Path]:
    (folder := export / "emulated" / "objects").mkdir(parents=True, exist_ok=True)
    names = [name + suffix for name in IN_C for suffix in ("", "f")]
    jumps = "".join(f'__asm__(".globl __nv_{n}\\n__nv_{n}: jmp {n}@PLT");\n' for n in names)
    (folder / "libdevice.c").write_text(jumps)
    sources = [*(export / "common").glob("*.c"), EMULATOR / "grid.c", folder / "libdevice.c"]
    for source in sources:
        _run("gcc", "-O1", f"-I{EMULATOR}", "-c", source, "-o", folder / f"{source.stem}.o")
    return sorted(folder.glob("*.o"))


def _run(*command: str | Path, text: str = "") -> None:
    subprocess.run(command, input=text, text=True, capture_output=True, check=True)
