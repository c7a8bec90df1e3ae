"""Write the layer's plan into a trace. layer/change/plan.h describes its structures."""

import struct
from collections.abc import Sequence
from pathlib import Path

from xxhash import xxh64_hexdigest, xxh64_intdigest

from pyanalysis import atomic
from pyanalysis.rebuild.includes import laid_out
from pyanalysis.replacing import keys
from pyanalysis.replacing.replacement import LaunchChange, Replacement
from pyanalysis.trace.launches import Size
from pyanalysis.trace.sources import RecordedUnit, Sources
from pyanalysis.trace.storage import folder, replacements

_WORD_BYTES, _HEADER_WORDS, _RULE_WORDS = 8, 3, 9


def write(wanted: Sequence[Replacement], trace: Path) -> None:
    """The ranks of a job all write the same files, each of which appears whole."""
    root = folder.make_private(trace.absolute() / folder.REPLACE)
    numbered = list(enumerate(wanted, 1))
    # The first rule that fits holds, so those for one build come before those for any.
    matches = [(key, number, one, False) for number, one in numbered for key in one.keys]
    matches += [(one.any_build, number, one, True) for number, one in numbered if one.any_build is not None]
    heap = _Heap(root, (_HEADER_WORDS + _RULE_WORDS * len(matches)) * _WORD_BYTES)
    rules = [_rule(heap, *match) for match in matches]
    body = b"".join([_words(heap.text(keys.PER_RUN_SUFFIX), len(rules)), *rules, heap.content])
    replacements.write(trace, [one.asked for one in wanted])
    atomic.write_file(root / "plan", _words(xxh64_intdigest(body)) + body)


class _Heap:
    """What the rules point at. Equal things are kept once, so kernels that share a recipe share a build."""

    def __init__(self, root: Path, start: int) -> None:
        self._root, self._start = root, start
        self._offsets: dict[bytes, int] = {}
        self.content = bytearray()

    def add(self, data: bytes) -> int:
        if data and data not in self._offsets:
            self._offsets[data] = self._start + len(self.content)
            self.content += data + bytes(-len(data) % _WORD_BYTES)
        return self._offsets.get(data, 0)

    def text(self, text: bytes | None) -> int:
        return 0 if text is None else self.add(text + b"\0")

    def recipe(self, sources: Sources, keeps_options: bool) -> int:
        units = [
            _words(self.text(self._source(one)), self.text(None if keeps_options else one.options))
            for one in sources.units
        ]
        return self.add(b"".join([_words(self.text(sources.link_options), len(units)), *units]))

    def _source(self, unit: RecordedUnit) -> bytes:
        """It names its includes by their paths in the trace."""
        name = xxh64_hexdigest(repr((sorted(unit.files.items()), unit.source)).encode())
        source, files = laid_out(unit, self._root / name)
        for path, content in files.items():
            for parent in reversed(path.relative_to(self._root).parents):
                folder.make_private(self._root / parent)
            atomic.write_file(path, content)
        return source


def _rule(heap: _Heap, key: int, number: int, replacement: Replacement, keeps_options: bool) -> bytes:
    kernel, sources, launches = replacement.asked.kernel, replacement.sources, replacement.launches
    return _words(
        key,
        heap.text(kernel.encode() if kernel else None),
        number,
        heap.recipe(sources, keeps_options) if sources else 0,
        len(launches.resizes),
        heap.add(b"".join(_resize(heap, one) for one in launches.resizes)),
        launches.needs_known_shape,
        launches.needs_zero_offset,
        0,
    )


def _resize(heap: _Heap, resize: LaunchChange) -> bytes:
    old, new = (resize.global_size, resize.local_size), (resize.new_global_size, resize.new_local_size)
    is_changed = old != new or resize.new_local_bytes
    arguments = [_words(int(index), size) for index, size in resize.new_local_bytes.items()]
    sizes = map(_size, (*old, *(new if is_changed else (None, None))))
    return b"".join([*sizes, _words(len(arguments), heap.add(b"".join(arguments)))])


def _size(size: Size | None) -> bytes:
    return _words(*(*(size or ()), 0, 0, 0)[:3])


def _words(*numbers: int) -> bytes:
    return struct.pack(f"={len(numbers)}Q", *numbers)
