"""Reads the testbeds that a user describes in TOML, each as a table under its name."""

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from progsmith.config.addresses import anchored_command
from progsmith.config.section import Section
from progsmith.config.settings import read_toml, validated
from progsmith.errors import SettingsError
from progsmith.formats.campaign import SOURCES
from progsmith.fuzz.languages import FuzzedLanguage
from progsmith.fuzz.testbeds import MEMORY_MIB, PROGRAM, Testbed, banner_of

_NAME = re.compile(r"\w[\w .+=,-]{0,59}")
_PLACEHOLDER = re.compile(r"(?<!\$)\{\w+\}")


def _split(command: Any) -> Any:
    return shlex.split(command) if isinstance(command, str) else command


Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Command = Annotated[tuple[Word, ...], BeforeValidator(_split)]


class _Description(Section):
    build: Command = ()
    run: Command | None = None
    version: Command = ()
    compiler: Annotated[str, Field(pattern=f"^{_NAME.pattern}$")] | None = None
    environment: dict[Variable, Word | int] = Field(default_factory=dict)
    memory_mib: NonNegativeInt = MEMORY_MIB

    @model_validator(mode="after")
    def _reads_the_test(self) -> Self:
        if not any("{source}" in word or word == "{host}" for word in self.build or self.run or ()):
            raise ValueError('give a command that names the test, as in build = "cc -c {source}"')
        return self


def read_testbeds(path: Path, language: FuzzedLanguage) -> list[Testbed]:
    tables = read_toml(path)
    if not tables or not all(isinstance(table, dict) for table in tables.values()):
        raise SettingsError(f"{path} must hold a table for each testbed, such as [my-compiler]")
    testbeds = []
    for name, table in tables.items():
        if not _NAME.fullmatch(name):
            raise SettingsError(f"{path}: {name!r} is no name; use letters, digits and . + = , -")
        if any(isinstance(value, dict) for key, value in table.items() if key != "environment"):
            raise SettingsError(f'{path}: put a name with a dot in quotes, as in ["gcc-14.2"]')
        where = f"{path}, [{name}]: "
        description = validated(_Description, table, where)
        try:
            testbeds.append(_testbed(name, description, path.parent, language))
        except SettingsError as error:
            raise SettingsError(f"{where}{error}") from None
    return testbeds


def _testbed(name: str, given: _Description, folder: Path, language: FuzzedLanguage) -> Testbed:
    words = {"{source}": [SOURCES[language.name]], "{program}": [PROGRAM], **language.placeholders}
    makes_a_program = any("{program}" in word for word in given.build)
    run = ("{program}",) * makes_a_program if given.run is None else given.run
    build, run = (_filled(anchored_command(each, folder), words) for each in (given.build, run))
    tool = (build or run)[0]
    if not shutil.which(tool):
        raise SettingsError(f"{tool} is not installed, or is no program")
    is_host = not build and "{host}" in (given.run or ())
    version = anchored_command(given.version, folder) or (() if is_host else (tool, "--version"))
    return Testbed(
        name,
        given.compiler or (name if is_host else Path(tool).name),
        build,
        run,
        {variable: str(value) for variable, value in given.environment.items()},
        banner_of(version).partition("\n")[0] if version else "",
        given.memory_mib,
    )


def _filled(command: Sequence[str], words: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    filled: list[str] = []
    for word in command:
        if unknown := set(_PLACEHOLDER.findall(word)) - words.keys():
            raise SettingsError(f"{min(unknown)} is unknown; there are {', '.join(words)}")
        filled += words.get(word) or [_PLACEHOLDER.sub(lambda m: shlex.join(words[m[0]]), word)]
    return tuple(filled)
