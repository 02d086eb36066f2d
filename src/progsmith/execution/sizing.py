"""Chooses the launches at which a kernel is timed, and says why one is smaller than was asked."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence

from progsmith.contracts.contract import Contract, value_at
from progsmith.contracts.launch import Launch
from progsmith.contracts.templates import Limits

_MOST_STEPS, _MOST_IMAGE_SIDE = 1e9, 2048  # as for a launch that is searched for
_BYTES_PER_STEP, _FREE_BYTES = 64, 1 << 20  # A statement seldom touches more.


def sized_launches(
    scaled: Callable[[int], tuple[Launch, str]], sizes: Sequence[int]
) -> dict[Launch, str]:
    """Return the distinct launches for these sizes, each with why it falls short, if it does."""
    notes: dict[Launch, list[str]] = defaultdict(list)
    for size in sizes:
        launch, reason = scaled(size)
        notes[launch] += [f"not {size:,} work-items: {reason}"] if reason else []
    return {launch: "; ".join(each) for launch, each in notes.items()}


def under_contract(contract: Contract, limits: Limits, seed: int, size: int) -> tuple[Launch, str]:
    """Return a launch of up to so many work-items, and why it has far fewer, if it has."""

    def obstacle(n: int) -> str:
        launch, steps = contract.launch(n), value_at(contract.steps, n) * contract.work_items(n)
        if launch.bytes > _FREE_BYTES + _BYTES_PER_STEP * steps:
            return "most of its buffers would go unused"
        if not fits(launch, limits):
            return "its buffers would not fit"
        return "it would run for too long" if steps > _MOST_STEPS else ""

    n = wanted = contract.n_for(size)
    if reason := obstacle(wanted):
        larger = range(contract.least_n + 1, wanted)
        n = contract.least_n + bisect_left(larger, True, key=lambda n: bool(obstacle(n)))
    launch = contract.launch(n, seed)
    if 2 * launch.work_items > size:
        return launch, ""
    return launch, reason if n < wanted else "its contract has no launch nearer to that"


def fits(launch: Launch, limits: Limits) -> bool:
    def taken(kind: str) -> int:
        return sum(argument.bytes for argument in launch.arguments if argument.kind == kind)

    return (
        limits.allow(launch.local_size)
        and launch.bytes <= limits.buffer_bytes
        and taken("local") <= limits.local_bytes
        and taken("constant") <= limits.constant_bytes
        and all(max(a.shape) <= _MOST_IMAGE_SIDE for a in launch.arguments if a.image)
    )
