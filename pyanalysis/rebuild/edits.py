"""A change to a program's source or options."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import eq
from pathlib import Path

from pyanalysis.errors import UsageError
from pyanalysis.opencl import build_options
from pyanalysis.rebuild.source_files import file_names
from pyanalysis.rebuild.splices import Splice, Text, spliced_units
from pyanalysis.trace.sources import LINE_END, RecordedUnit, Sources

_PLAIN_INCLUDE = re.compile(rb'\s*#\s*include\s*("[^"]+"|<[^>]+>)')


@dataclass(frozen=True)
class Edit:
    """A change to the program. The default changes nothing."""

    sources: tuple[tuple[Path, bytes], ...] = ()
    """The absolute path and the content of each edited file."""
    options: str | None = None
    replace_options: bool = False
    splices: tuple[Splice, ...] = ()


def _edited_options(options: bytes, edit: Edit) -> bytes:
    if edit.options is None:
        return options
    if edit.replace_options or not edit.options.strip():
        return os.fsencode(edit.options)
    return os.fsencode(build_options.overridden(os.fsdecode(options), edit.options))


def edited(
    sources: Sources, edit: Edit, kernel_name: str, searchable: Callable[[Path], Path] = Path
) -> Sources:
    """An edited file's includes find today's files, or else the recorded ones."""
    units = spliced_units(sources.units, edit.splices)
    units = [replace(unit, options=_edited_options(unit.options, edit)) for unit in units]
    given = [(path, content, replaced_texts(units, path, kernel_name)) for path, content in edit.sources]
    kept = {file for *_, texts in given for _, file in texts if file}
    for path, content, texts in given:
        for index, file in texts:
            unit = with_text(
                units[index],
                file,
                content,
                lambda name: name in kept or not os.path.isfile(name),  # noqa: PTH113
            )
            beside = b" -I" + bytes(searchable(path.parent)) if b"include" in content else b""
            units[index] = replace(unit, options=unit.options + beside)
    return replace(sources, units=tuple(units))


def replaced_texts(units: Sequence[RecordedUnit], path: Path, kernel_name: str) -> list[Text]:
    """What a file takes the place of: an include of its name, or else the source that defines the kernel."""
    included = [(index, file) for index, unit in enumerate(units) for file in sorted(unit.files)]
    if named := [(index, file) for index, file in included if Path(file).name == path.name]:
        best = max((file for _, file in named), key=lambda file: _shared_parts(Path(file), path))
        return [(index, file) for index, file in named if file == best]
    if len(units) == 1:
        return [(0, None)]
    if extracted := [text for text, name in file_names(units).items() if name.name == path.name]:
        return extracted
    definition = re.compile(rb"\b%s\s*\([^;{]*\{" % re.escape(kernel_name.encode()))
    for index, unit in enumerate(units):
        if definition.search(unit.source):
            return [(index, None)]
    raise UsageError(
        f"the program was linked from {len(units)} sources, and none plainly defines {kernel_name}."
    )


def _shared_parts(first: Path, second: Path) -> int:
    """How many of their last parts are equal."""
    return sum(1 for _ in takewhile(bool, map(eq, reversed(first.parts), reversed(second.parts))))


def with_text(
    unit: RecordedUnit, file: str | None, content: bytes, keeps: Callable[[str], bool] = bool
) -> RecordedUnit:
    """The unit with one text replaced. An `#include` that it had before still means the recorded file.

    One for none of whose files `keeps` is true is left to the compiler, as a new one is.
    """
    old_lines = LINE_END.split((unit.source if file is None else unit.files[file]).removeprefix(BOM_UTF8))
    recorded: dict[bytes, dict[bytes, str]] = {}
    for (parent, line), names in unit.includes.items():
        if parent == file and 0 < line <= len(old_lines) and any(map(keeps, names.values())):
            recorded.setdefault(_directive(old_lines[line - 1]), {}).update(names)
    includes = {place: names for place, names in unit.includes.items() if place[0] != file}
    for number, text in enumerate(LINE_END.split(content.removeprefix(BOM_UTF8)), 1):
        if names := recorded.get(_directive(text), {}):
            includes[file, number] = names
    unit = replace(unit, includes=includes)
    return (
        replace(unit, source=content) if file is None else replace(unit, files={**unit.files, file: content})
    )


def _directive(line: bytes) -> bytes:
    """A line, less what an edit may change without changing which file it includes."""
    found = _PLAIN_INCLUDE.match(line)
    return found[1] if found else line.strip()
