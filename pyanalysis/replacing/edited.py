"""The user's own edits: the files that `clprof extract` wrote, or a file beside its `.orig`."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pyanalysis.errors import ClprofError
from pyanalysis.rebuild.edits import with_text
from pyanalysis.rebuild.source_files import editable, file_names
from pyanalysis.rebuild.splices import text_of
from pyanalysis.replacing import keys
from pyanalysis.replacing.replacement import Replacement, binaries_of, read_source
from pyanalysis.trace.checkpoints import checkpoints
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.sources import LINE_END, RecordedUnit, Sources, sources_of
from pyanalysis.trace.storage.replacements import Asked

ORIGINAL_SUFFIX = ".orig"


def of_extract(folder: Path) -> Iterator[Replacement]:
    trace = TraceReader(folder)
    checkpoint = next((one for process in trace.processes for one in checkpoints(process)), None)
    build = checkpoint.kernel.build if checkpoint else None
    if not (checkpoint and build and (original := sources_of(checkpoint.process, build))):
        return
    written = editable(original.units)
    units, changed = list(written), []
    for (index, file), name in file_names(written).items():
        path = folder / name
        if path.exists() and _differ(content := read_source(path), text_of(written, (index, file))):
            units[index] = with_text(units[index], file, content)
            changed.append(str(path))
    if changed:
        binaries = list(binaries_of(trace.processes, build))
        if problem := next(iter(trace.problems), None):
            raise ClprofError(f"{problem} Extract the launch again, and copy your edits there.")
        yield Replacement(
            Asked(str(folder), tuple(changed), recorded_kernel=checkpoint.kernel.name),
            replace(original, units=tuple(units)),
            (keys.of_build(original), *map(keys.of_binary, binaries)),
            keys.of_content(original) if original.link_options is None else None,
        )


def of_pairs(folder: Path) -> Iterator[Replacement]:
    for path in sorted(folder.glob(f"?*{ORIGINAL_SUFFIX}")):
        if not (edited := path.with_suffix("")).exists():
            raise ClprofError(f"{path} has no edited file beside it. Name that {edited.name}.")
        original, content = path.read_bytes().rstrip(b"\0"), read_source(edited)
        if _differ(content, original):
            sources = Sources((RecordedUnit(content, b"", {}, {}),), None, b"")
            yield Replacement(Asked(str(folder), (str(edited),)), sources, (), keys.of_text(original))


def _differ(edited: bytes, original: bytes) -> bool:
    """An editor that only saved a file may have changed its line ends."""
    return LINE_END.split(edited.rstrip()) != LINE_END.split(original.removeprefix(BOM_UTF8).rstrip())
