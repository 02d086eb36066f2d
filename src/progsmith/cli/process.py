"""Changes process-wide settings, which the command line may do and a library may not."""

import ctypes
import gc
import io
import platform
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # of glibc's mallopt


def tune() -> None:
    """Set up output and memory."""
    # Imports make a million lasting objects, which the collector would visit again and again.
    gc.set_threshold(20_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may lack a letter of a file's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each training step gives its tensors back to the system and faults them in anew.
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 512 << 20)
