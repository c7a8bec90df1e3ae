"""A program's units and files under the names and lines that reports show."""

import os
from collections.abc import Mapping, Sequence

from pyanalysis.instrument.frontend.source_map import numbered_lines
from pyanalysis.rebuild.file_names import files_near
from pyanalysis.rebuild.readable import readable
from pyanalysis.rebuild.true_lines import quoted
from pyanalysis.trace.sources import RecordedUnit


def readable_units(units: Sequence[RecordedUnit], command: Sequence[str]) -> list[tuple[str, RecordedUnit]]:
    """Each with its name. The files are looked for from the current folder, and near those of `command`."""
    files, found = list(files_near(command)), []
    for number, recorded in enumerate(units, 1):
        name, unit = readable(recorded, files, number if len(units) > 1 else None)
        # A file's text is taken from one unit, which has only its own strings of it.
        files = [one for one in files if quoted(one[0]) not in unit.source or unit is recorded]
        found.append((name, unit))
    return found


def numbered_files(contents: Mapping[str, bytes]) -> dict[str, bytes]:
    """The text of each of the user's files, under its normalised name and as `#line` numbers it."""
    return {os.path.normpath(name): b"\n".join(lines) for name, lines in numbered_lines(contents).items()}
