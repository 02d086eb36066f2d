"""Optional dependencies, and what to say when one is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from progsmith.errors import ToolchainError


def install_command(extra: str) -> str:
    return f"pip install '.[{extra}]' in progsmith's source folder"


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Wraps the imports of an extra's packages: `with needing("parquet", "reading Parquet"):`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ToolchainError(
            f"{purpose} needs the package {error.name}; run {install_command(extra)}"
        ) from None
