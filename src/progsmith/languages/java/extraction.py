"""Cuts a Java file into programs: each method, in a class of its own with what it needs."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from progsmith.languages.java import javac, syntax
from progsmith.languages.java.layout import lay_out
from progsmith.languages.java.members import Class, Member, methods_of
from progsmith.languages.java.naming import Piece, rewrite, wrapper_of
from progsmith.languages.protocol import Extraction, Program, Rejection, Unit

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_MEMBERS = 16
_ORDER = {"type": 0, "field": 1, "constructor": 2, "method": 3}
_PREFIXES = {"field": "f", "method": "m"}
_STANDARD_IMPORT = re.compile(r"import (?:static )?javax?\..*\.(\w+|\*);")
_MISSING = re.compile(r"cannot find symbol|package \S+ does not exist")


def extract(unit: Unit, normalises: bool = True) -> Extraction:
    root = syntax.parse(unit.text).root_node
    extractor = _Extractor(unit.path, root, normalises)
    outcomes = [extractor.program(method) for method in methods_of(root.children)]
    programs = tuple(outcome for outcome in outcomes if isinstance(outcome, Program))
    rejections = tuple(outcome for outcome in outcomes if isinstance(outcome, Rejection))
    if root.has_error and not rejections:
        rejections = (Rejection("syntax error", unit.path),)
    accepted = not javac.first_error(unit.text, _proper_file_name(root))
    return Extraction(accepted, programs, rejections)


def _proper_file_name(root: "Node") -> str:
    """Return the file name that javac demands. A mined file may have been given any other."""
    for node in root.children:
        name = node.child_by_field_name("name")
        modifiers = (m.type for c in node.children if c.type == "modifiers" for m in c.children)
        if name and name.text and "public" in modifiers:
            return f"{name.text.decode()}.java"
    return javac.ANY_NAME


class _Extractor:
    def __init__(self, path: str, root: "Node", normalises: bool) -> None:
        self._path, self._normalises = path, normalises
        self._rewritten: dict[Member, list[Piece]] = {}
        lines = (
            lay_out(node).strip() for node in root.children if node.type == "import_declaration"
        )
        found = filter(None, map(_STANDARD_IMPORT.fullmatch, sorted(set(lines))))
        imports = [(match[0], match[1]) for match in found]
        self._imports = [(line, name) for line, name in imports if name != "*"]
        self._wildcards = [
            line for line, name in imports if name == "*" and not javac.first_error(line)
        ]

    def program(self, method: Member) -> Program | Rejection:
        place = f"{self._path}:{method.node.start_point.row + 1}: {method.name}"
        needed = self._needed_by(method)
        if len(needed) > MOST_MEMBERS:
            return Rejection(f"needs more than {MOST_MEMBERS} members of its class", place)
        if any(member.node.has_error for member in needed):
            return Rejection("syntax error", place)
        words = self._spell(needed)
        body = lay_out(syntax.parse(" ".join(words)).root_node)
        named = [line for line, name in self._imports if name in words]
        wildcards = self._wildcards
        problem = javac.first_error(text := _joined(named, body))
        if problem and wildcards and _MISSING.match(problem.message):
            problem = javac.first_error(text := _joined([*named, *wildcards], body))
            if not problem:
                text = _joined([*named, *_those_needed(wildcards, named, body)], body)
        if not problem:
            return Program(method.name, text)
        line = text[text.rfind("\n", 0, problem.offset) + 1 :].partition("\n")[0].strip()
        detail = f"{place}: {problem.message}, in `{line[:80]}`"
        if _MISSING.match(problem.message):
            return Rejection("needs something from another file", detail)
        return Rejection("does not compile outside its class", detail)

    def _needed_by(self, method: Member) -> list[Member]:
        """List the members that a method needs, each after those it uses, up to the limit."""
        seen, finished = {method}, []

        def visit(member: Member) -> None:
            if member not in self._rewritten:
                self._rewritten[member] = rewrite(member, self._normalises)
            for piece in self._rewritten[member]:
                if isinstance(piece, Member) and piece not in seen and len(seen) <= MOST_MEMBERS:
                    seen.add(piece)
                    visit(piece)
            finished.append(member)

        visit(method)
        return sorted(finished, key=lambda member: _ORDER[member.kind])

    def _spell(self, needed: list[Member]) -> list[str]:
        """Return the lexemes of the class. The entry point is the last of `needed`."""
        wrapper = wrapper_of(needed[-1], self._normalises)
        names = {member: member.name for member in needed if member.kind != "constructor"}
        for kind, prefix in _PREFIXES.items() if self._normalises else ():
            alike = (member for member in needed if member.kind == kind)
            names |= {member: f"{prefix}{number}" for number, member in enumerate(alike, 1)}
        words = []
        for member in needed:
            pieces = list(self._rewritten[member])
            if member.kind == "constructor":
                pieces[pieces.index(member)] = wrapper
            words += [p if isinstance(p, str) else names.get(p, "") for p in pieces]
        parameters = _type_parameters(needed[-1].owner, wrapper, words)
        return ["class", wrapper, parameters, "{", *words, "}"]


def _type_parameters(owner: Class | None, wrapper: str, words: list[str]) -> str:
    """Return those of the nearest generic class around, if the program might use them."""
    while owner and not owner.node.child_by_field_name("type_parameters"):
        owner = owner.outer
    listed = owner.node.child_by_field_name("type_parameters") if owner else None
    if not (owner and listed):
        return ""
    lexemes = [lexeme.text for lexeme in syntax.lexemes(listed)]
    is_used = any(word.isidentifier() and word in words for word in [wrapper, *lexemes])
    return " ".join(wrapper if word == owner.name else word for word in lexemes) if is_used else ""


def _those_needed(wildcards: list[str], named: list[str], body: str) -> list[str]:
    for line in wildcards.copy():
        fewer = [other for other in wildcards if other != line]
        if fewer and not javac.first_error(_joined([*named, *fewer], body)):
            wildcards = fewer
    return wildcards


def _joined(imports: Iterable[str], body: str) -> str:
    header = "\n".join(sorted(imports))
    return f"{header}\n\n{body}" if header else body
