"""Functions that return their argument by a detour, which tries the calling convention."""

from collections.abc import Sequence
from random import Random

from progsmith.fuzz.c.drivers import plainly
from progsmith.fuzz.mutation.known import random_value
from progsmith.syntax.printer import type_name
from progsmith.syntax.types import Type

_IN_A_STRUCT = """\
struct {name}_box {{ {members}; }};
struct {name}_box {name}_inner({before}struct {name}_box box) {{ return box; }}
static {of} {name}({of} a) {{
  struct {name}_box box = {{{values}}};
  box = {name}_inner({given}box);
  return box.m{place};
}}
"""
_AMONG_OTHERS = """\
{of} {name}_inner({parameters}) {{ return m{place}; }}
static {of} {name}({of} a) {{ return {name}_inner({values}); }}
"""
_BY_RECURSION = """\
static {of} {name}_inner({of} a, int n) {{ return n ? {name}_inner(a, n - 1) : a; }}
static {of} {name}({of} a) {{ return {name}_inner(a, {place}); }}
"""
_DIRECTLY = "static {of} {name}({of} a) {{ return a; }}\n"


def identity(name: str, of: Type, types: Sequence[Type], random: Random) -> str:
    """Give the definition of such a function, with what it needs."""
    form = random.choice((_IN_A_STRUCT, _AMONG_OTHERS, _BY_RECURSION, _DIRECTLY))
    # Small structs go in registers, and the ninth argument does not.
    others = random.choices(types, k=random.randint(0, 14 if form is _AMONG_OTHERS else 3))
    values = [plainly(random_value(random, each), each) for each in others]
    others.insert(place := random.randint(0, len(others)), of)
    values.insert(place, "a")
    declared = [type_name(each, f"m{number}") for number, each in enumerate(others)]
    before = random.choices(types, k=random.randint(0, 10))
    return form.format(
        name=name,
        of=type_name(of),
        place=place,
        members="; ".join(declared),
        parameters=", ".join(declared),
        values=", ".join(values),
        before="".join(f"{type_name(each, f'p{number}')}, " for number, each in enumerate(before)),
        given="1, " * len(before),
    )
