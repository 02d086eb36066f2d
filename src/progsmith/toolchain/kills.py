"""A tool that is killed from outside has said nothing about its input."""

from progsmith.workers.losses import WorkerLost


def raise_if_killed(tool: str, status: int) -> None:
    """Report a killed tool as a lost worker, so that whoever gave the task tries it again."""
    if (lost := WorkerLost.of_status(status)).reason == "killed":
        raise WorkerLost("killed", f"ran {tool}, which {lost}", lost.signal)
