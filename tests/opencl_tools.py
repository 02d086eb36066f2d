"""Shortcuts for the tests of the OpenCL front end."""

import subprocess

from progsmith.config import CorpusSettings
from progsmith.languages import get_language
from progsmith.languages.protocol import Unit
from progsmith.toolchain.libclang import header_folder
from progsmith.toolchain.probes import clang_command

OPENCL = get_language("opencl")


def extract(text, headers=None, include_dirs=(), **settings):
    unit = Unit("src/main.cl", text, headers or {}, include_dirs)
    return OPENCL.extract(unit, CorpusSettings(**settings))


def only_program(text, **options):
    extraction = extract(text, **options)
    assert not extraction.rejections
    (program,) = extraction.programs
    return program.text


def only_rejection(text, **options):
    (rejection,) = extract(text, **options).rejections
    return rejection


def kernel(body):
    return f"kernel void A(global int* a) {{ {body} }}"


def llvm_ir(text):
    """Unoptimised, from a clang process that shares no code with the normaliser."""
    flags = "-cc1 -x cl -cl-std=CL1.2 -triple spir64 -finclude-default-header"
    flags += " -disable-llvm-passes -emit-llvm"
    flags += " -fdeclare-opencl-builtins -discard-value-names -fgnu89-inline -o - -I"
    command = [*clang_command(), *flags.split(), str(header_folder())]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
