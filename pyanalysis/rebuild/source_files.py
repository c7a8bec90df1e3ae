"""A program's texts as files for the user to edit."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pyanalysis.rebuild.reformat import reformatted
from pyanalysis.rebuild.splices import Text
from pyanalysis.trace.sources import RecordedUnit


def editable(units: Sequence[RecordedUnit]) -> list[RecordedUnit]:
    return [reformatted(unit) or unit for unit in units]


def file_names(units: Sequence[RecordedUnit]) -> dict[Text, Path]:
    """An include keeps the last part of its name. One that several units have is one file."""
    names: dict[Text, Path] = {
        (index, None): Path("source.cl" if len(units) == 1 else f"source-{index + 1}.cl")
        for index in range(len(units))
    }
    paths: dict[tuple[str, bytes], Path] = {}
    taken = Counter[str]()
    for index, unit in enumerate(units):
        for file, content in sorted(unit.files.items()):
            if (file, content) not in paths:
                name = Path(file).name.replace("\0", "").strip(".")[-60:] or "header"
                taken[name] += 1
                paths[file, content] = Path(
                    "includes" if taken[name] == 1 else f"includes-{taken[name]}", name
                )
            names[index, file] = paths[file, content]
    return names
