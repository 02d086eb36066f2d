"""The table of commands, and how a command ends."""

import sys
from typing import Annotated

import typer

from progsmith import __version__
from progsmith.cli import jobs, migration, process
from progsmith.cli.command import Command
from progsmith.cli.dashboard import dashboard, report
from progsmith.cli.dataset import dataset
from progsmith.cli.doctor import doctor
from progsmith.cli.drive import drive
from progsmith.cli.evaluate import evaluate_app
from progsmith.cli.features import features
from progsmith.cli.history import history
from progsmith.cli.inventory import list_entries, remove
from progsmith.cli.sweep import sweep
from progsmith.cli.terminal import complain, explain, start_logging
from progsmith.errors import ProgsmithError
from progsmith.launch import only_rank_zero_prints

app = typer.Typer(
    help="Learn from real source code, and write new programs that compile.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
corpus_app = typer.Typer(help="Work with corpora.", no_args_is_help=True)

app.command()(jobs.run)
app.command()(jobs.train)
app.command()(jobs.sample)
app.command()(drive)
app.command()(features)
app.command()(dataset)
app.command()(history)
app.command()(sweep)
app.command()(dashboard)
app.command()(report)
app.command("list")(list_entries)
app.command()(remove)
app.command()(doctor)
corpus_app.command("build")(jobs.build_corpus)
corpus_app.command()(migration.preprocess)
corpus_app.command()(migration.export)
app.add_typer(corpus_app, name="corpus")
app.add_typer(migration.config_app, name="config")
app.add_typer(evaluate_app, name="evaluate")
for group in (app, corpus_app, migration.config_app, evaluate_app):
    for registered in group.registered_commands:
        registered.cls = Command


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
        complain("error", explain(error))
        sys.exit(1)
