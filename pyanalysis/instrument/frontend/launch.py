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
    """Equal for arguments that may overlap."""
    offset: int
    """Where the argument points, from the start of the whole buffer or block."""
    size: int
    is_bound: bool = True
    """False for an SVM or USM pointer, from which a kernel may rightly index backwards."""


class LaunchToInstrument(Protocol):
    @property
    def queue(self) -> cl.CommandQueue:
        """In order. Its context and device are the launch's."""

    @property
    def units(self) -> Sequence[TranslationUnit]: ...

    @property
    def kernel_name(self) -> str: ...

    @property
    def global_size(self) -> tuple[int, ...]: ...

    @property
    def local_size(self) -> tuple[int, ...]:
        """The application's, or the one pinned for it."""

    @property
    def extents(self) -> Sequence[Extent | None]:
        """One for each argument; None for all but pointers that are not NULL. A `__local` one is a memory."""

    def run(self, kernel: cl.Kernel, extra_arguments: Sequence[cl.Buffer]) -> None:
        """Restore, set the launch's arguments and then the extra ones, launch, wait and compare."""
