"""Defines the settings of the driver, which checks and times kernels."""

import shlex
from typing import Annotated

from pydantic import Field, field_validator

from progsmith.config.section import Section


class ExecutionSettings(Section):
    device: str = Field(default="auto", min_length=1)
    """The OpenCL device, by its index or a part of its name. `cpu:N` asks for N threads."""
    sizes: tuple[Annotated[int, Field(ge=1, le=2**28)], ...] = Field(
        default=(1024, 16_384, 262_144), min_length=1
    )
    """The numbers of work-items to time. A kernel that cannot take so many gets fewer."""
    runs: int = Field(default=3, ge=1, le=100_000)
    """The number of timed runs at each size."""
    timeout_seconds: float = Field(default=1, gt=0, le=86_400)
    """The processor time that one run of the check may take. A timed run may take ten times it."""
    build_seconds: float = Field(default=60, gt=0, le=86_400)
    """The processor time that a build may take for each 32 declarations."""
    memory_mib: int = Field(default=4096, ge=1024)
    """The memory of one worker on a CPU device. A launch's buffers get a sixteenth of it."""
    tolerance: float = Field(default=1e-4, ge=0, lt=1)
    """The relative difference within which two floating-point results are the same."""
    find_races: bool = True
    """Fail a kernel whose work-groups race. False gives CLgen's check, which is blind to races."""
    attempts: int = Field(default=8, ge=1, le=1000)
    """How many launches a kernel is tried with before it fails."""
    build_options: str = ""
    """Options for the device's compiler, such as `-cl-fast-relaxed-math`."""
    oclgrind: bool = False
    """Also run the kernels that pass under Oclgrind, which finds bad reads and races."""

    @field_validator("build_options")
    @classmethod
    def _has_closed_quotes(cls, options: str) -> str:
        shlex.split(options)
        return options
