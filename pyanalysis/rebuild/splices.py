"""Changes to a recorded text by byte range. Unlike whole new texts, several of them can be combined."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pyanalysis.trace.sources import RecordedUnit

Text = tuple[int, str | None]
"""The index of a unit, and the name of a file that it includes, or None for its source."""


@dataclass(frozen=True)
class Splice:
    unit: int
    file: str | None
    start: int
    end: int
    text: bytes
    """Its lines end in `\\n`, whatever the file's do."""
    order: int = 0
    """Breaks a tie: of two insertions at one place, the lower comes first."""

    @property
    def target(self) -> Text:
        return self.unit, self.file

    def overlaps(self, other: "Splice") -> bool:
        return self.target == other.target and self.start < other.end and other.start < self.end


def text_of(units: Sequence[RecordedUnit], target: Text) -> bytes:
    unit, file = target
    return units[unit].source if file is None else units[unit].files[file]


def line_end_at(content: bytes, offset: int) -> bytes:
    """The ending of the line that holds `offset`, or for a last line without one, of the line before."""
    end = content.find(b"\n", offset)
    end = content.rfind(b"\n") if end < 0 else end
    return b"\r\n" if end > 0 and content[end - 1 : end] == b"\r" else b"\n"


def spliced(content: bytes, splices: Iterable[Splice]) -> bytes:
    pieces, position = [], 0
    for one in sorted(splices, key=lambda one: (one.start, one.end, one.order)):
        pieces += [content[position : one.start], one.text.replace(b"\n", line_end_at(content, one.start))]
        position = one.end
    return b"".join([*pieces, content[position:]])


def spliced_units(units: Sequence[RecordedUnit], splices: Sequence[Splice]) -> list[RecordedUnit]:
    result = list(units)
    for target in dict.fromkeys(one.target for one in splices):
        own = [one for one in splices if one.target == target]
        result[target[0]] = _spliced_unit(result[target[0]], target[1], text_of(units, target), own)
    return result


def _spliced_unit(unit: RecordedUnit, file: str | None, old: bytes, own: Sequence[Splice]) -> RecordedUnit:
    """Includes are recorded by line, so those below a splice move with it."""
    added_lines = [
        (old.count(b"\n", 0, one.end) + 1, one.text.count(b"\n") - old.count(b"\n", one.start, one.end))
        for one in own
    ]
    includes = {
        (parent, line + sum(added for at, added in added_lines if parent == file and at < line)): names
        for (parent, line), names in unit.includes.items()
    }
    unit, new = replace(unit, includes=includes), spliced(old, own)
    return replace(unit, source=new) if file is None else replace(unit, files={**unit.files, file: new})
