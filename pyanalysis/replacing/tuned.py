"""`replace.json`, in which a folder of patches says how to find and launch each kernel that was tuned."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pyanalysis.errors import ClprofError
from pyanalysis.opencl import build_options
from pyanalysis.rebuild.edits import with_text
from pyanalysis.replacing import keys
from pyanalysis.replacing.replacement import Launches, Replacement, read_source
from pyanalysis.trace.sources import RecordedUnit, Sources
from pyanalysis.trace.storage.replacements import Asked, Assumptions
from pyanalysis.typed_json import DAMAGE, typed

FILE = "replace.json"
_MAX_SIZE = 1 << 63


@dataclass(frozen=True)
class _Include:
    parent: str | None
    line: int
    files: dict[str, str]


@dataclass(frozen=True)
class StoredUnit:
    """A `RecordedUnit` that JSON can hold."""

    source: str
    options: str
    files: dict[str, str]
    includes: tuple[_Include, ...]

    @classmethod
    def of(cls, unit: RecordedUnit) -> "StoredUnit":
        return cls(
            _text(unit.source),
            _text(unit.options),
            {name: _text(content) for name, content in unit.files.items()},
            tuple(
                _Include(*place, {_text(spelling): name for spelling, name in names.items()})
                for place, names in unit.includes.items()
            ),
        )

    def recorded(self) -> RecordedUnit:
        if not all(name in self.files for one in self.includes for name in one.files.values()):
            raise ValueError
        return RecordedUnit(
            _raw(self.source),
            _raw(self.options),
            {name: _raw(content) for name, content in self.files.items()},
            {
                (one.parent, one.line): {_raw(spelling): name for spelling, name in one.files.items()}
                for one in self.includes
            },
        )


@dataclass(frozen=True)
class TunedText:
    unit: int
    file: str | None
    path: str
    """The path of its new content, inside the folder."""


@dataclass(frozen=True)
class Entry:
    kernel: str
    units: tuple[StoredUnit, ...]
    """Its program as it was recorded. Empty if that came without source."""
    link_options: str | None
    binaries: tuple[str, ...]
    texts: tuple[TunedText, ...]
    options: str | None
    """To add."""
    launches: Launches
    assumptions: Assumptions


@dataclass(frozen=True)
class _Document:
    kernels: tuple[Entry, ...]
    format_version: int = 1


def encode(entries: Sequence[Entry]) -> bytes:
    return json.dumps(asdict(_Document(tuple(entries)))).encode() + b"\n"


def read(folder: Path) -> Iterator[Replacement]:
    path = folder / FILE
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] != 1:
            raise ValueError
        for entry in typed(_Document, document).kernels:
            yield _replacement(entry, folder)
    except (*DAMAGE, LookupError):
        raise ClprofError(
            f"{path} is damaged, or from a later clprof. `clprof tune -o {folder}` writes it again."
        ) from None


def _replacement(entry: Entry, folder: Path) -> Replacement:
    _check(entry.launches)
    link_options = None if entry.link_options is None else _raw(entry.link_options)
    original = Sources(tuple(one.recorded() for one in entry.units), link_options, b"")
    units = list(original.units)
    for text in entry.texts:
        units[text.unit] = with_text(units[text.unit], text.file, read_source(folder / text.path))
    if added := entry.options:
        units = [
            replace(one, options=os.fsencode(build_options.overridden(os.fsdecode(one.options), added)))
            for one in units
        ]
    # A change to the source alone goes wherever its patch would. The others were tried on one build.
    fits_any_build = entry.texts and not (added or entry.launches.resizes) and link_options is None
    paths = tuple(dict.fromkeys(str(folder / one.path) for one in entry.texts))
    return Replacement(
        Asked(str(folder), paths, entry.kernel, entry.kernel, added, entry.assumptions),
        replace(original, units=tuple(units)) if entry.texts or added else None,
        (*([keys.of_build(original)] if units else []), *map(keys.of_binary, entry.binaries)),
        keys.of_content(original) if fits_any_build else None,
        entry.launches,
    )


def _check(launches: Launches) -> None:
    for one in launches.resizes:
        given = (one.global_size, one.local_size, one.new_global_size, one.new_local_size)
        sizes = [size for size in given if size is not None]
        numbers = [*(n for size in sizes for n in size), *one.new_local_bytes.values()]
        numbers += map(int, one.new_local_bytes)
        axes = {len(size) for size in sizes}
        if axes not in ({1}, {2}, {3}) or not all(0 <= n < _MAX_SIZE for n in numbers):
            raise ValueError


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def _raw(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
