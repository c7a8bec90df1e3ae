"""What the worker is asked to replay."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from pyanalysis.errors import TraceError
from pyanalysis.rebuild.edits import Edit
from pyanalysis.trace import checkpoints
from pyanalysis.trace.launches import Size
from pyanalysis.trace.process import Process


@dataclass(frozen=True)
class Settings:
    device: str | None = None
    """As `--device` takes it; None for the application's own."""
    time_limit_s: float | None = None
    """For one run of a kernel; None to go by the application's time."""
    sections: tuple[str, ...] | None = None
    """None for all."""
    counters: str | None = None
    """As `--counters` takes it; None for `basic` wherever the device has counters."""


@dataclass(frozen=True)
class Variant:
    edit: Edit = field(default_factory=Edit)
    local_size: Size | None = None
    """None for the application's."""
    global_size: Size | None = None
    arguments: tuple[tuple[int, bytes | int], ...] = ()
    """Other values for some arguments, by index. A number is the size of a `__local` array."""
    is_original: bool = False
    """Tells the original from a variant that changes nothing, which shows how steady the machine is."""

    def applied(self, checkpoint: checkpoints.Checkpoint) -> checkpoints.Checkpoint:
        """The checkpoint as if the application had launched it with these sizes and arguments."""
        arguments, shape = list(checkpoint.arguments), checkpoint.shape
        for index, other in self.arguments:
            size_bytes, value = (other, None) if isinstance(other, int) else (len(other), other)
            arguments[index] = replace(arguments[index], size_bytes=size_bytes, value=value)
        shape = replace(
            shape,
            global_size=self.global_size or shape.global_size,
            local_size=self.local_size or shape.local_size,
        )
        return replace(checkpoint, shape=shape, arguments=tuple(arguments))


ORIGINAL = Variant(is_original=True)


def copies_of(memory: checkpoints.Memory) -> int:
    """How often a device holds it: an image is restored through a buffer of its size."""
    return 2 if memory.kind == "image" else 1


@dataclass(frozen=True)
class Request:
    process: Path
    checkpoint_id: int
    application_ns: int | None
    settings: Settings
    variant: Variant | None = None
    """Set in an experiment."""

    def load(self) -> checkpoints.Checkpoint:
        if found := _checkpoints_of(self.process).get(self.checkpoint_id):
            return found
        raise TraceError(f"{self.process} has no checkpoint {self.checkpoint_id}.")


@lru_cache(maxsize=1)
def _checkpoints_of(process: Path) -> dict[int, checkpoints.Checkpoint]:
    """A worker reads a process's tables once, not once for each of its checkpoints."""
    return {one.id: one for one in checkpoints.checkpoints(Process(process))}


@dataclass(frozen=True)
class SimulationPlan:
    """A checkpoint, and how Oclgrind is to simulate it."""

    request: Request
    max_groups: int
    max_bytes: int
    """The memory that the worker may hold from then on, beside the checkpoint's."""
    finds_races: bool
    cut_sizes: tuple[tuple[int, int], ...] = ()
    """Memories that keep only their first pieces, by index and bytes. Then the leading work-groups run."""
