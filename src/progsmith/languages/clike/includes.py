from progsmith.toolchain.includes import included_names

__all__ = ["included_names"]
