"""A unit's syntax tree, with the bytes of the recorded text that each node was written as.

libclang reads the text itself here, macros and includes and all, under the macros that the device defines.
"""

import ctypes
import os
from bisect import bisect_right
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from clang import cindex

from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.frontend.syntax import OWN_HEADERS, Kind, Node, errors_of, parse
from pyanalysis.instrument.rewriter.rewrite import dialects
from pyanalysis.opencl.build_options import BuildOptions
from pyanalysis.rebuild.includes import header_paths, lay_out
from pyanalysis.rebuild.splices import Splice
from pyanalysis.trace.sources import RecordedUnit

_MAIN, PRELUDE = "/clprof/main.cl", "/clprof/prelude.h"


@dataclass(frozen=True)
class Span:
    """Bytes of a recorded text."""

    unit: int
    file: str | None
    start: int
    end: int
    content: bytes
    """All of that text."""

    @property
    def text(self) -> bytes:
        return self.content[self.start : self.end]

    @property
    def line(self) -> bytes:
        """The line on which it starts."""
        return self._lead + self.content[self.start :].partition(b"\n")[0]

    @property
    def _lead(self) -> bytes:
        return self.content[self.content.rfind(b"\n", 0, self.start) + 1 : self.start]

    @property
    def begins_line(self) -> bool:
        return not self._lead.strip()

    @property
    def new_line(self) -> bytes:
        """A line break, with the indentation of the line on which it starts."""
        return b"\n" + self._lead.removesuffix(self._lead.lstrip())

    def replaced(self, text: bytes) -> Splice:
        return Splice(self.unit, self.file, self.start, self.end, text)

    def before(self, text: bytes, order: int = 0) -> Splice:
        return Splice(self.unit, self.file, self.start, self.start, text, order)

    def after(self, text: bytes, order: int = 0) -> Splice:
        return Splice(self.unit, self.file, self.end, self.end, text, order)

    def through(self, last: "Span") -> "Span":
        return replace(self, end=last.end)


class Token(NamedTuple):
    word: str
    span: Span


class _Copy:
    """A recorded text as the parser was given it: with the same lines, but for their ends and includes."""

    def __init__(self, file: str | None, recorded: bytes, given: bytes, added_lines: int) -> None:
        self.file, self.recorded, self.given, self._added_lines = file, recorded, given, added_lines
        self._recorded_starts, self._given_starts = _line_starts(recorded), _line_starts(given)

    def recorded_offset(self, offset: int) -> int:
        line = max(bisect_right(self._given_starts, offset) - 1, self._added_lines)
        recorded_line = min(line - self._added_lines, len(self._recorded_starts) - 1)
        return self._recorded_starts[recorded_line] + offset - self._given_starts[line]


def _line_starts(text: bytes) -> list[int]:
    starts = [0, *accumulate(len(line) + 1 for line in text.split(b"\n")[:-1])]
    return [len(BOM_UTF8) * text.startswith(BOM_UTF8), *starts[1:]]


class WrittenUnit:
    def __init__(
        self, compiler: Compiler, unit: RecordedUnit, number: int, options: str, folder: Path
    ) -> None:
        """`folder` does not exist yet. Raises `RewriteError` if the preprocessor refuses the text."""
        self._number = number
        source = lay_out(unit, folder)
        self._copies = {_MAIN: _Copy(None, unit.source, source, 0)} | {
            str(path): _Copy(name, unit.files[name], path.read_bytes(), 1)
            for name, path in header_paths(unit, folder).items()
        }
        self.tree = _parsed(compiler, source, compiler.unquoted(BuildOptions.of(options)))
        self.top_level = [
            Node(cursor) for cursor in self.tree.cursor.get_children() if self._is_ours(cursor.location)
        ]
        self._macro_uses: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for node in self.top_level:
            if node.kind == Kind.MACRO_INSTANTIATION:
                self._macro_uses[node.cursor.location.file.name].append(node.span)
        for uses in self._macro_uses.values():
            uses[:] = _outermost(uses)

    def _is_ours(self, location: cindex.SourceLocation) -> bool:
        file = location.file
        return file is not None and not file.name.startswith(OWN_HEADERS)

    def is_builtin(self, declaration: Node) -> bool:
        """The parser declares most built-in functions where they are first used, as just their name."""
        is_bare = declaration.cursor.extent.start == declaration.cursor.location
        return is_bare or not self._is_ours(declaration.cursor.location)

    def span(self, node: Node) -> Span | None:
        """None if it lies in no recorded text. Where a macro gave an end of it, all of that use counts."""
        extent = node.cursor.extent
        if (
            (file := extent.start.file) is None
            or extent.end.file is None
            or extent.end.file.name != file.name
        ):
            return None
        end = extent.end.offset
        if _spelling_offset(extent.end) != end:
            end = (self._use_at(file.name, end) or (end, end))[1]
        return self._recorded(file.name, extent.start.offset, end)

    def plain_span(self, node: Node) -> Span | None:
        """Like `span`, but None if its first or its last token comes from a macro."""
        span, extent = self.span(node), node.cursor.extent
        if span is None or _spelling_offset(extent.end) != extent.end.offset:
            return None
        edges = extent.start.offset, extent.end.offset - 1
        return None if any(self._use_at(extent.start.file.name, edge) for edge in edges) else span

    def name_span(self, node: Node) -> Span | None:
        """The name that a declaration gives, unless a macro spells it."""
        place = node.cursor.location
        if not node.name or place.file is None or self._use_at(place.file.name, place.offset):
            return None
        span = self._recorded(place.file.name, place.offset, place.offset + len(node.name.encode()))
        return span if span and span.text == node.name.encode() else None

    def tokens(self, node: Node) -> list[Token]:
        """As they were written, without the comments. Empty if it lies in no recorded text."""
        extent = node.cursor.extent
        if (file := extent.start.file) is None or self.span(node) is None:
            return []
        edges = (cindex.SourceLocation.from_offset(self.tree, file, edge) for edge in node.span)
        found = self.tree.get_tokens(extent=cindex.SourceRange.from_locations(*edges))
        extents = (one.extent for one in found if one.kind != cindex.TokenKind.COMMENT)
        pairs = ((one.start.offset, one.end.offset) for one in extents)
        spans = (self._recorded(file.name, start, end) for start, end in pairs if start < node.end)
        return [Token(span.text.decode("latin-1"), span) for span in spans if span]

    def _use_at(self, path: str, offset: int) -> tuple[int, int] | None:
        uses = self._macro_uses.get(path, [])
        index = bisect_right(uses, offset, key=lambda use: use[0]) - 1
        return uses[index] if index >= 0 and offset < uses[index][1] else None

    def _recorded(self, path: str, start: int, end: int) -> Span | None:
        if (copy := self._copies.get(path)) is None or end < start:
            return None
        span = Span(
            self._number, copy.file, copy.recorded_offset(start), copy.recorded_offset(end), copy.recorded
        )
        given = copy.given[start:end]
        return span if (span.text[:1], span.text[-1:]) == (given[:1], given[-1:]) else None


def _outermost(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    kept: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if not kept or start >= kept[-1][1]:
            kept.append((start, end))
    return kept


@cache
def _get_spelling_location() -> Any:
    types = cindex.SourceLocation, *[ctypes.c_void_p] * 4
    return ctypes.CFUNCTYPE(None, *types)(("clang_getSpellingLocation", cindex.conf.lib))


def _spelling_offset(location: cindex.SourceLocation) -> int:
    """It differs from `offset` inside the use of a macro."""
    offset = ctypes.c_uint()
    _get_spelling_location()(location, None, None, None, ctypes.byref(offset))
    return offset.value


def _parsed(compiler: Compiler, source: bytes, options: BuildOptions) -> cindex.TranslationUnit:
    """The source, parsed in the dialect that gives the fewest errors."""
    unit = TranslationUnit(source, folder=Path.cwd())
    of_device = [(flag[:2], flag[2:]) for flag in compiler.preprocess(unit, options).flags]
    files = [
        (_MAIN, source),
        (PRELUDE, os.fsencode("".join(_directives([*of_device, *options.preprocessor])))),
    ]
    searching = [word for pair in options.preprocessor if pair[0] not in ("-D", "-U") for word in pair]
    flags = ["-include", PRELUDE, *searching, "-I."]
    first = compiler.dialect(options)
    trees = []
    for dialect in dialects(first, partial(compiler.has_generic_pointers, options.compiler)):
        trees.append(parse(files, dialect, flags, cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD))
        if not errors_of(trees[-1]):
            break
    return min(trees, key=lambda tree: len(errors_of(tree)))


def _directives(flags: list[tuple[str, str]]) -> Iterator[str]:
    """Unlike flags, these come after the parser's own header, and so overrule it."""
    for flag, given in flags:
        name, has_value, value = given.partition("=")
        if flag == "-D" and name == value:
            yield f"#ifndef {name}\n#define {name} {name}\n#endif\n"
        elif flag == "-D":
            yield f"#undef {name.partition('(')[0]}\n#define {name} {value if has_value else 1}\n"
        elif flag == "-U" and ("-D", f"{name}={name}") not in flags:
            yield f"#undef {name}\n"
