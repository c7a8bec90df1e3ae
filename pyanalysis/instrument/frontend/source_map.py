"""From offsets in preprocessed text back to the user's files, lines, columns and words."""

import re
from bisect import bisect_right
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from pyanalysis.instrument.frontend.preprocess import Preprocessed, unescape
from pyanalysis.text import decode

_TOKEN = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|[^\s\\]""", re.DOTALL)
_LINE_DIRECTIVE = re.compile(rb'\s*#\s*(?:line\s+)?(\d{1,6})\s*(?:"((?:\\.|[^"\\])*)"|$)')
BRACKET_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_MAX_TEXT_LENGTH = 160


@dataclass(frozen=True)
class SourceSpan:
    file: str
    line: int
    column: int
    text: str


class _Token(NamedTuple):
    word: str
    line: int
    start: int
    end: int


class _Written(NamedTuple):
    """The user's tokens that gave a preprocessed token: itself, or a whole use of a macro."""

    first: int
    last: int
    is_macro: bool


def _tokens(text: str) -> list[_Token]:
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    tokens = []
    for found in _TOKEN.finditer(text):
        if not found[0].startswith(("/*", "//")):
            line = bisect_right(starts, found.start())
            left = starts[line - 1]
            tokens.append(_Token(found[0], line, found.start() - left, found.end() - left))
    return tokens


@lru_cache(maxsize=4)
def _file_tokens(text: bytes) -> list[_Token]:
    """A large file's take 0.1 s, and each of its kernels asks."""
    return _tokens(decode(text))


def _on_line(tokens: Sequence[_Token], line: int) -> range:
    return range(*(bisect_right(tokens, edge, key=lambda token: token.line) for edge in (line - 1, line)))


def _pieces(tokens: Sequence[_Token], line: range, takes_arguments: Mapping[str, bool]) -> list[_Written]:
    """A macro's arguments may run on into later lines."""
    pieces = []
    index = line.start
    while index < line.stop:
        last, word = index, tokens[index].word
        called = takes_arguments.get(word) and index + 1 < len(tokens) and tokens[index + 1].word == "("
        if called:
            last, depth = index + 1, 1
            while depth and last + 1 < len(tokens):
                last += 1
                depth += BRACKET_DEPTH.get(tokens[last].word, 0)
        pieces.append(_Written(index, last, bool(called) or takes_arguments.get(word) is False))
        index = last + 1
    return pieces


def _align(
    written: Sequence[_Token], pieces: Sequence[_Written], expanded: Sequence[_Token]
) -> list[_Written] | None:
    """The piece behind each expanded token, taking each macro to give a balanced run of tokens."""
    routes: list[dict[int, int]] = [{0: 0}]
    for piece in pieces:
        reached: dict[int, int] = {}
        for start in sorted(routes[-1], reverse=True):
            if piece.is_macro:
                # What is reached from a later start is also reached, at the same depth, from this one.
                depth, end = 0, start
                while end < len(expanded) and depth >= 0 and (depth or end not in reached):
                    if not depth and end > start:
                        reached[end] = start
                    depth += BRACKET_DEPTH.get(expanded[end].word, 0)
                    end += 1
                if depth == 0:
                    reached.setdefault(end, start)
            elif start < len(expanded) and expanded[start].word == written[piece.first].word:
                reached[start + 1] = start
        if piece.is_macro:
            reached = {start: start for start in routes[-1]} | reached
        routes.append(reached)
    end = len(expanded)
    if end not in routes[-1]:
        return None
    behind: list[_Written] = []
    for piece, route in zip(reversed(pieces), reversed(routes), strict=False):
        behind += [piece] * (end - route[end])
        end = route[end]
    return behind[::-1]


def _find(words: list[str], tokens: Sequence[_Token], first: int, last: int) -> int | None:
    written = [token.word for token in tokens[first : last + 1]]
    starts = range(len(written))
    return next((first + start for start in starts if written[start : start + len(words)] == words), None)


class Places:
    def __init__(self, source: Preprocessed, file_name: Callable[[str], str]) -> None:
        self._source = source
        self._file_name = file_name
        self._starts = [0, *accumulate(len(line) + 1 for line in source.text.split(b"\n"))]
        self._tokens: dict[str, list[_Token]] = {}
        self._aligned: dict[int, tuple[list[_Token], list[_Written] | None]] = {}

    def line_at(self, offset: int) -> tuple[str, int]:
        return self.line(bisect_right(self._starts, offset))

    def line(self, number: int) -> tuple[str, int]:
        """The user's file and line for a line of the preprocessed text."""
        line_places = self._source.line_places
        file, line = line_places[max(min(number, len(line_places)) - 1, 0)]
        return self._file_name(file), line

    def files(self, start: int, end: int) -> dict[str, bytes]:
        """The user's files that a stretch of the text came from."""
        names = dict.fromkeys(file for file, _ in self._line_places(start, end))
        return {self._file_name(file): b"\n".join(self._lines[file]) for file in names if file in self._lines}

    def extent(self, start: int, end: int) -> tuple[str, int, int]:
        """The file in which a stretch starts, and its first and last lines there."""
        line_places = self._line_places(start, end)
        lines = [line for file, line in line_places if file == line_places[0][0]]
        return self._file_name(line_places[0][0]), min(lines), max(lines)

    def _line_places(self, start: int, end: int) -> list[tuple[str, int]]:
        first, last = bisect_right(self._starts, start), bisect_right(self._starts, end)
        return self._source.line_places[first - 1 : last]

    def place(self, start: int, end: int) -> SourceSpan:
        row = bisect_right(self._starts, start) - 1
        file, line = self._source.line_places[row]
        line, column, text = self._as_written(row, start, end) or (line, 1, None)
        text = text or " ".join(decode(self._source.text[start:end]).split())
        if len(text) > _MAX_TEXT_LENGTH:
            text = text[: _MAX_TEXT_LENGTH - 1] + "…"
        return SourceSpan(self._file_name(file), line, column, text)

    def _as_written(self, row: int, start: int, end: int) -> tuple[int, int, str | None] | None:
        """The line, the column, and the text if it is all on that line."""
        file, line = self._source.line_places[row]
        if file not in self._tokens:
            self._tokens[file] = _file_tokens(b"\n".join(self._lines.get(file, ())))
        written = self._tokens[file]
        expanded, behind = self._alignment(row, written)
        left, right = (len(decode(self._source.text[self._starts[row] : edge])) for edge in (start, end))
        first = bisect_right(expanded, left, key=lambda token: token.end)
        last = bisect_right(expanded, right - 1, key=lambda token: token.start) - 1
        on_line = _on_line(written, line)
        if not on_line or first > last:
            return None
        span = (behind[first].first, behind[last].last) if behind else (on_line[0], on_line[-1])
        words = [token.word for token in expanded[first : last + 1]]
        if (inner := _find(words, written, *span)) is not None:
            span = (inner, inner + len(words) - 1)
        opening, closing = written[span[0]], written[span[1]]
        is_whole = (
            end <= self._starts[row + 1] and opening.line == closing.line and (behind or inner is not None)
        )
        text = decode(self._lines[file][opening.line - 1])[opening.start : closing.end] if is_whole else None
        return opening.line, opening.start + 1, text

    def _alignment(self, row: int, written: list[_Token]) -> tuple[list[_Token], list[_Written] | None]:
        if row not in self._aligned:
            expanded = _tokens(decode(self._source.text[self._starts[row] : self._starts[row + 1]]))
            pieces = _pieces(
                written, _on_line(written, self._source.line_places[row][1]), self._source.takes_arguments
            )
            self._aligned[row] = expanded, _align(written, pieces, expanded)
        return self._aligned[row]

    @cached_property
    def _lines(self) -> dict[str, list[bytes]]:
        return numbered_lines(self._source.files)


def numbered_lines(contents: Mapping[str, bytes]) -> dict[str, list[bytes]]:
    """Each file's lines, as numbered by `#line`, with which programs name the files that they join."""
    files: dict[str, list[bytes]] = defaultdict(list)
    for file, content in contents.items():
        number = 1
        for line in content.removeprefix(BOM_UTF8).rstrip(b"\0").splitlines():
            if directive := _LINE_DIRECTIVE.match(line):
                file, number = unescape(directive[2]) if directive[2] else file, int(directive[1])
                continue
            lines = files[file]
            lines += [b""] * (number - len(lines))
            if number:
                lines[number - 1] = line
            number += 1
    return dict(files)
