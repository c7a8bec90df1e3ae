"""Lines and tables for a terminal or a pipe. Every string is shown as text, never as markup or an escape."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO, TypeVar

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pyanalysis.text import printable

Cell = Text | str
_Item = TypeVar("_Item")

PIPE_WIDTH = 80
_WIDTHS = (60, 110)
_GAP = 2
_EIGHTHS = " ▏▎▍▌▋▊▉"
_AS_ASCII = str.maketrans(
    {"█": "#", "…": "~", "µ": "u", "×": "x", "±": "~", "≤": "<", **dict.fromkeys(_EIGHTHS, " ")}
)


def styled(*parts: Cell | tuple[str, str]) -> Text:
    """Join strings, `(string, style)` pairs and what this function returned before."""
    return Text.assemble(*(_safe(part) for part in parts))


def _safe(part: Cell | tuple[str, str]) -> Cell | tuple[str, str]:
    if isinstance(part, Text):
        return part
    return printable(part) if isinstance(part, str) else (printable(part[0]), part[1])


def header(title: str, *columns: str) -> list[Cell]:
    """The first row of a table."""
    return [styled((title, "bold")), *(styled((column, "dim")) for column in columns)]


def bar(fraction: float, width: int, style: str) -> Text:
    whole, eighths = divmod(round(min(max(fraction, 0), 1) * width * 8), 8)
    return Text(("█" * whole + _EIGHTHS[eighths]).rstrip(), style)


def first_with(items: Sequence[_Item], most: int, wanted: Callable[[_Item], bool]) -> Sequence[_Item]:
    """The first `most` items. If none of those is `wanted`, the last gives way to the first that is."""
    place = next((index for index, item in enumerate(items) if wanted(item)), 0)
    return items[:most] if place < most else [*items[: most - 1], items[place]]


def _widths(rows: Iterable[Sequence[Cell]]) -> list[int]:
    return [max(cell_len(styled(cell).plain) for cell in column) for column in zip(*rows, strict=True)]


class Page:
    """Collects lines, none wider than `width` but for commands, which must survive being pasted."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._console = Console(file=stream)
        self.width = min(max(self._console.width, _WIDTHS[0]), _WIDTHS[1]) if stream.isatty() else PIPE_WIDTH
        self.lines: list[Text] = []

    def blank(self) -> None:
        if self.lines and self.lines[-1].plain:
            self.lines.append(Text())

    def whole(self, *parts: Cell | tuple[str, str]) -> None:
        self.lines.append(styled(*parts))

    def line(self, *parts: Cell | tuple[str, str]) -> None:
        """One line, cut to fit."""
        self.whole(*parts)
        self.lines[-1].truncate(self.width, overflow="ellipsis")

    def paragraph(self, lead: Cell, *parts: Cell | tuple[str, str], max_lines: int | None = None) -> None:
        """Wrapped text that hangs from `lead`."""
        first = styled(lead)
        rows = list(styled(*parts).wrap(self._console, self.width - first.cell_len))
        if max_lines and len(rows) > max_lines:
            rows = [*rows[: max_lines - 1], Text.assemble(rows[max_lines - 1], "…")]
        for index, row in enumerate(rows):
            row.rstrip()
            self.line(first if index == 0 else " " * first.cell_len, row)

    def table(
        self, rows: Iterable[Sequence[Cell]], alignments: str, flexible: int = 0, under: Sequence[str] = ()
    ) -> None:
        """Columns aligned by `<` or `>`. The `flexible` one gives way if the table is too wide.

        `under` has, row by row, any words that go on a line of their own below it.
        """
        cells = [[styled(cell) for cell in row] for row in rows]
        widths = _widths(cells)
        if excess := max(sum(widths) + _GAP * (len(widths) - 1) - self.width, 0):
            widths[flexible] = max(widths[flexible] - excess, 12)
        for index, row in enumerate(cells):
            for cell, alignment, width in zip(row, alignments, widths, strict=True):
                cell.truncate(width, overflow="ellipsis")
                padding = width - cell.cell_len
                cell.pad_left(padding) if alignment == ">" else cell.pad_right(padding)
            self.line(Text(" " * _GAP).join(row))
            for words in filter(None, under[index : index + 1]):
                self.paragraph("    ", (words, "dim"), max_lines=2)

    def room_beside(self, rows: Iterable[Sequence[Cell]]) -> int:
        """The width that these columns leave for one more."""
        return self.width - sum(width + _GAP for width in _widths(rows))

    def headed_table(
        self, rows: Sequence[Sequence[Cell]], alignments: str, flexible: int = 0, under: Sequence[str] = ()
    ) -> None:
        """A table after a blank line, or nothing if it has only its header."""
        if len(rows) > 1:
            self.blank()
            self.table(rows, alignments, flexible, under)

    def flush(self) -> None:
        """Write the lines, in colour on a terminal and in ASCII where the stream cannot take more."""
        buffer = io.StringIO()
        colours = self._console.color_system
        console = Console(file=buffer, color_system=colours, no_color=self._console.no_color)  # type: ignore[arg-type]
        for line in self.lines:
            line.rstrip()
            console.print(line, soft_wrap=True)
        content, encoding = buffer.getvalue(), self._stream.encoding or "utf-8"
        if not encoding.lower().startswith("utf"):
            content = content.translate(_AS_ASCII).encode(encoding, "backslashreplace").decode(encoding)
        self._stream.write(content)
        self._stream.flush()
