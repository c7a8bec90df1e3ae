"""What instrumentation needs of a launch. Replay provides it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pyopencl as cl


@dataclass(frozen=True)
class TranslationUnit:
    """One translation unit: a whole program, or one of the parts that it was linked from."""

    source: bytes
    options: str = ""
    """The application's build options."""
    name: str = "<source>"
    """What reports call the source."""
    folder: Path | None = None
    """Where relative `-I` folders and includes start."""
    originals: Mapping[str | None, bytes] | None = None
    """If `#include` lines were redirected, what to show for each `#line` name; None is the source."""


@dataclass(frozen=True)
class Extent:
    """The bytes that a pointer argument reaches: a buffer, a sub-buffer, or the rest of an SVM block."""

    memory: int
    """An id of the memory, which is equal for arguments that may overlap."""
    offset: int
    """Where the argument points, from the start of the whole buffer or block."""
    size: int
    is_bound: bool = True
    """False for an SVM or USM pointer, from which a kernel may rightly index backwards."""


class LaunchToInstrument(Protocol):
    queue: cl.CommandQueue
    """An in-order queue with the launch's context and device."""
    units: Sequence[TranslationUnit]
    kernel_name: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    """The application's local size, or the one that replay pinned for it."""
    sub_group_size: int | None
    """The plain kernel's, where a GPU's driver tells it."""
    extents: list[Extent | None]
    """Each argument's extent, or None unless it is a non-NULL pointer. `__local` pointers have one."""

    def run(self, kernel: cl.Kernel, extra_arguments: Sequence[cl.Buffer]) -> None:
        """Restore, set the launch's arguments and then the extra ones, launch, wait and compare."""
