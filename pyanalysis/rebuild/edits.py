"""A change to a program's source or options."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from pyanalysis.errors import UsageError
from pyanalysis.opencl import build_options
from pyanalysis.rebuild.splices import Splice, spliced_units
from pyanalysis.text import decode
from pyanalysis.trace.sources import LINE_END, RecordedUnit, Sources


@dataclass(frozen=True)
class Edit:
    """A change to the program. The default changes nothing."""

    source: bytes | None = None
    source_path: Path | None = None
    """The absolute path of the file that `source` was read from."""
    options: str | None = None
    replace_options: bool = False
    splices: tuple[Splice, ...] = ()


def _edited_options(options: bytes, edit: Edit) -> bytes:
    if edit.options is None:
        return options
    if edit.replace_options or not edit.options.strip():
        return os.fsencode(edit.options)
    return os.fsencode(build_options.overridden(os.fsdecode(options), edit.options))


def edited(sources: Sources, edit: Edit, kernel_name: str) -> Sources:
    """The edit's source takes the place of the file that defines the kernel, or of an include of its name."""
    units = spliced_units(sources.units, edit.splices)
    units = [replace(unit, options=_edited_options(unit.options, edit)) for unit in units]
    if edit.source is not None and edit.source_path is not None:
        index, file = _replaced_file(units, edit.source_path.name, kernel_name)
        units[index] = _with_file(units[index], file, edit.source, edit.source_path.parent)
    return replace(sources, units=tuple(units))


def _replaced_file(units: list[RecordedUnit], name: str, kernel_name: str) -> tuple[int, str | None]:
    included = [(index, file) for index, unit in enumerate(units) for file in unit.files]
    if named := [(index, file) for index, file in included if Path(file).name == name]:
        return named[0]
    if len(units) == 1:
        return 0, None
    definition = re.compile(rb"\b%s\s*\([^;{]*\{" % re.escape(kernel_name.encode()))
    for index, unit in enumerate(units):
        if definition.search(unit.source):
            return index, None
    raise UsageError(
        f"the program was linked from {len(units)} sources, and none plainly defines {kernel_name}."
    )


def _with_file(unit: RecordedUnit, file: str | None, content: bytes, folder: Path) -> RecordedUnit:
    """The unit with one file replaced, whose includes find today's files, or else the recorded ones."""
    old_lines = LINE_END.split(unit.source if file is None else unit.files[file])
    recorded = {
        old_lines[line - 1].strip(): names
        for (parent, line), names in unit.includes.items()
        if parent == file and 0 < line <= len(old_lines) and not all(map(os.path.isfile, names.values()))
    }
    includes = {place: names for place, names in unit.includes.items() if place[0] != file}
    for number, line in enumerate(LINE_END.split(content), 1):
        if line.strip() in recorded:
            includes[file, number] = recorded[line.strip()]
    beside = b" -I" + bytes(folder) if b"include" in content and " " not in decode(bytes(folder)) else b""
    unit = replace(unit, includes=includes, options=unit.options + beside)
    return (
        replace(unit, source=content) if file is None else replace(unit, files={**unit.files, file: content})
    )
