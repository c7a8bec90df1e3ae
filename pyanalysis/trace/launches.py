"""Launches grouped by kernel and shape."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyanalysis.grouping import grouped
from pyanalysis.trace.commands import LAUNCH, CommandWindow, State
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import SHAPES
from pyanalysis.trace.storage.arrays import Ints, Lookup, groups, joined, pick, windows

Size = tuple[int, ...]

_SIZES = tuple(f"{side}_{axis}" for side in ("global", "local") for axis in "xyz")
_WORD = 1 << 64


@dataclass(frozen=True)
class LaunchKey:
    """What makes launches alike: the kernel and the sizes. The offset and the arguments may differ."""

    kernel_id: str
    global_size: Size
    local_size: Size | None


class LaunchSorter:
    """Sorts one process's launches by `LaunchKey`."""

    def __init__(self, process: Process) -> None:
        self.kernels: dict[str, Kernel] = {}
        """The kernels of the launches sorted so far, by id."""
        self._process = process
        self._forms: list[tuple[int, Size, Size | None]] = [(0, (), None)]
        self._form_of_shape = self._read_shapes()
        self._launches_by_name: Counter[str] = Counter()

    def sort(self, commands: CommandWindow) -> tuple[list[tuple[LaunchKey, Ints]], Ints]:
        """A window's launch rows by key, and each row's index for `--launch-skip`. Pass each window once."""
        # A rejected enqueue is no launch.
        launched = (commands.kind == LAUNCH) & ~commands.is_in(State.REJECTED)
        by_key = []
        for device, own in self._process.by_device(commands.queue, launched):
            for form, rows in groups(self._form_of_shape(pick(commands.shape, own))):
                kernel_object, global_size, local_size = self._forms[form]
                kernel = self._process.kernel(kernel_object, device or None)
                self.kernels.setdefault(kernel.id, kernel)
                by_key.append((LaunchKey(kernel.id, global_size, local_size), own[rows]))
        return by_key, self._launch_indices(commands, by_key)

    def _launch_indices(self, commands: CommandWindow, launches: Sequence[tuple[LaunchKey, Ints]]) -> Ints:
        by_name = grouped((self.kernels[key.kernel_id].name, rows) for key, rows in launches)
        indices = np.zeros(len(commands), np.int64)
        for name, parts in by_name.items():
            rows = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts), kind="stable")
            moments, before = pick(commands.enqueue_ns, rows), self._launches_by_name[name]
            if (moments[1:] < moments[:-1]).any():
                rows = rows.take(np.argsort(moments, kind="stable"))
            indices[rows] = np.arange(before, before + len(rows))
            self._launches_by_name[name] += len(rows)
        return indices

    def _read_shapes(self) -> Lookup:
        """Number the distinct forms. Programs make a kernel object, or change the offset, for each launch."""
        numbers: dict[tuple[int, ...], int] = {}
        shape_ids: list[Ints] = [np.zeros(0, np.uint32)]
        forms: list[Ints] = [np.zeros(0, np.int32)]
        for window in windows(self._process.batches(SHAPES, ["id", "kernel", "dimensions", *_SIZES])):
            objects, places = np.unique(joined(window, "kernel"), return_inverse=True)
            alike = np.array([self._process.first_alike(one) for one in objects.tolist()])
            extents = (joined(window, name, -1) for name in _SIZES)
            distinct, rows = _distinct_rows([alike[places], joined(window, "dimensions"), *extents])
            found = [numbers.setdefault(form, len(numbers) + 1) for form in distinct]
            shape_ids.append(joined(window, "id"))
            forms.append(np.array(found, np.int32)[rows])
        for kernel_object, dimensions, *sizes in numbers:
            global_size = tuple(size % _WORD for size in sizes[:3][:dimensions])
            local_size = tuple(size % _WORD for size in sizes[3:][:dimensions])
            self._forms.append((kernel_object, global_size, None if _WORD - 1 in local_size else local_size))
        return Lookup(np.concatenate(shape_ids), np.concatenate(forms), missing=0)


def _distinct_rows(columns: Sequence[Ints]) -> tuple[list[tuple[int, ...]], Ints]:
    """The distinct rows of a table, and each row's place among them."""
    varied = [column for column in columns if (column != column[0]).any()] or [columns[0]]
    order = np.lexsort(varied)
    is_new = np.arange(len(order)) == 0
    for column in varied:
        ordered = column.take(order)
        is_new[1:] |= ordered[1:] != ordered[:-1]
    places = np.empty(len(order), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return list(zip(*(column[order[is_new]].tolist() for column in columns), strict=True)), places
