"""Holds the commands. Each imports what it needs when it runs, so that `--help` is quick."""

from progsmith.cli.stopping import run_until_stopped

__all__ = ["main"]


def main() -> None:
    def command() -> None:
        from progsmith.cli.app import run

        run()

    run_until_stopped(command)
