"""Run any OpenCL kernel with a checkpoint's arguments, from its restored memory."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import pyopencl as cl

from pyanalysis import pocl
from pyanalysis.device import memory as memories
from pyanalysis.device.request import Request
from pyanalysis.device.restored import Outcome, RestoredCheckpoint
from pyanalysis.trace.checkpoints import Argument, Checkpoint
from pyanalysis.trace.device_time import is_believable
from pyanalysis.trace.launches import Size
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import LaunchRejected, ReplayFailed, ReplaySkipped, describe

_POLL_S = 0.002
_SHORT_NS = 2_000_000
_RUNS_IN_A_WARMED_PASS = 2


@cache
def queue_on(device: cl.Device) -> cl.CommandQueue:
    pocl.make_usable(device)
    context = cl.Context([device])
    try:
        return cl.CommandQueue(context, device, cl.command_queue_properties.PROFILING_ENABLE)
    except cl.Error:
        return cl.CommandQueue(context, device)


class Runner(RestoredCheckpoint):
    _pads_buffers = True

    def __init__(self, request: Request, checkpoint: Checkpoint, device: cl.Device) -> None:
        if not all(checkpoint.shape.global_size):
            raise ReplaySkipped("its range is empty")
        super().__init__(request, checkpoint, device)
        self.queue = self._make_queue()
        self.memories = memories.allocate(
            self.queue, checkpoint.memories, checkpoint.arguments, self.blobs, padded=self._pads_buffers
        )
        self._values = [self._value(argument) for argument in checkpoint.arguments]
        self._launched: list[tuple[cl.Kernel, Size | None]] = []

    def _make_queue(self) -> cl.CommandQueue:
        return queue_on(self.device)

    def bind(
        self,
        kernel: cl.Kernel,
        extra_arguments: Sequence[cl.Buffer] = (),
        changed: Sequence[tuple[int, bytes | int]] = (),
    ) -> None:
        values = [*self._values, *extra_arguments]
        for index, other in changed:
            values[index] = cl.LocalMemory(other) if isinstance(other, int) else other
        if kernel.num_args != len(values):
            raise ReplayFailed(
                f"the kernel takes {kernel.num_args} arguments, and the launch gave {len(values)}"
            )
        for index, value in enumerate(values):
            try:
                kernel.set_arg(index, value)
            except cl.Error as error:
                raise ReplayFailed(f"the kernel refused argument {index}: {describe(error)}") from None

    def run(
        self,
        kernel: cl.Kernel,
        kind: str,
        local_size: Size | None,
        global_size: Size | None = None,
        *,
        thorough: bool = True,
        window: AbstractContextManager[object] | None = None,
    ) -> Outcome:
        """One pass of a bound kernel: restore, launch, wait and compare.

        The device is idle when `window` is entered, and runs nothing but the kernel until it is left.
        """
        is_quick = window is not None and self._repeats_on_device()
        restored_bytes = self._restore_on_device() if is_quick else self._restore()
        self.queue.finish()
        with window or nullcontext():
            device_ns = self._launch(kernel, kind, local_size, global_size)
        return self._checked(kind, device_ns, restored_bytes, thorough)

    def time(
        self,
        kernel: cl.Kernel,
        local_size: Size | None,
        global_size: Size | None = None,
        *,
        thorough: bool = False,
    ) -> Outcome:
        """A timing pass of a kernel that has run before, as warm as a launch in a loop of the application's.

        Checking a pass leaves the device idle and its caches cold, which can double a short kernel's time.
        So a short one follows a warm-up run at once, with a restore on the device before each of the two.
        """
        if not self._repeats_on_device():
            return self.run(kernel, "plain", local_size, global_size, thorough=thorough)
        heartbeat.stage("the kernel", self._limit_s("plain"))
        with self._gated():
            for _ in range(_RUNS_IN_A_WARMED_PASS):
                restored_bytes = self._restore_on_device()
                event = self._enqueue(kernel, local_size, global_size)
        event.wait()
        return self._checked("plain", _device_ns(event), restored_bytes, thorough)

    def _repeats_on_device(self) -> bool:
        is_short = any(one.device_ns and one.device_ns <= _SHORT_NS for one in self.outcomes)
        return is_short and self._can_restore_on_device()

    @contextmanager
    def _gated(self) -> Iterator[None]:
        """What the block enqueues starts only when it ends, so a device that outruns Python gets no gaps."""
        gate = cl.UserEvent(self.queue.context)
        cl.enqueue_barrier(self.queue, [gate])
        try:
            yield
        finally:
            gate.set_status(cl.command_execution_status.COMPLETE)

    def _launch(
        self, kernel: cl.Kernel, kind: str, local_size: Size | None, global_size: Size | None
    ) -> int | None:
        what = "the instrumented kernel" if kind == "instrumented" else "the kernel"
        # CPU drivers compile for each local size at its first launch, which may take far longer than it runs.
        compiles = bool(self.device.type & cl.device_type.CPU) and (kernel, local_size) not in self._launched
        if compiles:
            self._launched.append((kernel, local_size))
            heartbeat.stage(f"the first launch of {what}")
        else:
            heartbeat.stage(what, self._limit_s(kind))
        event = self._enqueue(kernel, local_size, global_size)
        if compiles:
            self._await_start(event)
            heartbeat.stage(what, self._limit_s(kind))
        event.wait()
        return _device_ns(event)

    def _enqueue(self, kernel: cl.Kernel, local_size: Size | None, global_size: Size | None) -> cl.Event:
        shape = self.checkpoint.shape
        offset = shape.global_offset if any(shape.global_offset) else None
        try:
            return cl.enqueue_nd_range_kernel(
                self.queue, kernel, global_size or shape.global_size, local_size, offset
            )
        except cl.Error as error:
            groups = f" in groups of {'x'.join(map(str, local_size))}" if local_size else ""
            raise LaunchRejected(f"the device would not launch it{groups}: {describe(error)}") from None

    def _await_start(self, event: cl.Event) -> None:
        # Other drivers may never report a command as running.
        if pocl.drives(self.device):
            self.queue.flush()
            while event.command_execution_status > cl.command_execution_status.RUNNING:
                time.sleep(_POLL_S)

    def _value(self, argument: Argument) -> Any:
        if argument.memory is not None:
            return self.memories[argument.memory].view(argument)
        if argument.sampler:
            sampler = argument.sampler
            return cl.Sampler(
                self.queue.context, bool(sampler.normalized), sampler.addressing, sampler.filter
            )
        # Both a `__local` size and a NULL buffer are a size with no value.
        return cl.LocalMemory(argument.size_bytes) if argument.value is None else argument.value


def argument_at(users: list[Argument], offset: int) -> Argument:
    """The one among a memory's arguments that reaches `offset`."""
    return next((one for one in users if 0 <= offset - one.offset < one.size_bytes), users[0])


def _device_ns(event: cl.Event) -> int | None:
    try:
        start, end = event.profile.start, event.profile.end
    except cl.Error:
        return None
    return end - start if is_believable(start, end) else None
