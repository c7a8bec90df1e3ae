"""Compare what a pass left with what the application got, allowing for rounding where asked."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyanalysis.device.memory import Bytes
from pyanalysis.device.runner import Launch, argument_at
from pyanalysis.experiment.floats import Layout, image_layout
from pyanalysis.rebuild.edits import Check, Tolerance
from pyanalysis.text import count

_FLOATS = {2: np.float16, 4: np.float32, 8: np.float64}
_WORTH_A_TOLERANCE = 0.01


@dataclass
class _Tally:
    """The differences in one argument's memory."""

    other_bytes: int = 0
    """Those that differ and are no part of a floating-point number."""
    values: int = 0
    """Numbers beyond the tolerance."""
    first_byte: int | None = None
    largest_error: float = 0.0
    """Relative, among all numbers that differ."""

    def note_first(self, places: np.typing.NDArray[np.intp], offset: int) -> None:
        if places.size and (self.first_byte is None or offset + places[0] < self.first_byte):
            self.first_byte = offset + int(places[0])


def compare(launch: Launch, layouts: Mapping[int, Layout], tolerance: Tolerance) -> Check:
    """Judge the latest pass, which did not match exactly."""
    largest_error = 0.0
    for index, memory in launch.memories.items():
        users = [argument for argument in launch.checkpoint.arguments if argument.memory == index]
        tallies = {user.index: _Tally() for user in users}
        for piece, content in memory.contents(memory.wrong_pieces()):
            expected = np.fromfile(launch.blobs.path(piece.after), np.uint8)
            unexplained = content != expected
            for user in users:
                if layout := image_layout(user.image) if user.image else layouts.get(user.index):
                    _judge_floats(
                        tallies[user.index],
                        content,
                        expected,
                        unexplained,
                        piece.offset - user.offset,
                        layout,
                        tolerance,
                    )
            if (places := np.flatnonzero(unexplained)).size:
                user = argument_at(users, piece.offset + int(places[0]))
                tallies[user.index].other_bytes += places.size
                tallies[user.index].note_first(places, piece.offset - user.offset)
        for argument, tally in tallies.items():
            if tally.values or tally.other_bytes:
                return Check("wrong", _complaint(argument, tally))
            largest_error = max(largest_error, tally.largest_error)
    return Check("within-tolerance", f"the largest relative error is {largest_error:.2g}")


def _judge_floats(
    tally: _Tally,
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
            errors = np.abs(got - wanted) / np.abs(wanted)
        errors = np.where(np.isnan(errors), np.where(close, 0.0, np.inf), errors)
        # With no tolerance, "exactly" means the same bits.
        beyond = places if tolerance == Tolerance() else places[~close]
        tally.values += beyond.size
        tally.largest_error = max(tally.largest_error, float(errors.max(initial=0.0)))
        tally.note_first(beyond * width, offset)


def _complaint(argument: int, tally: _Tally) -> str:
    first = f"the first at byte {tally.first_byte or 0:,}"
    if tally.other_bytes:
        return f"argument {argument} differs in {count(tally.other_bytes, 'byte')}, {first}"
    values = f"argument {argument} differs in {count(tally.values, 'value')}, {first}"
    if tally.largest_error >= _WORTH_A_TOLERANCE:
        return values
    return f"{values}; the largest relative error is {tally.largest_error:.2g}, which --rtol can allow"
