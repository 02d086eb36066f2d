"""Makes every command accept the general options, and warn of those that it does not read."""

from collections import Counter
from functools import cache
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

# A script can give these to every command.
GENERAL_OPTIONS = ("--work-dir", "--language", "--workers", "--cluster", "--seed", "--device")
_SOURCES_OF_SETTINGS = ("--config", "--set")
_GIVEN = "progsmith.given"
NOT_READ = "this command needs no such setting"


class Command(TyperCommand):
    """A command that warns of any option whose value it does not read."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        own = {spelling for parameter in self.params for spelling in parameter.opts}
        # A sweep has --set but reads a file of its own, so there --config is a mistake.
        wanted = GENERAL_OPTIONS + (() if "--set" in own else _SOURCES_OF_SETTINGS)
        self._unread = tuple(spelling for spelling in wanted if spelling not in own)
        self.params += map(_ignored_option, self._unread)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, in_order = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[_GIVEN] = Counter(p for p in in_order if p.param_type_name == "option")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        from progsmith.config.unused import given_options, warn_of, warn_unused

        given = {long_spelling(option.opts): option for option in ctx.meta[_GIVEN]}
        arguments = {
            parameter.name: (parameter.metavar or "").strip("[.]")
            for parameter in self.params
            if parameter.param_type_name == "argument" and ctx.params.get(parameter.name or "")
        }
        with given_options(arguments | {spelling: spelling for spelling in given}):
            warn_unused(NOT_READ, *self._unread)
            for spelling, option in given.items():
                takes_one = not option.multiple and (not option.is_flag or option.secondary_opts)
                if takes_one and ctx.meta[_GIVEN][option] > 1:
                    warn_of(f"the first {spelling}", "only the last one counts")
            return super().invoke(ctx)


@cache
def _ignored_option(spelling: str) -> Any:
    """Make a hidden option whose value is dropped. Typer makes options only from a signature."""
    option = typer.Option(spelling, hidden=True, expose_value=False)
    maker = typer.Typer(add_completion=False)

    @maker.command()
    def holder(unread: Annotated[list[str] | None, option] = None) -> None: ...

    return typer.main.get_command(maker).params[0]


def long_spelling(spellings: list[str]) -> str:
    return next(spelling for spelling in spellings if spelling.startswith("--"))
