"""Whether a kernel's checkpoints could show that a change is wrong, where nothing else vouches for it."""

from collections.abc import Collection, Iterator

import numpy as np

from pyanalysis.instrument.frontend.syntax import Space
from pyanalysis.trace.checkpoints import Checkpoint, Memory
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.transform.effects import Effect, through_pointer
from pyanalysis.transform.kernel import KernelSource


def doubts(kernel: KernelSource, varied: Collection[int]) -> Iterator[str]:
    """Why they could not. `varied` is what `varied_arguments` gives."""
    recorded = kernel.recorded
    if recorded.has_unchecked_shapes:
        yield "some of its shapes have no checkpoint"
    for index, one in enumerate(kernel.entry.parameters):
        # A length or a mode can take the kernel down a path that no checkpoint took.
        if (
            index in recorded.unchecked_arguments
            and not one.type.precision
            and kernel.uses(kernel.entry, one)
        ):
            yield f"`{one.name}` had values that no checkpoint has"
        is_writable = (
            one.type.is_pointer and one.type.pointee.space == Space.GLOBAL and not one.type.pointee.is_const
        )
        if is_writable and index not in varied and Effect.WRITE in through_pointer(kernel, kernel.entry, one):
            yield f"its checkpoint writes one value at most to `{one.name}`"
    if not varied:
        yield "its checkpoint writes one value at most"


def varied_arguments(checkpoint: Checkpoint, blobs: BlobStore) -> set[int]:
    """The arguments that got different values. A result that is all zeros looks the same from any groups."""
    varied = {memory.index for memory in checkpoint.memories if _is_varied(memory, blobs)}
    return {one.index for one in checkpoint.arguments if one.memory in varied}


def _is_varied(memory: Memory, blobs: BlobStore) -> bool:
    """Even and odd words go apart, as the halves of an 8-byte number."""
    seen: tuple[set[int], set[int]] = set(), set()
    for piece in (one for one in memory.pieces if one.before != one.after):
        before, after = (np.fromfile(blobs.path(name), np.uint32) for name in (piece.before, piece.after))
        for half, values in enumerate(seen):
            if (new := after[half::2][after[half::2] != before[half::2]]).size:
                values |= {int(new.min()), int(new.max())}
            if len(values) > 1:
                return True
    return False
