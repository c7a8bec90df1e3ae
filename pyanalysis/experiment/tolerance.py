"""Compare what a pass left with what the application got, allowing for rounding where asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

import numpy as np

from pyanalysis.device.launch import Launch, launch_for
from pyanalysis.device.memory import Bytes
from pyanalysis.device.request import ORIGINAL, Request
from pyanalysis.device.runner import argument_at
from pyanalysis.experiment.check import Check, Error, Tolerance
from pyanalysis.experiment.floats import Layout, image_layout, pointer_layouts
from pyanalysis.text import count

_FLOATS = {2: np.float16, 4: np.float32, 8: np.float64}
_WORTH_A_TOLERANCE = 0.01


@dataclass
class _Differences:
    """The differences in one argument's memory."""

    other_bytes: int = 0
    """The bytes that differ and are no part of a floating-point number."""
    values: int = 0
    """Numbers beyond the tolerance."""
    first_byte: int | None = None
    error: Error = field(default_factory=Error)
    """Among all numbers that differ."""

    def note_first(self, places: np.typing.NDArray[np.intp], offset: int) -> None:
        if places.size and (self.first_byte is None or offset + places[0] < self.first_byte):
            self.first_byte = offset + int(places[0])


def check_latest(launch: Launch, tolerance: Tolerance) -> Check:
    """Check the launch's latest pass. Nothing else may have run since."""
    latest = launch.outcomes[-1]
    if latest.matches:
        return Check("identical")
    return _compare(replace(launch.request, variant=ORIGINAL), latest.state, tolerance)


@lru_cache(maxsize=1)
def _layouts(request: Request) -> Mapping[int, Layout]:
    """They come from the recorded source, so that an edit cannot turn integers into floats."""
    original = launch_for(request)
    return pointer_layouts(original.queue, original.rebuilt.units, original.checkpoint.kernel.name)


@cache
def _compare(original: Request, _state: tuple[str | None, ...], tolerance: Tolerance) -> Check:
    """`_state` names what the memory holds now, so equal outputs are compared only once."""
    runner, layouts = launch_for(original).runner, _layouts(original)
    error = Error()
    for index, memory in runner.memories.items():
        if index in tolerance.unchecked:
            continue
        users = [argument for argument in runner.checkpoint.arguments if argument.memory == index]
        found = {user.index: _Differences() for user in users}
        for piece, content in memory.contents(memory.wrong_pieces()):
            expected = np.fromfile(runner.blobs.path(piece.after), np.uint8)
            unexplained = content != expected
            for user in users:
                if layout := image_layout(user.image) if user.image else layouts.get(user.index):
                    _compare_floats(
                        found[user.index],
                        content,
                        expected,
                        unexplained,
                        piece.offset - user.offset,
                        layout,
                        tolerance,
                    )
            if (places := np.flatnonzero(unexplained)).size:
                user = argument_at(users, piece.offset + int(places[0]))
                found[user.index].other_bytes += places.size
                found[user.index].note_first(places, piece.offset - user.offset)
        for argument, differences in found.items():
            if differences.values or differences.other_bytes:
                return Check("wrong", _complaint(argument, differences), differences.error)
            error = error.joined(differences.error)
    return Check("within-tolerance", f"the largest relative error is {error.relative:.2g}", error)


def _compare_floats(
    differences: _Differences,
    content: Bytes,
    expected: Bytes,
    unexplained: np.typing.NDArray[np.bool_],
    offset: int,
    layout: Layout,
    tolerance: Tolerance,
) -> None:
    """Clears `unexplained` where the layout has numbers. `offset` is the piece's in the argument."""
    for width in {width for _, width in layout.floats}:
        whole = content.size // width * width
        differing = unexplained[:whole].reshape(-1, width)
        places = np.flatnonzero(differing.any(axis=1))
        places = places[layout.starts(width)[(places * width + offset) % layout.size_bytes]]
        differing[places] = False
        with np.errstate(all="ignore"):
            got, wanted = (
                side[:whole].view(_FLOATS[width])[places].astype(float) for side in (content, expected)
            )
            close = np.isclose(got, wanted, tolerance.relative, tolerance.absolute, equal_nan=True)
            gaps = np.abs(got - wanted)
            parts = gaps / np.abs(wanted), gaps, np.abs(wanted)
        parts_or_worst = (np.where(np.isnan(one), np.where(close, 0.0, np.inf), one) for one in parts)
        error = Error(*(float(one.max(initial=0.0)) for one in parts_or_worst))
        # With no tolerance, "exactly" means the same bits.
        beyond = places[~close] if tolerance.relative or tolerance.absolute else places
        differences.values += beyond.size
        differences.error = differences.error.joined(error)
        differences.note_first(beyond * width, offset)


def _complaint(argument: int, differences: _Differences) -> str:
    first = f"the first at byte {differences.first_byte or 0:,}"
    if differences.other_bytes:
        return f"argument {argument} differs in {count(differences.other_bytes, 'byte')}, {first}"
    values = f"argument {argument} differs in {count(differences.values, 'value')}, {first}"
    if differences.error.relative >= _WORTH_A_TOLERANCE:
        return values
    return f"{values}; the largest relative error is {differences.error.relative:.2g}, which --rtol can allow"
