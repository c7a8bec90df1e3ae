"""One process's calls added up by the stack that made them, as `--stacks` recorded it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from pyanalysis.opencl.failures import is_failure
from pyanalysis.summary.accumulators import Summable, add_to
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import CALL_STACKS, CALLS, MODULES, STACKS
from pyanalysis.trace.storage.arrays import Ints, Labels, Lookup, groups, ints, joined, windows

DEPTH = 8
_NOT_THE_APPLICATION = ("libOpenCL", "libclprof")
_C_RUNTIME = ("libc.so", "libpthread.so", "ld-linux")
"""It starts `main`, threads and exit handlers. What lies beyond says nothing of the call."""


@dataclass(frozen=True)
class Frame:
    """What is not known is None."""

    module: str | None
    offset: int
    """The return address in the module's file, as `addr2line` takes it."""
    function: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = f"{PurePosixPath(self.module).name}+{self.offset:#x}" if self.module else f"{self.offset:#x}"
        if self.file and self.line:
            place = f"{PurePosixPath(self.file).name}:{self.line}"
        return f"{place} in {self.function}" if self.function else place


class Module(NamedTuple):
    path: bytes
    build_id: str | None
    loaded_unix_ns: int | None
    """Without a build id, a file that changed after this is not the one that ran."""


class ReturnAddress(NamedTuple):
    """A return address, as its module's file has it. In no module, such as generated code, it is absolute."""

    module: Module | None
    offset: int


Stack = tuple[ReturnAddress, ...]
"""From the application's innermost frame outwards."""


@dataclass(frozen=True)
class StackStats(Summable):
    count: int
    errors: int
    failed: int
    total_ns: int


class Stacks:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._batches = list(process.batches(CALL_STACKS))
        starts = [ints(batch.column("start_ns")) for batch in self._batches]
        self._earliest = np.array([each.min() for each in starts], np.int64)
        self._latest = np.array([each.max() for each in starts], np.int64)
        modules = sorted(process.rows(MODULES), key=lambda row: row["time_ns"])
        self._stacks = {row["id"]: self._stack(row, modules) for row in process.rows(STACKS)}

    def by_stack(self) -> dict[tuple[str, Stack], StackStats]:
        """By function and stack."""
        by_stack: dict[tuple[str, Stack], StackStats] = {}
        functions, columns = Labels(), ["function", "thread", "start_ns", "duration_ns", "result"]
        for window in windows(self._process.batches(CALLS, columns) if self._stacks else ()):
            function = functions.codes(window, "function")
            stack = self._ids(joined(window, "thread"), joined(window, "start_ns"))
            durations, results = joined(window, "duration_ns"), joined(window, "result")
            names = functions.words
            for key, rows in groups(stack * len(names) + function):
                stack_id, code = divmod(key, len(names))
                if frames := self._stacks.get(stack_id):
                    own, errors = durations[rows], results[rows][results[rows] != 0].tolist()
                    failed = sum(is_failure(names[code], error) for error in errors)
                    stats = StackStats(len(own), len(errors), failed, int(own.sum()))
                    add_to(by_stack, (names[code], frames), stats)
        return by_stack

    def of_call(self, thread: int, start_ns: int) -> Stack | None:
        return self._stacks.get(int(self._ids(np.array([thread]), np.array([start_ns]))[0]))

    def _ids(self, threads: Ints, starts: Ints) -> Ints:
        ids = np.zeros(len(starts), np.int64)
        near = np.flatnonzero((self._earliest <= starts.max()) & (self._latest >= starts.min()))
        by_thread = dict(groups(threads))
        for window in windows(self._batches[index] for index in near):
            moments, stacks = joined(window, "start_ns"), joined(window, "stack")
            for thread, theirs in groups(joined(window, "thread")):
                if (ours := by_thread.get(thread)) is not None:
                    found = Lookup(moments[theirs], stacks[theirs], 0)(starts[ours])
                    ids[ours] = np.maximum(ids[ours], found)
        return ids

    def _stack(self, row: dict[str, Any], modules: Sequence[dict[str, Any]]) -> Stack:
        frames: list[ReturnAddress] = []
        for address in np.frombuffer(row["addresses"], "<u8", len(row["addresses"]) // 8).tolist():
            frame = self._address(address, row["time_ns"], modules)
            name = PurePosixPath(frame.module.path.decode(errors="replace")).name if frame.module else ""
            if frames and name.startswith(_C_RUNTIME):
                break
            if frames or not name.startswith(_NOT_THE_APPLICATION):
                frames.append(frame)
            if len(frames) == DEPTH:
                break
        return tuple(frames)

    def _address(self, address: int, time_ns: int, modules: Sequence[dict[str, Any]]) -> ReturnAddress:
        for row in reversed(modules):
            if row["start"] <= address < row["end"] and row["time_ns"] <= time_ns:
                loaded_ns = self._process.start_unix_ns + row["time_ns"] - self._process.start_ns
                module = Module(row["path"], row["build_id"], None if row["build_id"] else loaded_ns)
                return ReturnAddress(module, address - row["bias"])
        return ReturnAddress(None, address)
