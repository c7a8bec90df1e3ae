"""Launches grouped by kernel and shape, and the device time of each group."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pyanalysis.trace.arrays import Ints, Lookup, groups
from pyanalysis.trace.commands import LAUNCH, Commands, State, read_commands
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.process import Process
from pyanalysis.trace.reader import Trace
from pyanalysis.trace.tables.log import SHAPES

Size = tuple[int, ...]


@dataclass(frozen=True)
class LaunchKey:
    """What makes launches alike: the kernel and the sizes. The offset and the arguments may differ."""

    kernel_id: str
    global_size: Size
    local_size: Size | None


@dataclass
class ShapeTimes:
    kernel: Kernel
    launches: int = 0
    timed_launches: int = 0
    device_ns: int = 0
    """Of the timed launches."""


class LaunchSorter:
    """Sorts one process's launches by `LaunchKey`."""

    def __init__(self, process: Process) -> None:
        self.kernels: dict[str, Kernel] = {}
        """The kernels of the launches sorted so far, by id."""
        self._process = process
        queues = process.queue_devices
        self._device_ids = [None, *sorted({device for device in queues.values() if device is not None})]
        indices = [self._device_ids.index(device) for device in queues.values()]
        self._device_of_queue = Lookup(list(queues), indices, missing=0)
        self._forms: list[tuple[int, Size, Size | None]] = [(0, (), None)]
        self._form_of_shape = self._read_shapes()
        self._launches_by_name: Counter[str] = Counter()

    def sort(self, commands: Commands) -> Iterator[tuple[LaunchKey, Ints]]:
        """The rows of a window's launches, by key. A rejected enqueue is no launch."""
        launches = np.flatnonzero((commands.kind == LAUNCH) & (commands.state != State.REJECTED))
        forms = self._form_of_shape(commands.shape[launches])
        devices = self._device_of_queue(commands.queue[launches])
        for code, rows in groups(forms * len(self._device_ids) + devices):
            form, device = divmod(code, len(self._device_ids))
            kernel_object, global_size, local_size = self._forms[form]
            kernel = self._process.kernel(kernel_object, self._device_ids[device])
            self.kernels.setdefault(kernel.id, kernel)
            yield LaunchKey(kernel.id, global_size, local_size), launches[rows]

    def launch_indices(self, commands: Commands, launches: Sequence[tuple[LaunchKey, Ints]]) -> Ints:
        """For each launch of a sorted window, the `--launch-skip` that selects it. Pass each window once."""
        by_name: dict[str, list[Ints]] = {}
        for key, rows in launches:
            by_name.setdefault(self.kernels[key.kernel_id].name, []).append(rows)
        indices = np.zeros(len(commands), np.int64)
        for name, parts in by_name.items():
            rows = np.concatenate(parts)
            in_order = rows[np.argsort(commands.enqueue_ns[rows], kind="stable")]
            indices[in_order] = self._launches_by_name[name] + np.arange(len(rows))
            self._launches_by_name[name] += len(rows)
        return indices

    def _read_shapes(self) -> Lookup:
        """Number the distinct forms. Programs make a kernel object, or change the offset, for each launch."""
        columns = [
            "id",
            "kernel",
            "dimensions",
            *(f"{side}_{a}" for side in ("global", "local") for a in "xyz"),
        ]
        numbers: dict[tuple[object, ...], int] = {}
        shape_ids, forms = [], []
        for batch in self._process.batches(SHAPES, columns):
            for shape_id, kernel_object, dimensions, *sizes in zip(*batch.to_pydict().values(), strict=True):
                kernel = self._process.kernel(kernel_object, None)
                identity = (kernel.name, kernel.build and kernel.build.id, dimensions, *sizes)
                if identity not in numbers:
                    numbers[identity] = len(self._forms)
                    global_size, local_size = tuple(sizes[:3][:dimensions]), tuple(sizes[3:][:dimensions])
                    self._forms.append(
                        (kernel_object, global_size, None if None in local_size else local_size)
                    )
                shape_ids.append(shape_id)
                forms.append(numbers[identity])
        return Lookup(shape_ids, forms, missing=0)


def launch_times(process: Process) -> dict[LaunchKey, ShapeTimes]:
    """Launch counts and device time for each kernel and shape. Invalid times are left out."""
    sorter = LaunchSorter(process)
    times: dict[LaunchKey, ShapeTimes] = {}
    for commands in read_commands(process):
        for key, rows in sorter.sort(commands):
            timed = rows[commands.state[rows] == State.TIMED]
            shape = times.setdefault(key, ShapeTimes(sorter.kernels[key.kernel_id]))
            shape.launches += len(rows)
            shape.timed_launches += len(timed)
            shape.device_ns += int((commands.end_ns[timed] - commands.start_ns[timed]).sum())
    return times


def kernel_times(trace: Trace) -> dict[str, int]:
    """Device time for each kernel id over all processes, the hottest first; 0 if no launch was timed."""
    totals: Counter[str] = Counter()
    for process in trace.processes:
        for key, shape in launch_times(process).items():
            # Under `--time-every` the timed launches stand for the others.
            totals[key.kernel_id] += shape.device_ns * shape.launches // max(shape.timed_launches, 1)
    return dict(totals.most_common())
