"""Registers the commands, and turns an error into a message and an exit status."""

import sys
from typing import Annotated

import typer

from progsmith import __version__
from progsmith.cli import evaluate, jobs, migration, process
from progsmith.cli.command import Command
from progsmith.cli.dashboard import dashboard, report
from progsmith.cli.dataset import dataset
from progsmith.cli.doctor import doctor
from progsmith.cli.drive import drive
from progsmith.cli.export import export_programs
from progsmith.cli.features import features
from progsmith.cli.fuzz import fuzz
from progsmith.cli.history import history
from progsmith.cli.inventory import list_entries, remove
from progsmith.cli.sweep import sweep
from progsmith.cli.terminal import error_message, print_notice, start_logging
from progsmith.errors import ProgsmithError
from progsmith.launch import only_rank_zero_prints

app = typer.Typer(
    help="Learn from real source code, and write new programs that compile.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
corpus_app = typer.Typer(help="Build and export corpora.", no_args_is_help=True)
config_app = typer.Typer(help="Convert settings files.", no_args_is_help=True)
evaluate_app = typer.Typer(help="Find out how good generated programs are.", no_args_is_help=True)
app.add_typer(corpus_app, name="corpus")
app.add_typer(config_app, name="config")
app.add_typer(evaluate_app, name="evaluate")

for function in (jobs.run, jobs.train, jobs.sample, jobs.vary, drive, features, dataset, history):
    app.command(cls=Command)(function)
for function in (fuzz, sweep, dashboard, report, remove, doctor):
    app.command(cls=Command)(function)
app.command("export", cls=Command)(export_programs)
app.command("list", cls=Command)(list_entries)
corpus_app.command("build", cls=Command)(jobs.build_corpus)
corpus_app.command(cls=Command)(migration.preprocess)
corpus_app.command(cls=Command)(migration.export)
config_app.command(cls=Command)(migration.convert)
evaluate_app.command(cls=Command)(evaluate.samples)
evaluate_app.command(cls=Command)(evaluate.mapping)
evaluate_app.command(cls=Command)(evaluate.augmentation)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"progsmith {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    start_logging()


def run() -> None:
    process.tune()
    try:
        with only_rank_zero_prints():
            app(prog_name="progsmith")  # Typer makes Ctrl-C 130, and is quiet on a closed pipe.
    except (ProgsmithError, OSError) as error:
        print_notice("error", error_message(error))
        sys.exit(1)
