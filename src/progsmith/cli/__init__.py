"""The command line. Commands import what they need when they run, so that `--help` is quick."""

from progsmith.cli.stopping import run_until_stopped

__all__ = ["main"]


def main() -> None:
    def command() -> None:
        from progsmith.cli.app import run

        run()

    run_until_stopped(command)
