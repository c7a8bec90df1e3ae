"""Find the parts of a source in the user's files, and number them with `#line` as those files do.

A part is taken only if a whole file or a whole string equals it but for white space and placeholders, it is
in the source once, and no other place could be meant.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import PurePosixPath

from pyanalysis.rebuild.passages import HOLE, Passage, passages, squeezed
from pyanalysis.rebuild.tokens import Token

_MIN_BYTES = 40
"""A shorter passage could be in the source by chance."""
_MAX_FILLING_BYTES = 200
_MAX_BLANK_LINES = 8

Place = tuple[str, int]
Places = dict[int, Place]
"""By the index of a token."""


def quoted(file: str) -> bytes:
    return b'"%s"' % file.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").encode()


def line_directive(file: str, line: int) -> bytes:
    return b"#line %d %s" % (line, quoted(file))


class _Source:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens = tokens
        texts = [squeezed(token.text) for token in tokens]
        self.text = b"".join(texts)
        self._starts = [0, *accumulate(map(len, texts))]

    def find(self, passage: Passage) -> dict[int, int]:
        """The passage's line for each token that it gave. Empty if that is not certain."""
        parts = b"".join(line.text for line in passage).split(HOLE)
        if sum(map(len, parts)) < _MIN_BYTES or not all(part in self.text for part in parts):
            return {}
        fits: list[list[int]] = []
        start = -1
        while len(fits) < 2 and (start := self.text.find(next(filter(None, parts)), start + 1)) >= 0:
            fits += filter(None, [self._offsets(parts, start)])
        lines = self._lines(passage, fits[0]) if len(fits) == 1 else {}
        # Single lines, picked out of a source that a program pieced together, would tear its listing apart.
        return lines if len(passage) > 1 or len(lines) == len(self._tokens) else {}

    def _offsets(self, parts: Sequence[bytes], start: int) -> list[int]:
        """Where each part starts, if they follow each other from `start`."""
        offsets = []
        for part in parts:
            offsets.append(self.text.find(part, start, start + _MAX_FILLING_BYTES + len(part)))
            if offsets[-1] < 0:
                return []
            start = offsets[-1] + len(part)
        return offsets

    def _lines(self, passage: Passage, offsets: Sequence[int]) -> dict[int, int]:
        lines: dict[int, int] = {}
        later_parts, end = iter(offsets[1:]), offsets[0]
        for number, text in passage:
            start, (first, *rest) = end, text.split(HOLE)
            end += len(first)
            for part in rest:
                end = next(later_parts) + len(part)
            own = range(bisect_left(self._starts, start), bisect_left(self._starts, end))
            lines |= dict.fromkeys(own, number)
        # A line of the file that gave several of the source says too little of where each is.
        ends: dict[int, int] = {}
        for index, number in lines.items():
            token = self._tokens[index]
            if ends.get(number, token.line) != token.line:
                return {}
            ends[number] = token.line
        return lines


def places_of(tokens: Sequence[Token], files: Iterable[tuple[str, bytes]]) -> Places:
    """`files` are names with contents, the likeliest first."""
    source = _Source(tokens)
    rivals: defaultdict[tuple[int, int], list[tuple[str, dict[int, int]]]] = defaultdict(list)
    for name, content in files:
        for lines in filter(None, map(source.find, passages(name, content, source.text))):
            rivals[min(lines), len(lines)].append((name, lines))
    places: Places = {}
    taken: set[int] = set()
    for (name, lines), *others in sorted(rivals.values(), key=lambda found: -len(found[0][1])):
        # Copies of one file, as in a build folder, are no rivals.
        is_sure = all(
            (PurePosixPath(one).name, own) == (PurePosixPath(name).name, lines) for one, own in others
        )
        if taken.isdisjoint(lines):
            taken.update(lines)
            places |= {index: (name, line) for index, line in lines.items() if is_sure}
    return places


def numbered(tokens: Sequence[Token], places: Places, name: str) -> bytes:
    """The source with each token at its place. One that has none keeps its line, in the file `name`."""
    parts: list[bytes] = []
    now: Place | None = None
    last_own = 0
    for index, token in enumerate(tokens):
        goes_on = index > 0 and b"\n" not in token.gap
        if index in places:
            place = places[index]
        else:
            last_own = last_own if goes_on and index - 1 not in places else max(token.line, last_own + 1)
            place = name, last_own
        file, line = place
        indent = token.gap.rpartition(b"\n")[2]
        if place == now and goes_on:
            parts.append(token.gap)
        elif now and file == now[0] and 0 < line - now[1] <= _MAX_BLANK_LINES:
            parts.append(b"\n" * (line - now[1]) + indent)
        else:
            parts.append(b"\n%s\n%s" % (line_directive(file, line), indent))
        parts.append(token.text)
        now = file, line + token.text.count(b"\n")
        if index not in places:
            last_own = now[1]
        # The preprocessor has skipped any `#line` in a branch that it did not take.
        if token.directive in (b"else", b"elif", b"endif"):
            now = None
    return b"".join(parts).lstrip(b"\n") + b"\n"
