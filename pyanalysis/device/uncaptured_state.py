"""State outside a checkpoint on which a kernel may depend."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyopencl as cl
from clang import cindex
from numpy.typing import NDArray

from pyanalysis.device.restored import RestoredCheckpoint
from pyanalysis.instrument.frontend import declarations
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.frontend.syntax import Space
from pyanalysis.opencl.build_options import BuildOptions
from pyanalysis.opencl.program import Program
from pyanalysis.rebuild.rebuilt import Rebuilt
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.schema.log import OBJECTS
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.worker.errors import ReplaySkipped

_POINTER_BYTES = 8
_ADDRESSES = range(1 << 32, 1 << 48)
"""Where 64-bit drivers put buffers. No normal double lies there, nor any pair of normal floats."""
_ALIGNMENT_BYTES = 64
"""OpenCL aligns every buffer for `int16` at least."""


def refuse_stored_pointers(checkpoint: Checkpoint) -> None:
    """An address of the application's SVM or USM means nothing in another process."""
    blocks = checkpoint.process.table(OBJECTS, ["kind", "handle", "bytes"])
    blocks = blocks.filter(pc.is_in(blocks["kind"].cast(pa.string()), pa.array(["svm", "usm"]))).sort_by(
        "handle"
    )
    if not blocks.num_rows:
        return
    starts = blocks["handle"].to_numpy()
    ends = np.maximum.accumulate(starts + blocks["bytes"].fill_null(0).to_numpy().astype(np.uint64))
    for index, words in _words(checkpoint):
        near = words[(words >= starts[0]) & (words < ends[-1])]
        if (near < ends[np.searchsorted(starts, near, side="right") - 1]).any():
            raise ReplaySkipped(
                f"argument {index} holds pointers into SVM or USM, which replay cannot follow"
            )


def _words(checkpoint: Checkpoint) -> Iterator[tuple[int, NDArray[np.uint64]]]:
    blobs = BlobStore(checkpoint.process.path.parent)
    memories = {memory.index: memory for memory in checkpoint.memories}
    for argument in checkpoint.arguments:
        if argument.value:
            yield (
                argument.index,
                np.frombuffer(argument.value, np.uint64, len(argument.value) // _POINTER_BYTES),
            )
        elif argument.memory is not None and (memory := memories.pop(argument.memory, None)):
            for name in {piece.before for piece in memory.pieces}:
                yield argument.index, np.fromfile(blobs.path(name), np.uint64)


def stores_addresses(runner: RestoredCheckpoint) -> str | None:
    """Whether the latest pass differs from the application's only as if its memories had moved."""
    shifts: set[int] = set()
    for memory in runner.memories.values():
        for piece, content in memory.contents(memory.wrong_pieces()):
            theirs = np.fromfile(runner.blobs.path(piece.after), np.int64)
            ours = content[: theirs.nbytes].view(np.int64)
            pairs = np.stack([ours, theirs])[:, ours != theirs]
            if ((pairs < _ADDRESSES.start) | (pairs >= _ADDRESSES.stop)).any():
                return None
            shifts.update(np.unique(pairs[0] - pairs[1]).tolist())
    has_moved = 0 < len(shifts) <= len(runner.memories) and not any(one % _ALIGNMENT_BYTES for one in shifts)
    return "it stores the addresses of its buffers, which lie elsewhere in a replay" if has_moved else None


def keeps_state(queue: cl.CommandQueue, rebuilt: Rebuilt) -> str | None:
    """This is slow, so ask only once a replay has gone wrong."""
    found = (
        _declares_variables(queue, rebuilt.units)
        if rebuilt.units
        else _has_variables(rebuilt.program, queue.device)
    )
    return "its program has program-scope variables, which no checkpoint can hold" if found else None


def _declares_variables(queue: cl.CommandQueue, units: Sequence[TranslationUnit]) -> bool:
    def is_variable(cursor: cindex.Cursor) -> bool:
        if cursor.kind == cindex.CursorKind.FUNCTION_DECL:
            return any(
                is_variable(one) for one in cursor.walk_preorder() if one.kind == cindex.CursorKind.VAR_DECL
            )
        if cursor.kind != cindex.CursorKind.VAR_DECL:
            return False
        declared = cursor.type.get_canonical()
        return bool(declared.get_address_space() == Space.GLOBAL and not declared.is_const_qualified())

    recent = [unit for unit in units if BuildOptions.of(unit.options).standard >= "CL2.0"]
    return any(map(is_variable, declarations.top_level(queue, recent)))


def _has_variables(program: Program, device: cl.Device) -> bool:
    """NVIDIA's driver declares no support for them, and its answers about their size mean nothing."""
    try:
        size = cl.program_build_info.GLOBAL_VARIABLE_TOTAL_SIZE
        return bool(device.max_global_variable_size and program.get_build_info(device, size))
    except cl.Error:
        return False
