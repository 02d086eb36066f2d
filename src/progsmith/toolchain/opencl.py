"""Says which versions of OpenCL C are tried, in what order, and with which flags.

Every reader starts with 1.2, which all devices have and in which programs are written.
"""

from collections.abc import Container, Sequence

BASELINE = "1.2"
NEWER = ("3.0", "2.0")

# Mining and features fall back on 2.0, in which every later construct is on without a switch.
FOR_MINING = (BASELINE, "2.0", "1.1")
FOR_FEATURES = (BASELINE, "2.0")
FOR_ANALYSIS = (BASELINE, "3.0")

TARGET = "spir64"
LANGUAGE = ("-x", "cl", f"--target={TARGET}")
LIKE_A_DEVICE = (*LANGUAGE, "-fno-spell-checking", "-w", "-D__IMAGE_SUPPORT__=1")
# Clang refuses these, but the older compilers in OpenCL runtimes only warn of them.
LENIENT = ("-Wno-incompatible-pointer-types", "-Wno-int-conversion")


def for_device(supported: Container[str]) -> list[str]:
    """Return the baseline, and then the newest later version that a device supports."""
    return [BASELINE, *(version for version in NEWER if version in supported)][:2]


def version_flag(version: str) -> str:
    return f"-cl-std=CL{version}"


def version_macro(version: str) -> str:
    """Return the definition by which a runtime tells programs its version. Clang makes none."""
    return f"__OPENCL_VERSION__={version.replace('.', '')}0"


def names_version(options: Sequence[str]) -> bool:
    """Tell whether the user's options choose a version, so that no other is to be tried."""
    return any(option.startswith("-cl-std=") for option in options)


def analysis_attempts(options: Sequence[str]) -> list[tuple[str, ...]]:
    """Return clang's arguments for each attempt to read a program whose device is not known."""
    first, second = map(version_flag, FOR_ANALYSIS)
    versions = (
        [()] if names_version(options) else [(first, f"-D{version_macro(BASELINE)}"), (second,)]
    )
    return [(*LIKE_A_DEVICE, *LENIENT, *version, *options) for version in versions]
