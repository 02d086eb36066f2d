"""Renames by CLgen's scheme. A name that cannot safely change stays, and no other takes it."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Set

from progsmith.clgen.passes.bindings import Name, ResolvedNames
from progsmith.languages.clike.names import Namer, Role
from progsmith.syntax.edits import replace_spans
from progsmith.syntax.lexer import scan_with_directives
from progsmith.toolchain.libclang import ParsedText

_MACRO = re.compile(r"#\s*define\s+([\w$]+)")
_WORD = re.compile(r"[\w$]+")
# CLgen's series of names skip these in every role.
_SKIPPED = frozenset({"do", "if", "DO", "IF", "Gdo", "Gif"})


def rename(
    text: str, parsed: ParsedText, headers: Iterable[str], reserved: Set[str], is_cpp: bool
) -> str:
    """Rename a text, given its own headers' texts. Raises ValueError if no name can change."""
    header_text = "\n".join(headers)
    macros = set(_MACRO.findall(text + "\n" + header_text))
    bindings = ResolvedNames(parsed, is_cpp, may_include="#" in text)
    has_errors = any(parsed.diagnostics())
    renamed, left = _partition_names(text, bindings, macros, has_errors)
    if not renamed:
        raise ValueError("there is nothing to rename")
    taken: dict[str, set[str]] = defaultdict(lambda: {*macros, *reserved, *_SKIPPED})
    taken[""].update(_WORD.findall(header_text))
    for place, spelling in left:
        taken[""].add(spelling)
        taken[bindings.function_at(place)].add(spelling)
    in_use = set(renamed.values())
    in_order = (bindings.declarations[key] for key in sorted(bindings.declarations))
    namers = {function: Namer(taken[function]) for function in {name.function for name in in_use}}
    new = {n: namers[n.function].fresh(n.role) for n in dict.fromkeys(in_order) if n in in_use}
    edits = [(at, at + len(name.spelling), new[name]) for at, name in renamed.items()]
    return replace_spans(text, edits)


def _partition_names(
    text: str, bindings: ResolvedNames, macros: Container[str], has_errors: bool
) -> tuple[dict[int, Name], list[tuple[int, str]]]:
    """Return the places to rename, and the names that stay, which a new one could clash with."""
    declared = set(bindings.declarations.values())
    unwritten = bindings.declarations | bindings.uses
    fixed, found = set(bindings.fixed), {}
    left = [(at, spelling) for at, spelling in bindings.others if not text.startswith(spelling, at)]
    for place, spelling, is_macro_argument in _names(text, macros):
        name = unwritten.pop((place, spelling), None)
        if not name and place in bindings.harmless:
            continue
        if not name and (place, spelling) not in bindings.others:
            # Clang shows neither code with errors, which we rename by its spelling, nor the
            # arguments of attributes, nor what `#if` leaves out.
            name = _lookalike(spelling, bindings.function_at(place), declared)
            if name and not has_errors:
                fixed.add(name)
        if not name:
            left.append((place, spelling))
            continue
        found[place] = name
        if is_macro_argument:
            fixed.add(name)
    fixed.update(unwritten.values())  # They come out of macros' bodies.
    left += unwritten
    left += [(place, name.spelling) for place, name in found.items() if name in fixed]
    return {place: name for place, name in found.items() if name not in fixed}, left


def _names(text: str, macros: Container[str]) -> Iterator[tuple[int, str, bool]]:
    """Yield each name outside directives, members aside, and whether it is passed to a macro."""
    previous, depth = "", 0
    for token, in_directive in scan_with_directives(text):
        if in_directive or token.lastgroup in ("space", "comment", "splice"):
            continue
        if token[0] == "(" and (depth or previous in macros):
            depth += 1
        elif token[0] == ")" and depth:
            depth -= 1
        elif token.lastgroup == "name" and previous not in (".", "->"):
            yield token.start(), token[0], depth > 0
        previous = token[0]


def _lookalike(spelling: str, function: str, declared: Container[Name]) -> Name | None:
    candidates = (
        Name(Role.VARIABLE, spelling, function),
        Name(Role.GLOBAL, spelling),
        Name(Role.FUNCTION, spelling),
    )
    return next((name for name in candidates if name in declared), None)
