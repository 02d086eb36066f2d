"""The outcomes of checking and timing a kernel, and the records that carry them."""

from dataclasses import dataclass
from enum import StrEnum

from progsmith.contracts.launch import Launch


class Outcome(StrEnum):
    PASS = "PASS"
    UNKNOWN_ERROR = "UNKNOWN_ERROR"
    PROGRAM_COMPILATION_FAILURE = "PROGRAM_COMPILATION_FAILURE"
    NO_KERNELS_IN_PROGRAM = "NO_KERNELS_IN_PROGRAM"
    NO_ARGUMENTS = "NO_ARGUMENTS"
    NO_MUTABLE_ARGUMENTS = "NO_MUTABLE_ARGUMENTS"
    UNSUPPORTED_ARGUMENTS = "UNSUPPORTED_ARGUMENTS"
    CL_ERROR = "CL_ERROR"
    INVALID_DYNAMIC_PARAMS = "INVALID_DYNAMIC_PARAMS"
    NO_OUTPUT = "NO_OUTPUT"
    INPUT_INSENSITIVE = "INPUT_INSENSITIVE"
    NONDETERMINISTIC = "NONDETERMINISTIC"
    # cldrive has none of the following.
    OUT_OF_BOUNDS = "OUT_OF_BOUNDS"
    DATA_RACE = "DATA_RACE"
    UNDEFINED_BEHAVIOUR = "UNDEFINED_BEHAVIOUR"
    TIMEOUT = "TIMEOUT"
    CRASH = "CRASH"
    OUT_OF_MEMORY = "OUT_OF_MEMORY"
    UNSUPPORTED_BY_DEVICE = "UNSUPPORTED_BY_DEVICE"


@dataclass(frozen=True)
class Failure:
    outcome: Outcome
    detail: str = ""
    signal: int | None = None
    """The signal that ended the process, if it crashed."""


NO_MEMORY = Failure(Outcome.OUT_OF_MEMORY, "it needs more memory than the limit allows")


@dataclass(frozen=True)
class Verdict:
    """The result of the check. `launch` is the one that gave it, if the kernel got that far."""

    outcome: Outcome
    detail: str = ""
    kernel: str = ""
    launch: Launch | None = None

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASS


def failure_of(verdict: Verdict) -> Failure | None:
    return None if verdict.passed else Failure(verdict.outcome, verdict.detail)


@dataclass(frozen=True, kw_only=True)
class Row:
    """One timed run, or one failure. The fields are the CSV's columns, cldrive's first."""

    instance: int
    device: str
    build_opts: str
    kernel: str
    work_item_local_mem_size: int | None = None
    work_item_private_mem_size: int | None = None
    global_size: int | None = None
    local_size: int | None = None
    outcome: Outcome
    transferred_bytes: int | None = None
    transfer_time_ns: int | None = None
    kernel_time_ns: int | None = None
    file: str
    global_shape: str = ""
    local_shape: str = ""
    detail: str = ""
