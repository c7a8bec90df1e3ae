"""Write the reference pages that are made from the code. A test keeps them current."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from pyanalysis import sections
from pyanalysis.cli import _main
from pyanalysis.sections.occupancy import offline
from pyanalysis.trace import schema
from pyanalysis.trace.schema import table as spec

FOLDER = Path(__file__).parent
_NOTICE = "<!-- Written by docs/generate.py: change the code, then run it. -->"
_TYPE_NAMES = {spec.FUNCTION: "name", spec.CHOICE: "choice", spec.TEXT: "text", spec.BYTES: "bytes"}


def _grid(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    titles = list(header)
    for cells in (titles, ["---"] * len(titles), *rows):
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    yield ""


def _column(column: spec.Column) -> tuple[str, str, str]:
    type_name = _TYPE_NAMES.get(column.type, str(column.type)) + ("?" if column.nullable else "")
    choices = ". One of " + ", ".join(f"`{choice}`" for choice in column.choices) if column.choices else ""
    return f"`{column.name}`", type_name, column.meaning + choices


def tables_page() -> Iterator[str]:
    yield from ("# Tables", "", _NOTICE, "")
    yield "The columns of each table of a [trace](trace-format.md). `?` marks one that may be null."
    yield "`text` is valid UTF-8 and `bytes` is Arrow's binary. `name` and `choice` are dictionaries of text."
    yield ""
    parts = {"The layer": schema.PROCESS_TABLES, "Replay": sections.TABLES}
    for title, listed in (parts | {"Compiling": {one.name: one for one in offline.TABLES}}).items():
        yield from (f"## {title}", "")
        for _, table in sorted(listed.items()):
            yield from (f"### {table.name}", "", f"{table.row}.", "")
            yield from _grid(("Column", "Type", "Meaning"), map(_column, table.columns))


def figures_page() -> Iterator[str]:
    yield from ("# Figures", "", _NOTICE, "")
    yield "The figures of a [profile](report.md#profiles), by section."
    yield from ("The keys are those of `figures` in JSON and CSV.", "")
    for section in sections.SECTIONS:
        rows = (
            (f"`{key}`", one.label, one.unit, one.origin, one.meaning) for key, one in section.figures.items()
        )
        yield from (f"## {section.name}", "", *_grid(("Key", "Label", "Unit", "Origin", "Meaning"), rows))


def _option(action: argparse.Action) -> tuple[str, str]:
    choices = "|".join(map(str, action.choices or ()))
    value = "" if action.nargs == 0 else str(action.metavar or choices or action.dest.upper())
    spelling = f"{', '.join(action.option_strings)} {value}".strip()
    return f"`{spelling}`", (action.help or "") % vars(action)


def options_page() -> Iterator[str]:
    yield from ("# Verbs and options", "", _NOTICE, "")
    yield "`run` and `record` exit with the application's status. Other verbs exit with 0, with 1 when they"
    yield from ("fail, and with 2 when the request is wrong.", "")
    for verb in _main.verbs():
        parser = _main.parser_for(verb)
        yield from (f"## clprof {verb}", "", (parser.description or "").strip(), "")
        shown = [one for one in parser._actions if one.dest != "help" and one.help != argparse.SUPPRESS]
        if shown:
            yield from _grid(("Option", "Meaning"), map(_option, shown))


def pages() -> dict[Path, str]:
    written = {"tables": tables_page, "options": options_page, "figures": figures_page}
    return {FOLDER / f"{name}.md": "\n".join(page()) for name, page in written.items()}


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, encoding="utf-8")
