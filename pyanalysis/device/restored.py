"""A checkpoint's memory on a device: restored before a pass, and compared with the application's after."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyopencl as cl

from pyanalysis.device import devices
from pyanalysis.device.memory import DeviceMemory
from pyanalysis.device.request import Request
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.results import KernelRun
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.worker import heartbeat

_MIN_LIMIT_S = 10.0
_BLIND_LIMIT_S = 300.0
_LIMIT_FACTOR = 50
_MAX_BACKUP_SHARE = 0.25
"""The share of a device's memory up to which a launch gets backups."""


@dataclass(frozen=True)
class Outcome(KernelRun):
    state: tuple[str | None, ...] = ()
    """The blob that each piece of memory held afterwards."""


class RestoredCheckpoint:
    """What launching through OpenCL and through CUDA have in common."""

    memories: Mapping[int, DeviceMemory]

    def __init__(self, request: Request, checkpoint: Checkpoint, device: cl.Device) -> None:
        self.checkpoint = checkpoint
        self.device = device
        self.same_device = devices.is_same(device, checkpoint.kernel.device)
        self.blobs = BlobStore(checkpoint.process.path.parent)
        self.outcomes: list[Outcome] = []
        self._request = request
        self._expected = tuple(piece.after for memory in checkpoint.memories for piece in memory.pieces)
        self._has_backups = False

    def _restore(self) -> int:
        heartbeat.stage("restoring its memory")
        return sum(memory.restore() for memory in self.memories.values())

    def _restore_on_device(self) -> int:
        return sum(memory.restore_from_backup() for memory in self.memories.values())

    def _can_restore_on_device(self) -> bool:
        """Whether `_restore_on_device` would undo all that any pass has changed. It makes the backups."""
        if self.checkpoint.reach_bytes > self.device.global_mem_size * _MAX_BACKUP_SHARE:
            return False
        if not self._has_backups:
            self._has_backups = True
            for memory in self.memories.values():
                memory.restore()
                memory.keep_backup()
        return all(memory.has_backup() for memory in self.memories.values())

    def _checked(self, kind: str, device_ns: int | None, restored_bytes: int, thorough: bool) -> Outcome:
        heartbeat.stage("checking its output")
        state = tuple(name for memory in self.memories.values() for name in memory.inspect(thorough))
        self.outcomes.append(Outcome(kind, device_ns, state == self._expected, restored_bytes, state))
        return self.outcomes[-1]

    def _limit_s(self, kind: str) -> float:
        if self._request.settings.time_limit_s:
            return self._request.settings.time_limit_s
        known_ns = [one.device_ns for one in self.outcomes[:1] if one.device_ns]
        if self.same_device and self._request.application_ns:
            known_ns.append(self._request.application_ns)
        limit_s = max(_MIN_LIMIT_S, _LIMIT_FACTOR * max(known_ns) / 1e9) if known_ns else _BLIND_LIMIT_S
        return limit_s * (10 if kind == "instrumented" else 1)
