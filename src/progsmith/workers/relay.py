"""Passing a call through an actor to its worker process, so that only the latter imports it."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from progsmith.workers.pool import Pool


def sealed(function: Callable[..., Any], *args: Any) -> bytes:
    return pickle.dumps((function, args))


def relay(pool: Pool, call: bytes, timeout_seconds: float | None = None) -> Any:
    """Make a sealed call in the pool. What is returned reaches the caller as the call's result."""
    return _Pickled(pool.submit(_make, _Pickled(call), timeout_seconds=timeout_seconds).result())


@dataclass(frozen=True)
class _Pickled:
    """Sent to another process, it arrives as the value that it holds."""

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


def _make(call: tuple[Callable[..., Any], tuple[Any, ...]]) -> bytes:
    function, args = call
    return pickle.dumps(function(*args))
