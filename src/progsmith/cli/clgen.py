"""Starts the `clgen` command. It imports late, so that Ctrl-C is handled from the start."""

import os
import sys

from progsmith.cli.stopping import run_until_stopped


def main() -> None:
    def command() -> None:
        from progsmith.cli import process, terminal

        process.tune()
        terminal.start_logging()
        sys.exit(run(sys.argv[1:]))

    run_until_stopped(command, interrupted_status=1)


def run(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    from progsmith.clgen.flags import parse_flags
    from progsmith.cli.clgen_steps import print_help_or_version, run_config
    from progsmith.cli.terminal import error_message, print_notice
    from progsmith.errors import ProgsmithError
    from progsmith.launch import only_rank_zero_prints

    flags = None
    try:
        flags = parse_flags(arguments)
        with only_rank_zero_prints():
            if not print_help_or_version(flags):
                run_config(flags)
    except BrokenPipeError:  # as with `clgen | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ProgsmithError, OSError) as error:
        if flags is not None and flags.clgen_debug:
            raise
        print_notice("error", error_message(error))
        return 1
    return 0
