"""The hashes by which the layer knows a program. `hash_content` in layer/track/programs.c gives the same."""

import struct

from xxhash import xxh64_intdigest

from pyanalysis.trace.sources import RecordedUnit, Sources

PER_RUN_SUFFIX = b"\n\n__constant int pyopencl_defeat_cache_"
"""pyopencl ends a source with this and a random name."""


def of_text(source: bytes) -> int:
    """A program of that source, whatever it includes and however it is built."""
    return xxh64_intdigest(without_suffix(source))


def of_binary(blob: str) -> int:
    return int(blob.partition("-")[0], 16)


def of_content(sources: Sources) -> int:
    """A program of those texts. Only the parts of a linked one count with their options."""
    if sources.link_options is None:
        return _of_unit(sources.units[0])
    return sum(_with_options(_of_unit(unit), unit.options) for unit in sources.units) % 2**64


def of_build(sources: Sources) -> int:
    """A program of those texts and options."""
    options = sources.units[0].options if sources.link_options is None else sources.link_options
    return _with_options(of_content(sources), options)


def without_suffix(source: bytes) -> bytes:
    return source.partition(PER_RUN_SUFFIX)[0]


def _of_unit(unit: RecordedUnit) -> int:
    return (of_text(unit.source) + sum(map(xxh64_intdigest, unit.files.values()))) % 2**64


def _with_options(content: int, options: bytes) -> int:
    return xxh64_intdigest(struct.pack("=QQ", content, xxh64_intdigest(options.strip())))
