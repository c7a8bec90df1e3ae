"""Several changes as one variant."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, product

from pyanalysis.device.request import ORIGINAL, Variant
from pyanalysis.rebuild.edits import Edit
from pyanalysis.rebuild.splices import Splice
from pyanalysis.transform.change import Change
from pyanalysis.transform.geometry import Geometry


@dataclass(frozen=True)
class Choice:
    changes: tuple[Change, ...] = ()
    """In the order in which they were taken, one at most of each slot."""

    def __bool__(self) -> bool:
        return bool(self.changes)

    def plus(self, *more: Change) -> "Choice":
        """Each takes the place of any change of its slot, and of any that rewrites the same text."""
        changes = list(self.changes)
        for new in more:
            changes = [
                new if old.slot == new.slot else old
                for old in changes
                if old.slot == new.slot or not _clash(old, new)
            ]
            changes += [new] * (new not in changes)
        return Choice(tuple(changes))

    def minus(self, unwanted: Iterable[Change]) -> "Choice":
        slots = {one.slot for one in unwanted}
        return Choice(tuple(one for one in self.changes if one.slot not in slots))

    def in_slot(self, slot: str) -> Change | None:
        return next((one for one in self.changes if one.slot == slot), None)

    @property
    def splices(self) -> tuple[Splice, ...]:
        """An inexact change's splice inside text that another replaces is left out."""
        every = [one for change in self.changes for one in change.splices]
        inner = {min(pair, key=_length) for pair in combinations(every, 2) if pair[0].overlaps(pair[1])}
        return tuple(sorted((one for one in every if one not in inner), key=repr))

    @property
    def options(self) -> str:
        return " ".join(sorted(one.options for one in self.changes if one.options))

    def resized(self, geometry: Geometry) -> Geometry:
        for one in sorted((one.resizing for one in self.changes if one.resizing), key=lambda one: one.order):
            geometry = one.applied(geometry)
        return geometry

    def variant(self, old: Geometry) -> Variant:
        """Equal for choices that do the same to a launch."""
        new, edit = self.resized(old), Edit(options=self.options or None, splices=self.splices)
        if new == old and edit == Edit():
            return ORIGINAL
        return Variant(edit, new.local_size, new.global_size, new.local_bytes)


def _length(splice: Splice) -> int:
    return splice.end - splice.start


def _clash(first: Change, second: Change) -> bool:
    for one, other in product(first.splices, second.splices):
        inner = first if _length(one) < _length(other) else second
        if one.overlaps(other) and (inner.is_exact or _length(one) == _length(other)):
            return True
    return False
