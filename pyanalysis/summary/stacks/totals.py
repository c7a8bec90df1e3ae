"""One process's calls added up by the stack that made them, as `--stacks` recorded it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from pyanalysis.grouping import grouped
from pyanalysis.opencl.failures import is_failure
from pyanalysis.summary.accumulators import Summable, add_to
from pyanalysis.summary.stacks.python import PythonFrame, from_the_script, is_library
from pyanalysis.text import decode
from pyanalysis.trace.command_kinds import LAUNCH_FUNCTIONS
from pyanalysis.trace.commands import CommandWindow
from pyanalysis.trace.launches import LaunchKey
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import CALL_STACKS, CALLS, MODULES, PYTHON_FRAMES, STACKS
from pyanalysis.trace.storage.arrays import Ints, Labels, Lookup, groups, ints, joined, windows

DEPTH = 8
_NOT_THE_APPLICATION = ("libOpenCL", "libclprof")
_C_RUNTIME = ("libc.so", "libpthread.so", "ld-linux")
"""It starts `main`, threads and exit handlers. What lies beyond says nothing of the call."""
INTERPRETER = re.compile(rb"/(lib)?python\d[\d.]*[dmt]*(\.so[\d.]*)?$")


@dataclass(frozen=True)
class Frame:
    """What is not known is None."""

    module: str | None
    offset: int
    """The return address in the module's file, as `addr2line` takes it; 0 in Python code."""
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


Stack = tuple[ReturnAddress | PythonFrame, ...]
"""From the application's innermost frame outwards."""


@dataclass(frozen=True)
class StackStats(Summable):
    count: int
    errors: int
    failed: int
    total_ns: int
    launches: Counter[str] = field(default_factory=Counter)
    """By kernel id."""


class Stacks:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._batches = list(process.batches(CALL_STACKS))
        starts = [ints(batch.column("start_ns")) for batch in self._batches]
        self._earliest = np.array([each.min() for each in starts], np.int64)
        self._latest = np.array([each.max() for each in starts], np.int64)
        modules = sorted(process.rows(MODULES), key=lambda row: row["time_ns"])
        in_python = grouped(
            (row["stack"], PythonFrame(decode(row["file"]), decode(row["function"]), row["line"]))
            for row in sorted(process.rows(PYTHON_FRAMES), key=lambda row: row["depth"])
        )
        self._stacks = {
            row["id"]: _with_python(self._stack(row, modules), in_python.get(row["id"], []))
            for row in process.rows(STACKS)
        }
        self._launches: dict[int, Counter[str]] = {}

    def add_launches(self, commands: CommandWindow, launches: Sequence[tuple[LaunchKey, Ints]]) -> None:
        if self._stacks and launches:
            ids = self._ids(commands.thread, commands.enqueue_ns)
            for key, rows in launches:
                for stack_id, own in groups(ids[rows]):
                    self._launches.setdefault(stack_id, Counter())[key.kernel_id] += len(rows[own])

    def by_stack(self) -> dict[tuple[str, Stack], StackStats]:
        """By function and stack."""
        by_stack: dict[tuple[str, Stack], StackStats] = {}
        launches = dict(self._launches)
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
                    is_launch = names[code] in LAUNCH_FUNCTIONS and stack_id in launches
                    kernels = launches.pop(stack_id) if is_launch else Counter[str]()
                    stats = StackStats(len(own), len(errors), failed, int(own.sum()), kernels)
                    add_to(by_stack, (names[code], frames), stats)
        return by_stack

    def of_call(self, thread: int, start_ns: int) -> Stack | None:
        if not self._stacks:
            return None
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

    def _stack(self, row: dict[str, Any], modules: Sequence[dict[str, Any]]) -> tuple[ReturnAddress, ...]:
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


def _with_python(native: tuple[ReturnAddress, ...], in_python: Sequence[PythonFrame]) -> Stack:
    """The application's own native frames, if Python called any, and then the script's."""
    if not in_python:
        return native
    paths = (frame.module.path if frame.module else b"/lib" for frame in native)
    called = zip(native, takewhile(lambda path: not INTERPRETER.search(path), paths), strict=False)
    own = (frame for frame, path in called if not is_library(decode(path)))
    return (*own, *from_the_script(in_python)[:DEPTH])
