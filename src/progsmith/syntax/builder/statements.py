"""Converts libclang's statements and declarations."""

import re
from itertools import pairwise

from progsmith.syntax import nodes, types
from progsmith.syntax.builder.expressions import TAGS, ExpressionBuilder
from progsmith.syntax.builder.text import OwnMacros, decorations, separators
from progsmith.syntax.nodes import Attribute, Declarator, Expression, Span, Specifier, Statement
from progsmith.toolchain import libclang
from progsmith.toolchain.libclang import Cursor, CursorKind, cursor_kinds

_DECLARATORS = cursor_kinds("VAR_DECL TYPEDEF_DECL FIELD_DECL")
_DIRECTIVE = re.compile(
    r"^[ \t]*(#[ \t]*(?:include[ \t]*<.*?>|define[ \t]+_\w+_SOURCE\b.*"
    r"|pragma[ \t]+(?:OPENCL|STDC|pack)\b.*))",
    re.MULTILINE,
)


class StatementBuilder(ExpressionBuilder):
    def translation_unit(self, declarations: list[Cursor], part: Span) -> nodes.TranslationUnit:
        """Convert a part of the text, from whose start the spans then count.

        A directive that lies within a declaration comes before it.
        """
        text, end = self._parsed.text[part.start : part.end], 0
        self._origin, self._own_macros, self._depth = part.start, OwnMacros(text), 0
        placed: list[tuple[int, Statement]] = [
            (found.start(1), nodes.Directive(found[1].rstrip(), span=Span(*found.span(1))))
            for found in _DIRECTIVE.finditer(text)
        ]
        for group in self._groups(declarations):
            # The offsets of what an included file declares say nothing about this text.
            self._text = text if libclang.is_in_main_file(group[0]) else ""
            declaration = self._group(group)
            end = max(end, declaration.span.end if self._text else 0)
            placed.append((end, declaration))
        placed.sort(key=lambda pair: pair[0])
        return nodes.TranslationUnit(tuple(node for _, node in placed), span=Span(0, len(text)))

    def statement(self, cursor: Cursor) -> Statement:
        if cursor.kind.is_expression():
            return self.expression(cursor)
        self._descend()
        span = self._span(cursor)
        node = self._statement(cursor, self._parsed.children(cursor), span)
        node.span = span
        self._depth -= 1
        return node

    def _statement(self, cursor: Cursor, children: list[Cursor], span: Span) -> Statement:
        match cursor.kind, children:
            case CursorKind.COMPOUND_STMT | CursorKind.NULL_STMT, _:
                return nodes.Compound(tuple([self.statement(child) for child in children]))
            case CursorKind.DECL_STMT, _ if _is_one_declaration(children):
                return self._group(children)
            case CursorKind.IF_STMT, [condition, *branches]:
                return nodes.If(self.expression(condition), *[self.statement(b) for b in branches])
            case CursorKind.FOR_STMT, [*head, body]:
                return self._for(cursor, head, body)
            case CursorKind.WHILE_STMT, [condition, body]:
                return nodes.While(self.expression(condition), self.statement(body))
            case CursorKind.DO_STMT, [body, condition]:
                return nodes.DoWhile(self.statement(body), self.expression(condition))
            case CursorKind.RETURN_STMT, _:
                return nodes.Return(*self._all(children))
            case CursorKind.BREAK_STMT, _:
                return nodes.Break()
            case CursorKind.CONTINUE_STMT, _:
                return nodes.Continue()
            case CursorKind.SWITCH_STMT, [selector, body]:
                return nodes.Switch(self.expression(selector), self.statement(body))
            case CursorKind.CASE_STMT, [label, body]:
                value = libclang.evaluate(label)
                return nodes.Case(self.expression(label), value, self.statement(body))
            case CursorKind.CASE_STMT | CursorKind.DEFAULT_STMT, [*bounds, body]:
                label = self._placed(self._opaque(bounds, types.INT), span) if bounds else None
                return nodes.Case(label, None, self.statement(body))
            case CursorKind.LABEL_STMT, [body]:
                return nodes.Label(cursor.spelling, self.statement(body))
            case CursorKind.GOTO_STMT, [label]:
                return nodes.Goto(label.spelling)
            case CursorKind.UNEXPOSED_STMT, [body]:
                hint = self._text[span.start : self._span(body).start].strip()
                return nodes.Hinted(
                    "" if self._own_macros.occur_in(hint) else hint, self.statement(body)
                )
        return self._opaque(children, types.VOID)

    def _for(self, cursor: Cursor, head: list[Cursor], body: Cursor) -> Statement:
        """libclang lists the parts that the head has, and only its tokens tell which they are."""
        present = [True] * 3
        if len(head) < 3:
            tokens = libclang.spelled_tokens(cursor, until=body)
            present = [b > a + 1 for a, b in pairwise(separators(tokens, 1, ";"))]
        if len(present) != 3 or sum(present) != len(head):
            return self._opaque([*head, body], types.VOID)
        parts = iter(head)
        start = self.statement(next(parts)) if present[0] else None
        condition, step = [self.expression(next(parts)) if has else None for has in present[1:]]
        return nodes.For(start, condition, step, self.statement(body))

    def _groups(self, cursors: list[Cursor]) -> list[list[Cursor]]:
        """Put together what one `;` ends. Its declarators start where the first of them does."""
        groups: list[list[Cursor]] = []
        start = None
        for cursor in cursors:
            if cursor.kind == CursorKind.FUNCTION_DECL and cursor.is_definition():
                # A struct that its result type defines is listed only among its children.
                groups += [[tag] for tag in self._parsed.children(cursor) if tag.kind in TAGS]
            if cursor.kind in _DECLARATORS or cursor.kind in (*TAGS, CursorKind.FUNCTION_DECL):
                before, start = start, cursor.extent.start
                if before and start <= before and _is_one_declaration([*groups[-1][:1], cursor]):
                    groups[-1].append(cursor)
                else:
                    groups.append([cursor])
        return groups

    def _group(self, cursors: list[Cursor]) -> Statement:
        first, span = cursors[0], self._span(cursors[-1])
        if first.kind == CursorKind.FUNCTION_DECL:
            return self._function(first, span)
        tag = self._tag(first) if first.kind in TAGS else None
        declarators = [self._declarator(cursor) for cursor in cursors[bool(tag) :]]
        return nodes.Declaration(tag, tuple(declarators), span=span)

    def _function(self, cursor: Cursor, span: Span) -> Statement:
        symbol = self._symbols.symbol(cursor)
        assert isinstance(symbol, types.Function)
        parameters = tuple([self._declarator(parameter) for parameter in cursor.get_arguments()])
        body = self.statement(self._parsed.children(cursor)[-1]) if cursor.is_definition() else None
        assert body is None or isinstance(body, nodes.Compound)
        return nodes.FunctionDeclaration(symbol, parameters, body, *_decorations(cursor), span=span)

    def _tag(self, cursor: Cursor) -> nodes.TagDeclaration:
        self._descend()
        members: tuple[Statement | Declarator, ...] | None = None
        children = self._parsed.children(cursor)
        if cursor.is_definition() and cursor.kind == CursorKind.ENUM_DECL:
            members = tuple(self._declarator(c) for c in children if c.kind.is_declaration())
        elif cursor.is_definition():
            members = tuple([self._group(group) for group in self._groups(children)])
        self._depth -= 1
        tag, (_, attributes) = self._symbols.tag(cursor), _decorations(cursor)
        return nodes.TagDeclaration(tag, members, attributes, span=self._span(cursor))

    def _declarator(self, cursor: Cursor) -> Declarator:
        symbol, initialiser = self._symbols.symbol(cursor), libclang.initialiser_of(cursor)
        arrays = [layer for layer in types.layers(symbol.type) if isinstance(layer, types.Array)]
        lengths: list[Expression] = []
        if isinstance(symbol, types.Enumerator):
            initialiser = next(
                (c for c in self._parsed.children(cursor) if c.kind.is_expression()), None
            )
        elif any(array.is_variable for array in arrays):
            # libclang lists all the lengths that are written, the innermost first.
            written = [
                child for child in self._parsed.children(cursor) if child.kind.is_expression()
            ]
            pairs = zip(reversed(arrays), written, strict=False)
            lengths = [self.expression(length) for array, length in pairs if array.is_variable]
        value = None if initialiser is None else self.expression(initialiser)
        lengths.reverse()
        return Declarator(
            symbol, value, tuple(lengths), *_decorations(cursor), span=self._span(cursor)
        )


def _is_one_declaration(cursors: list[Cursor]) -> bool:
    kinds = [cursor.kind for cursor in cursors]
    return kinds == [CursorKind.FUNCTION_DECL] or _DECLARATORS.issuperset(kinds[kinds[0] in TAGS :])


def _decorations(cursor: Cursor) -> tuple[tuple[Specifier, ...], tuple[Attribute, ...]]:
    storage = Specifier.__members__.get(cursor.storage_class.name)
    specifiers = [storage] if storage else []
    if cursor.kind == CursorKind.FUNCTION_DECL and cursor.is_function_inlined():
        specifiers.append(Specifier.INLINE)
    elif cursor.kind == CursorKind.VAR_DECL and cursor.tls_kind.name != "NONE":
        specifiers.append(Specifier.THREAD_LOCAL)
    if not cursor.has_attrs():
        return tuple(specifiers), ()
    keywords, attributes = decorations(libclang.printed_declaration(cursor))
    return (*specifiers, *keywords), tuple(attributes)
