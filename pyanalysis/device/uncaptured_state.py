"""State outside a checkpoint on which a kernel may depend."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyopencl as cl
from clang import cindex
from numpy.typing import NDArray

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
