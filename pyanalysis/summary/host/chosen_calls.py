"""The calls that the rules about hosts look at one by one, picked out by native/chosen_calls.c."""

import re
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache

import numpy as np

from pyanalysis.fastpath.call_batches import WAITING, CallBatches
from pyanalysis.fastpath.library import bound, pointer
from pyanalysis.opencl.functions import Function, functions
from pyanalysis.trace.storage.arrays import WINDOW_ROWS, Ints, Lookup, Mask, Rows, groups

MAX_TRANSFERS = WINDOW_ROWS
"""Later ones are not examined, so that memory stays bounded."""
_MAX_SHORT_WAITS = 2 * MAX_TRANSFERS
_LONG_WAIT_NS = 1_000_000
"""A wait of this length is kept however many came before it."""
_COLUMNS = 8
_GATHERED_ROWS = 1 << 13
"""Most batches hold so few chosen calls that sorting each by itself would cost more than finding them."""


class Purpose(IntEnum):
    CREATE = auto()
    RELEASE = auto()
    FREE = auto()
    TRANSFER = auto()
    PROGRAM_QUERY = auto()
    PROGRAM_LOAD = auto()
    BUILD = auto()
    LAUNCH = auto()
    WAIT = auto()


_CHOICES = {
    Purpose.CREATE: (r"clCreate(Buffer|Image|Pipe)|clSVMAlloc|cl\w+MemAllocINTEL", "", "host_ptr", ""),
    Purpose.RELEASE: (r"clReleaseMemObject", "memobj", "", ""),
    Purpose.FREE: (r"clSVMFree|clMem(Blocking)?FreeINTEL", "", "svm_pointer ptr", ""),
    Purpose.TRANSFER: (
        r"clEnqueue(Read|Write|Map|Unmap|SVM(Map|Unmap|Memcpy)|Memcpy)",
        "buffer image memobj",
        "ptr mapped_ptr svm_ptr dst_ptr returned",
        "offset origin buffer_origin src_ptr",
    ),
    Purpose.PROGRAM_QUERY: (r"clGetProgramInfo", "program", "", "param_name"),
    Purpose.PROGRAM_LOAD: (r"clCreateProgramWith(Binary|IL)", "returned", "", ""),
    Purpose.BUILD: (r"cl(Build|Compile|Link)Program", "", "", ""),
    Purpose.LAUNCH: (r"clEnqueue(NDRangeKernel|Task)", "", "", ""),
    Purpose.WAIT: ("|".join(WAITING), "", "", ""),
}
"""How the functions' names begin, and the parameters that may give `subject`, `address` and `detail`."""


@dataclass(frozen=True)
class Calls:
    """Successful calls. Each field is an array with a value for each, which is 0 where it does not apply."""

    thread: Ints
    start_ns: Ints
    duration_ns: Ints
    subject: Ints
    """The id of the memory or program."""
    address: Ints
    """The pointer. Of a copy between two pointers, it is the destination."""
    detail: Ints
    """The place in the memory, the source of a copy between pointers, or what a query asks."""

    def __len__(self) -> int:
        return len(self.thread)

    def __getitem__(self, rows: Rows | Mask) -> "Calls":
        return Calls(*(values[rows] for values in vars(self).values()))

    def rows_of(self, threads: Ints, starts_ns: Ints) -> Ints:
        """The row of each call that is identified so, or -1."""
        keys, wanted = _key(self.thread, self.start_ns), _key(threads, starts_ns)
        if not len(keys):
            return np.full(len(wanted), -1)
        order = np.argsort(keys, kind="stable")
        rows = order.take(np.searchsorted(keys[order], wanted), mode="clip")
        return np.where(keys[rows] == wanted, rows, -1)


def _key(threads: Ints, starts_ns: Ints) -> Ints:
    key: Ints = starts_ns ^ (threads.astype(np.int64) << 40)
    return key


def at_rows(values: Ints, rows: Ints) -> Ints:
    """`values[rows]`, with 0 for a row of -1."""
    return np.append(values, 0)[rows]


class ChosenCalls:
    """One pass over a process's calls. `memory_ids` are those of the objects whose releases are wanted."""

    def __init__(self, calls: CallBatches, memory_ids: Ints) -> None:
        self.row_of = Lookup(memory_ids, np.arange(len(memory_ids)), missing=-1)
        self.last_release_ns = np.zeros(len(memory_ids), np.int64)
        """When each of those was last given to `clReleaseMemObject`."""
        self.release_cost_ns = np.zeros(len(memory_ids), np.int64)
        """What that call took."""
        self._parts: defaultdict[int, list[Ints]] = defaultdict(list)
        self._counts: defaultdict[int, int] = defaultdict(int)
        ffi, loops = bound("chosen_calls.h")
        choices = np.array([_choice(name) for name in calls.codes] or [_choice("")], np.int8)
        room, filled = np.empty((WINDOW_ROWS + _GATHERED_ROWS, _COLUMNS), np.int64), 0
        by_code, first_row = pointer(choices), ffi.cast("struct chosen_call *", pointer(room))
        for at in range(len(calls.batches)):
            filled += loops.clprof_choose_calls(calls.structs + at, by_code, first_row + filled)
            if filled >= _GATHERED_ROWS:
                self._sort(room[:filled])
                filled = 0
                if self._counts[Purpose.LAUNCH] >= WINDOW_ROWS:
                    # Only those of the first window of commands are wanted.
                    choices[choices[:, 0] == Purpose.LAUNCH, 0] = 0
        self._sort(room[:filled])

    def _sort(self, found: Ints) -> None:
        for purpose, rows in groups(found[:, 0]):
            if purpose == Purpose.TRANSFER:
                self._keep(Purpose.WAIT, found[(found[:, 0] == purpose) & (found[:, 1] != 0), 2:])
                if self._counts[purpose] >= MAX_TRANSFERS + WINDOW_ROWS:
                    continue
            self._keep(purpose, found[rows, 2:])

    def __getitem__(self, purpose: Purpose) -> Calls:
        """Blocking transfers are among the waits too."""
        return Calls(*np.concatenate([np.zeros((0, _COLUMNS - 2), np.int64), *self._parts[purpose]]).T)

    def _keep(self, purpose: int, rows: Ints) -> None:
        calls, before = Calls(*rows.T), self._counts[purpose]
        self._counts[purpose] += len(rows)
        if purpose == Purpose.RELEASE:
            places = self.row_of(calls.subject)
            known, places = calls[places >= 0], places[places >= 0]
            np.maximum.at(self.last_release_ns, places, known.start_ns)
            is_last = self.last_release_ns[places] == known.start_ns
            self.release_cost_ns[places[is_last]] = known.duration_ns[is_last]
        elif purpose == Purpose.WAIT and before > _MAX_SHORT_WAITS:
            self._parts[purpose].append(rows[calls.duration_ns >= _LONG_WAIT_NS])
        else:
            self._parts[purpose].append(rows.copy())


@cache
def _choice(name: str) -> tuple[int, ...]:
    """The members of a function's `struct choice`."""
    function = functions().get(name, Function(name))
    values = [one.name for one in (*function.parameters, *filter(None, [function.returned]))]
    for purpose, (pattern, *wanted) in _CHOICES.items():
        if re.match(pattern, name):
            places = ((values.index(one) for one in names.split() if one in values) for names in wanted)
            return purpose, *(next(found, -1) for found in places)
    return 0, -1, -1, -1
