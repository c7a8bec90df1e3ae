"""Sampled work-groups of a checkpoint on Oclgrind, which writes each error that it meets to stderr."""

import os
import resource
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pyopencl as cl

from pyanalysis.device import devices
from pyanalysis.device.group_sample import GroupSample, Portion, any_local_size
from pyanalysis.device.local_size import required_size
from pyanalysis.device.memory import Bytes
from pyanalysis.device.request import SimulationPlan, copies_of
from pyanalysis.device.runner import Runner
from pyanalysis.device.uncaptured_state import keeps_state, refuse_stored_pointers
from pyanalysis.opencl import build_options
from pyanalysis.opencl.program import BuildError, from_units
from pyanalysis.rebuild.edits import Edit
from pyanalysis.rebuild.includes import named
from pyanalysis.rebuild.rebuilt import Rebuilt
from pyanalysis.trace.checkpoints import Checkpoint, Piece
from pyanalysis.trace.launches import Size
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped

# An optimiser adds loads that the source does not make, drops others, and merges their lines. And clang
# would cut from a file's name what it shares with the working folder. Forced inlining leaves marks about
# aliasing, which Oclgrind takes for a function that it lacks.
_OPTIONS = "-cl-opt-disable -w -fdebug-compilation-dir=/ -Dalways_inline=unused -D__always_inline__=unused"
_STANDARDS = ("CL1.2", "CL2.0")
"""Oclgrind has no generic pointers, which 2.0 makes of all plain ones. So that is the second choice."""
_POINTER_BYTES = 8


class Simulation(Runner):
    _pads_buffers = False

    def __init__(self, plan: SimulationPlan) -> None:
        heartbeat.stage("setting it up")
        self._plan = plan
        self._recorded = recorded = plan.request.load()
        recorded.verify_memories()
        refuse_stored_pointers(recorded)
        if recorded.kernel.build is None:
            raise ReplaySkipped("the trace does not say how its program was built")
        os.environ["OCLGRIND_DATA_RACES"] = str(int(plan.finds_races))
        shape = replace(recorded.shape, global_offset=())
        checkpoint = replace(_cut(recorded, dict(plan.cut_sizes)), shape=shape)
        _limit_memory(plan.max_bytes + sum(one.size_bytes * copies_of(one) for one in checkpoint.memories))
        super().__init__(plan.request, checkpoint, devices.named("Oclgrind"))
        self._time_limit_s = 0.0
        self._usual: dict[int, tuple[str | None, ...]] = {}
        self.rebuilt = Rebuilt(recorded, recorded.kernel.build, self.queue, Edit(), same_device=False)
        if not self.rebuilt.units:
            raise ReplaySkipped(self.rebuilt.why_no_source)
        given = recorded.shape.local_size or recorded.status().local_size
        self._build(given or any_local_size(shape.global_size))
        if not given and (required := required_size(self._kernel, self.device)):
            self._build(required)

    def _make_queue(self) -> cl.CommandQueue:
        """A context reads Oclgrind's settings when it is made, and numbers its own memories from 1."""
        return cl.CommandQueue(cl.Context([self.device]))

    def _limit_s(self, kind: str) -> float:
        return self._time_limit_s

    def _build(self, local_size: Size) -> None:
        heartbeat.stage("the build")
        self.sample = GroupSample.of(
            self._recorded.shape, local_size, self._plan.max_groups, leading=bool(self._plan.cut_sizes)
        )
        if not self.sample.groups:
            raise ReplaySkipped("its range holds no whole work-group")
        units = [
            (self.sample.preamble() + named(unit.name, unit.source), _macros_and_folders(unit.options))
            for unit in self.rebuilt.units
        ]
        errors = []
        for standard in _STANDARDS:
            given = [(source, f"{options} {_OPTIONS} -cl-std={standard}") for source, options in units]
            try:
                program = from_units(self.queue.context, given, "" if len(units) > 1 else None)
                break
            except BuildError as error:
                errors.append(error)
        else:
            raise ReplayFailed(f"Oclgrind cannot build it: {errors[0]}")
        if errors and (state := keeps_state(self.queue, self.rebuilt)):
            raise ReplaySkipped(state)
        self._kernel = cl.Kernel(program, self.checkpoint.kernel.name)

    def argument_names(self) -> list[str]:
        return [
            str(self._kernel.get_arg_info(index, cl.kernel_arg_info.NAME))
            for index in range(self._kernel.num_args)
        ]

    def memory_numbers(self) -> dict[int, int]:
        """The memory's index for the number that Oclgrind's addresses have. An image follows its buffer."""
        memories = self.checkpoint.memories
        numbers = accumulate(map(copies_of, memories))
        return {number: memory.index for number, memory in zip(numbers, memories, strict=True)}

    def portions(self) -> list[Portion]:
        """Work-items that share local memory need each other, so their work-groups run only whole."""
        self.bind(self._kernel)
        has_local = self._kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, self.device)
        return self.sample.portions(thinned=not (has_local or required_size(self._kernel, self.device)))

    def simulate(self, portion: Portion, limit_s: float, null_arguments: Sequence[int] = ()) -> float:
        """Run it from the restored memory, and give the seconds taken."""
        self._restore()
        seconds = self._run_portion(portion, limit_s, null_arguments)
        heartbeat.stage("reading its output")
        self._usual = self._state()
        return seconds

    def _run_portion(self, portion: Portion, limit_s: float, null_arguments: Sequence[int] = ()) -> float:
        self._time_limit_s, start_s = limit_s, time.monotonic()
        self.bind(self._kernel, changed=[(index, _POINTER_BYTES) for index in null_arguments])
        self._launch(self._kernel, "other", portion.local_size, portion.global_size)
        return time.monotonic() - start_s

    def _state(self) -> dict[int, tuple[str | None, ...]]:
        return {index: memory.inspect(thorough=True) for index, memory in self.memories.items()}

    def depends_on(self, indices: Collection[int], portion: Portion, limit_s: float) -> bool:
        """Whether the output of the `simulate` just before changes if those memories start out inverted."""
        written = {index: self._written(index, self._usual[index]) for index in indices}
        self._restore()
        for index in indices:
            self.memories[index].invert()
        self._run_portion(portion, limit_s)
        heartbeat.stage("comparing its output")
        now = self._state()
        return any(now[index] != self._usual[index] for index in now.keys() - indices) or any(
            self._writes_other_bytes(index, written[index]) for index in indices
        )

    def _written(self, index: int, state: Sequence[str | None]) -> dict[Piece, Bytes]:
        memory = self.memories[index]
        changed = [one for one, blob in zip(memory.memory.pieces, state, strict=True) if blob != one.before]
        return {piece: content.copy() for piece, content in memory.contents(changed)}

    def _writes_other_bytes(self, index: int, usual: dict[Piece, Bytes]) -> bool:
        """A byte that neither run changed differs between them too, and says nothing."""
        memory = self.memories[index]
        for piece, now in memory.contents(memory.memory.pieces):
            before = np.fromfile(self.blobs.path(piece.before), np.uint8)
            then = usual.get(piece, before)
            if ((then != now) & ((then != before) | (now != ~before))).any():
                return True
        return False


def _limit_memory(size_bytes: int) -> None:
    ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
    allowed = size_bytes if ceiling == resource.RLIM_INFINITY else min(size_bytes, ceiling)
    resource.setrlimit(resource.RLIMIT_DATA, (allowed, ceiling))


def _macros_and_folders(options: str) -> str:
    """The other options are for an optimiser, or are another vendor's."""
    return " ".join(one for one in build_options.split(options) if one.startswith(("-D", "-U", "-I", "-i")))


def _pieces_before(end: int, pieces: Sequence[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if (room := end - piece.offset) > 0:
            yield piece if room >= piece.size_bytes else replace(piece, kept_bytes=room)


def _cut(checkpoint: Checkpoint, sizes: Mapping[int, int]) -> Checkpoint:
    ends = {memory.index: memory.size_bytes for memory in checkpoint.memories} | dict(sizes)
    memories = (
        replace(one, size_bytes=end, pieces=tuple(_pieces_before(end, one.pieces)))
        for one, end in zip(checkpoint.memories, ends.values(), strict=True)
    )
    arguments = (
        one
        if one.memory is None
        else replace(one, size_bytes=min(one.size_bytes, ends[one.memory] - one.offset))
        for one in checkpoint.arguments
    )
    return replace(checkpoint, memories=tuple(memories), arguments=tuple(arguments))
