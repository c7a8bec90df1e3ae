"""The stretches of a file that a program may have put into its source: all of it, or one of its strings."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_C_STRING = re.compile(
    rb"""/\*.*?\*/|//[^\n]*|'(?:\\.|[^'\\\n])*'"""
    rb"""|R"(?P<mark>[^\s()\\]{0,16})\((?P<raw>.*?)\)(?P=mark)"|"(?P<text>(?:\\\r\n|\\.|[^"\\\n])*+)\"""",
    re.DOTALL,
)
_PYTHON_STRING = re.compile(
    rb"""\#[^\n]*|(?:\b[bBfF]?(?P<is_raw>[rR])?[bBfF]?)?(?P<mark>\"\"\"|'''|"|')"""
    rb"""(?P<text>(?:\\.|(?!(?P=mark))[^\\])*+)(?P=mark)""",
    re.DOTALL,
)
_JOINTS = tuple(
    re.compile(rb"(?:[\s\\%s]|/\*.*?\*/|//[^\n]*|#[^\n]*)*+" % operators, re.DOTALL)
    for operators in (b"", b",+<")
)
"""What may stand between the literals of one string: nothing, or what makes a list, a sum or a stream."""
_ESCAPE = re.compile(rb"\\(.|$)")
_SPACES = (b"n", b"t", b"r", b"0", b"\r")
HOLE = b"\0"
"""Stands where a template has a placeholder. No source that is searched holds one."""
_TEMPLATES = (
    re.compile(rb"%(%)|%(?:\(\w+\))?[-+.\d]*[lz]{0,2}[sdiufgerx]"),
    re.compile(rb"\{(\{)|\}(\})|\{[^{};]*\}"),
    re.compile(rb"\$(\$)|\$\{[^{}]*\}|\$\w+"),
)
"""The placeholders of `printf`, of Python's `format`, and of `string.Template` and Mako.

A group is an escape.
"""
_CAPITALS = re.compile(rb"\b[A-Z_][A-Z_0-9]+\b")
"""Such a word that the source lacks was a placeholder for `replace`."""

C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".hh", ".inc", ".opencl")


class Line(NamedTuple):
    number: int
    text: bytes


Passage = list[Line]
"""The passages that `passages` gives have no white space."""


def squeezed(text: bytes) -> bytes:
    return b"".join(text.split())


class StringLiteral(NamedTuple):
    """The bytes between its quotes."""

    start: int
    end: int
    has_escapes: bool
    may_break_lines: bool


def string_literals(name: str, content: bytes) -> list[StringLiteral] | None:
    """None for a file that is no host's source."""
    pattern = _string_pattern(name)
    return [one for _, one in _literals(content, pattern)] if pattern else None


def _string_pattern(name: str) -> re.Pattern[bytes] | None:
    return _PYTHON_STRING if name.endswith(".py") else _C_STRING if name.endswith(C_SUFFIXES) else None


def _literals(content: bytes, pattern: re.Pattern[bytes]) -> Iterator[tuple[re.Match[bytes], StringLiteral]]:
    for found in pattern.finditer(content):
        parts = found.groupdict()
        group = "text" if parts.get("raw") is None else "raw"
        if parts[group] is not None:
            has_escapes = group == "text" and not parts.get("is_raw")
            may_break_lines = group == "raw" or len(parts["mark"] or b"") == 3
            yield found, StringLiteral(*found.span(group), has_escapes, may_break_lines)


def passages(name: str, content: bytes, source: bytes) -> Iterator[Passage]:
    """Each as it stands, and then as each kind of template that it could be. `source` has no white space."""
    pattern = _string_pattern(name)
    found = (tuple(one) for joint in _JOINTS for one in _strings(content, pattern, joint)) if pattern else ()
    strings = dict.fromkeys(found)
    for passage in (_lines(content, 1), *strings):
        yield _squeezed(passage)
        for template in _TEMPLATES:
            if any(template.search(line.text) for line in passage):
                yield _squeezed(Line(number, template.sub(_filled, text)) for number, text in passage)

    def replaced(word: re.Match[bytes]) -> bytes:
        return word[0] if word[0] in source else HOLE

    for passage in strings:
        yield _squeezed(Line(number, _CAPITALS.sub(replaced, text)) for number, text in passage)


def _squeezed(lines: Iterable[Line]) -> Passage:
    return [Line(number, short) for number, text in lines if (short := squeezed(text))]


def _filled(placeholder: re.Match[bytes]) -> bytes:
    return placeholder[placeholder.lastindex] if placeholder.lastindex else HOLE


def _lines(text: bytes, first: int, *, has_escapes: bool = False) -> Passage:
    lines = text.split(b"\n")
    if has_escapes:
        lines = [_ESCAPE.sub(lambda found: b" " if found[1] in _SPACES else found[1], one) for one in lines]
    return [Line(*line) for line in enumerate(lines, first)]


def _strings(content: bytes, pattern: re.Pattern[bytes], joint: re.Pattern[bytes]) -> list[Passage]:
    strings: list[Passage] = []
    line, counted, end = 1, 0, 0
    for found, literal in _literals(content, pattern):
        if not strings or not joint.fullmatch(content, end, found.start()):
            strings.append([])
        line += content.count(b"\n", counted, literal.start)
        counted, end = literal.start, found.end()
        strings[-1] += _lines(content[literal.start : literal.end], line, has_escapes=literal.has_escapes)
    return strings
