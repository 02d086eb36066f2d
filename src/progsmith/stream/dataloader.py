"""Fitting into a PyTorch DataLoader. Torch is only looked at if the caller has imported it."""

import sys

from progsmith.stream.errors import StreamError


class IterableDataset:
    """Passes for a `torch.utils.data.IterableDataset`, whenever torch is imported."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # `isinstance` reads this first, which is the last moment to register.
        if torch_class := getattr(sys.modules.get("torch.utils.data"), "IterableDataset", None):
            torch_class.register(IterableDataset)
        return type(self)


def loader_worker() -> tuple[int, int]:
    """This process's number among the workers of a DataLoader, and how many there are."""
    get_worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    worker = get_worker_info and get_worker_info()
    return (worker.id, worker.num_workers) if worker else (0, 1)


def needs_splitting(rank: int, world_size: int) -> bool:
    """False for a stream that is being created in a worker, with a rank for that worker alone."""
    worker, workers = loader_worker()
    if workers == 1 or world_size == 1 or world_size % workers:
        return True
    if worker in (rank % workers, rank // (world_size // workers)):
        return False
    raise StreamError(
        f"rank {rank} of {world_size} may or may not count the {workers} DataLoader workers; "
        "pass split_workers=False if it does, and True if it does not"
    )
