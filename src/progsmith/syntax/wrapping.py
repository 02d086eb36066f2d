"""Breaks a long line where its expression is loosest."""

from collections.abc import Sequence

WIDTH = 100
_CONTINUATION = "    "

_LOOSEST_FIRST = (";", ",", "? :", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -")
_TIGHTNESS = {
    operator: rank
    for rank, operators in enumerate([*_LOOSEST_FIRST, "* / %"])
    for operator in operators.split()
}
_NESTING_COST = 16  # more than any tightness
_SHORTEST_LINE = 24


def wrap(pieces: Sequence[str], indent: str) -> list[str]:
    """Break `pieces`, which are lexemes with any space that goes before them, into lines."""
    line = indent + "".join(pieces).lstrip(" ")
    if len(line) <= WIDTH:
        return [line]
    costs = _break_costs(pieces)
    lines: list[str] = []
    start = 0
    while start < len(pieces):
        margin = indent + _CONTINUATION if lines else indent
        end = _line_end(pieces, costs, start, WIDTH - len(margin))
        lines.append(margin + "".join(pieces[start:end]).lstrip(" "))
        start = end
    return lines


def _break_costs(pieces: Sequence[str]) -> list[int | None]:
    """Return the cost of ending a line after each piece, or None where that would look wrong."""
    costs: list[int | None] = []
    depth = 0
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=True):
        lexeme = piece.lstrip(" ")
        depth += (lexeme in "([{") - (lexeme in ")]}")
        is_binary = piece[0] == " " or lexeme in ",;"
        breaks = lexeme in _TIGHTNESS and is_binary and following.startswith(" ")
        costs.append(depth * _NESTING_COST + _TIGHTNESS[lexeme] if breaks else None)
    return costs


def _line_end(pieces: Sequence[str], costs: Sequence[int | None], start: int, room: int) -> int:
    """Return the last of the cheapest breaks that fit, or else the first that does not."""
    best: tuple[bool, int] | None = None
    end, length = len(pieces), -pieces[start].startswith(" ")
    for index in range(start, len(pieces)):
        length += len(pieces[index])
        if length > room and best is not None:
            return end
        if (cost := costs[index]) is not None:
            rank = (length < _SHORTEST_LINE, cost)
            if best is None or rank <= best:
                best, end = rank, index + 1
    return len(pieces)
