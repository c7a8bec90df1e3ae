"""One numbering for the lines of all sections.

Each replay looks for the source in the user's files as they then are. So a section that ran alone may have
the same text under another name, or on other lines of a file that was edited meanwhile.
"""

from collections.abc import Iterable, Mapping, Sequence

from pyanalysis.text import decode
from pyanalysis.trace.checkpoints import Row


class Relocation:
    def __init__(self, known: Mapping[str, list[str]], rows: Iterable[Row]) -> None:
        """`known` are the sources of earlier sections, and `rows` this one's `file` and `text`."""
        self.own = {row["file"]: decode(row["text"]).split("\n") for row in rows}
        self.sources = dict(known)
        """The sources of all the sections."""
        self._moves: dict[str, tuple[str, dict[int, int]]] = {}
        for file, lines in self.own.items():
            if known.get(file) != lines:
                self._moves[file] = self._move(file, lines, known)

    def _move(
        self, file: str, lines: list[str], known: Mapping[str, list[str]]
    ) -> tuple[str, dict[int, int]]:
        own = _written(lines)
        for name in sorted(known, key=lambda name: name != file):
            if list((theirs := _written(known[name])).values()) == list(own.values()):
                return name, dict(zip(own, theirs, strict=True))
        theirs = _written(known.get(file, ()))
        if any(theirs.get(number, text) != text for number, text in own.items()):
            file = f"{file} (another version)"
        self.sources.setdefault(file, lines)
        return file, {}

    def file(self, file: str) -> str:
        return self._moves[file][0] if file in self._moves else file

    def line(self, file: str, line: int) -> int:
        return self._moves[file][1].get(line, line) if file in self._moves else line

    def row(self, row: Row) -> Row:
        file, line = row["file"], row["line"]
        return {**row, "file": self.file(file), "line": self.line(file, line)} if file and line else row


def _written(lines: Sequence[str]) -> dict[int, str]:
    """The lines that are not blank, by number."""
    return {number: text for number, line in enumerate(lines, 1) if (text := line.strip())}
