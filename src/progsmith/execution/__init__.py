"""Runs OpenCL kernels: derives their launches, checks that they do useful work, and times them."""

from progsmith.contracts.contract import Contract
from progsmith.contracts.launch import Launch
from progsmith.execution.driver import Driver
from progsmith.execution.outcomes import Outcome, Row, Verdict
from progsmith.execution.screening import screen
from progsmith.execution.sources import KernelFile, read_kernel_files

__all__ = [
    "Contract",
    "Driver",
    "KernelFile",
    "Launch",
    "Outcome",
    "Row",
    "Verdict",
    "read_kernel_files",
    "screen",
]
