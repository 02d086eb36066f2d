"""For the tests that go through every option of every command.

A test names, with `shows`, the options whose effects it asserts. It fails if it did not pass one of
them, or got a warning that one has none. An option that no test names fails the count.
"""

import json
import re
import socket
from collections import defaultdict
from dataclasses import dataclass

import pytest
import typer

from progsmith.cli.app import app
from progsmith.cli.command import long_spelling
from progsmith.errors import ProgsmithError
from progsmith.workers import Pool

PROGSMITH = typer.main.get_command(app)
MAIN_JOB = ("run", "train", "sample", "corpus build")


def _leaves(command, path=()):
    inner = getattr(command, "commands", {})
    if not inner or not path:
        yield " ".join(path), command
    for name, each in inner.items():
        yield from _leaves(each, (*path, name))


COMMANDS = dict(_leaves(PROGSMITH))


def options_of(command, *, hidden=False):
    """Hidden ones are accepted only so that a script can give them to every command."""
    options = (each for each in COMMANDS[command].params if each.param_type_name == "option")
    return {long_spelling(option.opts) for option in options if option.hidden == hidden}


def shows(commands, options):
    """The test runs once for each of these commands, which commas separate."""

    def mark(test):
        test.shown = {command: set(options.split()) for command in commands.split(", ")}
        return pytest.mark.parametrize("command", test.shown)(test)

    return mark


def shown_in(module):
    shown = defaultdict(set)
    for test in module.values():
        for command, options in getattr(test, "shown", {}).items():
            shown[command] |= options
    return shown


def warned_of(stderr):
    subjects = re.findall(r"^warning: (.*?) ha(?:s|ve) no effect: ", stderr, re.MULTILINE)
    return {option for subject in subjects for option in subject.split(", ")}


@dataclass
class Ended:
    stdout: str
    stderr: str
    error: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Caller:
    """Runs a command in this process, which has torch loaded already."""

    def __init__(self, command, capsys):
        self.command, self._capsys, self.effective = command, capsys, set()

    def __call__(self, *arguments, fails=False):
        words, error = [*self.command.split(), *map(str, arguments)], ""
        self._capsys.readouterr()
        try:
            PROGSMITH.main(words, "progsmith", standalone_mode=False)
        except (ProgsmithError, OSError) as raised:
            if fails is False:
                raise
            error = str(raised)
        ended = Ended(*self._capsys.readouterr(), error)
        assert error or not fails, ended
        self.effective |= {*words} - {option.split()[0] for option in warned_of(ended.stderr)}
        return ended

    def refusal(self, *arguments):
        return self(*arguments, fails=True).error


@pytest.fixture
def call(request, command, capsys, tmp_path, monkeypatch, own_logging):
    monkeypatch.chdir(tmp_path)
    caller = Caller(command, capsys)
    yield caller
    assert getattr(request.function, "shown", {}).get(command, set()) <= caller.effective


@pytest.fixture
def pool_sizes(monkeypatch):
    """The size of each pool of workers that is opened."""
    sizes, opening = [], Pool.__init__

    def record(pool, workers, **limits):
        sizes.append(workers)
        opening(pool, workers, **limits)

    monkeypatch.setattr(Pool, "__init__", record)
    return sizes


@pytest.fixture
def closed_address():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"
