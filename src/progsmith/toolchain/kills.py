"""A tool that is killed from outside has said nothing about its input."""

from progsmith.workers.losses import WorkerLost


def raise_if_killed(tool: str, status: int) -> None:
    """As the loss of the worker, so that whoever gave it the task tries again."""
    if (lost := WorkerLost.of_status(status)).reason == "killed":
        raise WorkerLost("killed", f"ran {tool}, which {lost}", lost.signal)
