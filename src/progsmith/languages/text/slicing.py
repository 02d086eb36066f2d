"""Cuts a file into programs: each entry point, after the definitions whose names it mentions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from progsmith.languages.protocol import Program
from progsmith.languages.text import lines
from progsmith.languages.text.grammar import Definition, Outline, all_of

MOST_DEFINITIONS = 16
_WORD = re.compile(rb"[^\W\d]\w*")


def without_dropped(outline: Outline) -> str:
    """Give the text without what the query drops, and without the lines that this leaves empty."""
    data, pieces, done = outline.data, [], 0
    for start, end in sorted(node.byte_range for node in outline.captured["drop"]):
        end = start + len(data[start:end].rstrip())
        line_start, line_end = (
            data.rfind(b"\n", 0, start) + 1,
            data.find(b"\n", end) + 1 or len(data),
        )
        if not (data[line_start:start] + data[end:line_end]).strip():
            start, end = line_start, line_end
        elif data[end : end + 1] == b" ":
            end += 1
        pieces.append(data[done:start])
        done = max(done, end)
    return lines.tidy(b"".join([*pieces, data[done:]]).decode(errors="replace"))


class Slicer:
    def __init__(self, outline: Outline) -> None:
        self._outline, everything = outline, all_of(outline.definitions)
        self._owners = {member: each for each in everything for member in each.members}
        self._named = defaultdict(list)
        for definition in everything:
            for name in definition.names:
                self._named[name].append(definition)

    def programs(self) -> Iterator[Program]:
        for entry in all_of(self._outline.definitions):
            needed = self.needed_by([entry], MOST_DEFINITIONS) if "entry" in entry.roles else []
            if 0 < len(needed) <= MOST_DEFINITIONS:
                yield Program(min(entry.names, default="function"), self.written(needed))

    def written(self, needed: Sequence[Definition]) -> str:
        kept = [each for each in self._outline.definitions if "keep" in each.roles]
        return lines.tidy(self._written([*needed, *kept], None))

    def needed_by(self, roots: Sequence[Definition], most: int | None = None) -> list[Definition]:
        """List these definitions, and then what they need. The search ends soon after `most`."""
        needed, mentioned = dict.fromkeys(roots), set[str]()
        while most is None or len(needed) <= most:
            mentioned.update(*map(self._mentions, needed))
            named = (each for name in sorted(mentioned) for each in self._named.get(name, ()))
            more = [
                *(self._owners[each] for each in needed if each in self._owners),
                *(member for each in needed for member in each.members if "keep" in member.roles),
                # Many types have a method of one name, so only those of a type in use are meant.
                *(each for each in named if self._is_in_reach(each, mentioned)),
            ]
            if needed.keys() >= {*more}:
                break
            needed |= dict.fromkeys(more)
        return list(needed)

    def _is_in_reach(self, definition: Definition, mentioned: set[str]) -> bool:
        owner = self._owners.get(definition)
        return not (owner and owner.names and owner.names.isdisjoint(mentioned))

    def _mentions(self, definition: Definition) -> set[str]:
        """Words in strings count too, as some languages put names there."""
        if self._outline.holds(definition, "item"):
            return set()
        end = definition.body.start_byte if definition.body else definition.node.end_byte
        words = _WORD.findall(self._outline.data, definition.node.start_byte, end)
        return {word.decode() for word in words}

    def _written(self, needed: Sequence[Definition], owner: Definition | None) -> str:
        """Write an owner's members: data in the file's order, then helpers, then their users."""
        members = [each for each in dict.fromkeys(needed) if self._owners.get(each) is owner]

        def place(definition: Definition) -> tuple[bool, int]:
            inside = (each for each in definition.with_members() if each.is_function)
            first = min((needed.index(each) for each in inside if each in needed), default=None)
            return (False, definition.node.start_byte) if first is None else (True, -first)

        text = ""
        for part in filter(None, (self._part(each, needed) for each in sorted(members, key=place))):
            gap = "\n" * ("\n" in part)  # A definition of several lines is set apart.
            text += gap * (not text.endswith("\n\n")) + part + "\n" + gap
        return text.strip("\n")

    def _with_used_items(self, start: int, end: int, needed: Sequence[Definition]) -> bytes:
        """Give a span of the file. Of a list of imports in it, keep those that are mentioned."""
        data, ranges = self._outline.data, (n.byte_range for n in self._outline.captured["item"])
        items = sorted(item for item in ranges if start <= item[0] < end)
        if len(items) < 2:
            return data[start:end]
        mentioned = set[str]().union(*map(self._mentions, needed))
        texts = [data[first:last] for first, last in items]
        used = [text for text in texts if text.split()[-1].partition(b".")[0].decode() in mentioned]
        separator = data[items[0][1] : items[1][0]]
        return data[start : items[0][0]] + separator.join(used or texts) + data[items[-1][1] : end]

    def _part(self, definition: Definition, needed: Sequence[Definition]) -> str:
        first, data = definition.node, self._outline.data
        while first.prev_named_sibling in self._outline.captured["prefix"]:
            first = first.prev_named_sibling
        start, end = data.rfind(b"\n", 0, first.start_byte) + 1, definition.node.end_byte
        end += data[end : end + 1] == b";"  # In C, that is not part of a struct.
        if not (definition.body and (inside := definition.body.named_children)):
            return self._with_used_items(start, end, needed).decode(errors="replace").rstrip()
        if not (members := self._written(needed, definition)):
            return ""
        head, tail = data[start : inside[0].start_byte], data[inside[-1].end_byte : end]
        closing = tail.decode(errors="replace").split("\n")[-1].rstrip()
        return f"{head.decode(errors='replace').rstrip()}\n{members}\n{closing}".rstrip()
