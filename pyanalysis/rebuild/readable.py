"""A source as reports show it, and as every build that gives lines compiles it."""

from codecs import BOM_UTF8
from collections.abc import Sequence

from pyanalysis.profile.source_lines import unnamed_source
from pyanalysis.rebuild import true_lines
from pyanalysis.rebuild.passages import squeezed
from pyanalysis.rebuild.reformat import reformatted
from pyanalysis.rebuild.tokens import movable_tokens, moved
from pyanalysis.trace.sources import RecordedUnit

_OF_OPENCL = (b"kernel void", b"__kernel", b"__global", b"__local", b"__constant", b"get_global_id")
_OPENING_BYTES = 200
_NOT_ASCII = bytes(range(128, 256))


def readable(
    unit: RecordedUnit, files: Sequence[tuple[str, bytes]], number: int | None
) -> tuple[str, RecordedUnit]:
    """The unit's name and text. `files` may hold it, and `number` tells it from the others of its program."""
    files = [(name, content.removeprefix(BOM_UTF8).rstrip(b"\0")) for name, content in files]
    for form in (bytes.rstrip, _as_any_host_reads_it):
        wanted = form(unit.source.removeprefix(BOM_UTF8))
        for name, content in files:
            if form(content) == wanted:
                return name, unit
    tokens = movable_tokens(unit)
    source = squeezed(unit.source)
    likely = ((name, text) for name, text in files if _may_hold_source(text, source))
    places = true_lines.places_of(tokens, likely) if tokens else {}
    if len(places) < len(tokens) / 2 and (tidy := reformatted(unit)):
        return unnamed_source(number, is_reformatted=True), tidy
    name = unnamed_source(number)
    return name, moved(unit, tokens, true_lines.numbered(tokens, places, name)) if places else unit


def _as_any_host_reads_it(text: bytes) -> list[bytes]:
    """A host that reads a file as text may change its line ends and its encoding."""
    return text.translate(None, _NOT_ASCII).rstrip().splitlines()


def _may_hold_source(content: bytes, source: bytes) -> bool:
    """Taking all of a large project's files apart would take seconds. `source` has no white space."""
    is_likely = squeezed(content[:_OPENING_BYTES]) in source or any(word in content for word in _OF_OPENCL)
    return is_likely and b"\0" not in content
