"""The call log as numpy arrays, a window at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from pyanalysis.trace.arrays import WINDOW_ROWS, Ints, Labels, Rows, groups, ints, joined, windows
from pyanalysis.trace.streams import TableFolder
from pyanalysis.trace.tables.log import CALLS


class Calls:
    """Some of one process's calls. Each thread's are in the order in which they returned."""

    def __init__(self, batches: Sequence[pa.RecordBatch], functions: Labels) -> None:
        self.batches = batches
        self.function: Ints = np.concatenate([functions.codes(one.column("function")) for one in batches])
        """An index into `names`."""
        self.names = functions.words

    def __len__(self) -> int:
        return len(self.function)

    @cached_property
    def by_function(self) -> dict[str, Rows]:
        return {self.names[code]: rows for code, rows in groups(self.function)}

    @cached_property
    def thread(self) -> Ints:
        return joined(self.batches, "thread")

    @cached_property
    def start_ns(self) -> Ints:
        return joined(self.batches, "start_ns")

    @cached_property
    def duration_ns(self) -> Ints:
        return joined(self.batches, "duration_ns")

    @cached_property
    def result(self) -> Ints:
        return joined(self.batches, "result")


def read_calls(process: TableFolder, rows: int = WINDOW_ROWS) -> Iterator[Calls]:
    """Every call once, roughly in order of time, with at most `rows` of them in memory."""
    functions = Labels()
    batches = sorted(process.batches(CALLS), key=lambda batch: int(ints(batch.column("start_ns"))[0]))
    for window in windows(batches, rows):
        yield Calls(window, functions)
