"""The names by which `execution` imports the lowered program."""

from progsmith.contracts.forms import Kernel, is_id
from progsmith.contracts.forms import LoweredProgram as Program

__all__ = ["Kernel", "Program", "is_id"]
