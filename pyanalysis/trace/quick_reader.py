"""Read a small trace that has just been recorded, and so is sound, without loading numpy or pyarrow."""

from pathlib import Path
from typing import Any

import nanoarrow

from pyanalysis.trace.storage.folder import REPLACE

_MAX_BYTES = 4 << 20
_MAX_CALLS, _MAX_ROWS = 50_000, 5000
_USUAL_TABLES = {
    *("process", "notes", "calls", "in_flight", "commands", "completions"),
    *("shapes", "objects", "devices", "builds"),
}


class NeedsFullReaderError(Exception):
    """This trace is one for the full reader."""


def expect(condition: object) -> None:
    if not condition:
        raise NeedsFullReaderError


class QuickReader:
    """One process, with only the tables of a plain recording."""

    def __init__(self, trace: Path) -> None:
        expect(not (trace / REPLACE).exists())
        files = list(trace.glob("*/*.arrows"))
        expect(len({file.parent for file in files}) == 1)
        expect(sum(file.stat().st_size for file in files) <= _MAX_BYTES)
        self._files = [(file.stem.partition("-")[0], file) for file in files]
        expect({table for table, _ in self._files} <= _USUAL_TABLES)

    def rows(self, table: str, *columns: str) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        for file in (file for name, file in self._files if name == table):
            try:
                content = nanoarrow.ArrayStream.from_path(file).read_all()
                expect(len(rows) + len(content) <= (_MAX_CALLS if table == "calls" else _MAX_ROWS))
                names = [field.name for field in content.schema.fields]
                rows += zip(*(content.child(names.index(name)).iter_py() for name in columns), strict=True)
            except (OSError, RuntimeError, ValueError) as error:
                raise NeedsFullReaderError from error
        return rows
