"""The buffers that nothing can have written before a launch, by the call log. Any doubt counts as a write."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyanalysis.summary.dropped import misses_calls
from pyanalysis.trace.arguments import DamagedArgumentsError, ObjectId, Truncated, Value, unpack
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.checkpoint import CHECKPOINT_ARGUMENTS
from pyanalysis.trace.schema.log import CALLS, COMMANDS, OBJECTS
from pyanalysis.trace.storage.arrays import ints

_USE_OR_COPY_HOST_PTR = 1 << 3 | 1 << 5
_HARMLESS = (
    r"^cl(Get|Retain|Release|WaitFor|Finish|Flush|CreateBuffer$|CreateSubBuffer|CreateImage"
    r"|EnqueueRead|EnqueueMigrate|SetMemObjectDestructorCallback)"
)
"""Functions that write to no buffer that they name, and give no kernel the means to."""


def unwritten_memories(process: Process, checkpoints: Sequence[Checkpoint]) -> dict[int, list[int]]:
    """For each checkpoint's id, the indices of those of its memories."""
    if misses_calls(process):
        return {}
    roots = _fresh_buffers(process)
    wanted = {one.id for one in checkpoints}
    users = [
        row
        for row in process.rows(CHECKPOINT_ARGUMENTS)
        if row["checkpoint"] in wanted and row["object"] in roots and row["kind"] == "buffer"
    ]
    if not users:
        return {}
    enqueued = _enqueue_times(process, checkpoints)
    # Behind a user event, a launch may wait for what is enqueued after it.
    is_in_order = not any(
        pc.any(pc.equal(batch["function"], "clCreateUserEvent")).as_py()
        for batch in process.batches(CALLS, ["function"])
    )
    try:
        uses = _first_uses(process, roots, max(enqueued.values(), default=0) if is_in_order else math.inf)
    except DamagedArgumentsError:
        return {}
    if any(problem.startswith(str(process.path)) for problem in process.problems):
        return {}
    found: defaultdict[int, list[int]] = defaultdict(list)
    for row in users:
        own_ns, moments = enqueued.get(row["checkpoint"]), uses[roots[row["object"]]]
        is_first = moments[:1] == [own_ns] if is_in_order else moments == [own_ns]
        if is_first and row["memory"] not in found[row["checkpoint"]]:
            found[row["checkpoint"]].append(row["memory"])
    return found


def _fresh_buffers(process: Process) -> dict[int, int]:
    """The buffers that were made without content and all views of them, each with the whole buffer's id."""
    rows: list[dict[str, Any]] = []
    for batch in process.batches(OBJECTS, ["id", "kind", "function", "parent", "flags"]):
        is_memory = pc.is_in(batch["kind"].cast(pa.string()), pa.array(["buffer", "image"]))
        rows += batch.filter(is_memory).to_pylist()
    roots: dict[int, int] = {}
    for row in sorted(rows, key=lambda row: row["id"]):
        if row["parent"] in roots:
            roots[row["id"]] = roots[row["parent"]]
        elif row["function"] == "clCreateBuffer" and not (row["flags"] or 0) & _USE_OR_COPY_HOST_PTR:
            roots[row["id"]] = row["id"]
    return roots


def _enqueue_times(process: Process, checkpoints: Sequence[Checkpoint]) -> dict[int, int]:
    ids = {one.command: one.id for one in checkpoints}
    found: dict[int, int] = {}
    for batch in process.batches(COMMANDS, ["id", "enqueue_ns"]):
        commands, moments = map(ints, batch.columns)
        found |= {
            ids[commands[row]]: int(moments[row]) for row in np.flatnonzero(np.isin(commands, list(ids)))
        }
    return found


def _calls(process: Process, until_ns: float) -> Iterator[tuple[int, str, bytes]]:
    for batch in process.batches(CALLS, ["start_ns", "function", "arguments", "result"]):
        early = batch.filter(pa.array((ints(batch["start_ns"]) <= until_ns) & (ints(batch["result"]) == 0)))
        own = early.filter(
            pc.invert(pc.match_substring_regex(early["function"].cast(pa.string()), _HARMLESS))
        )
        yield from zip(*(column.to_pylist() for column in own.columns[:3]), strict=True)


def _first_uses(process: Process, roots: dict[int, int], until_ns: float) -> defaultdict[int, list[int]]:
    """For each whole buffer, when the first two calls began that could write to it."""
    uses: defaultdict[int, list[int]] = defaultdict(list)
    bound: defaultdict[Value, dict[Value, Value]] = defaultdict(dict)
    for start_ns, function, packed in sorted(_calls(process, until_ns)):
        given = unpack(packed)
        if function == "clSetKernelArg" and len(given) > 2:
            bound[given[0]][given[1]] = given[-1]
        elif function == "clCloneKernel" and given:
            bound[given[-1]] = dict(bound[given[0]])
        else:
            named = set(_objects(tuple(given)))
            reached = {one for kernel in named & bound.keys() for one in bound[kernel].values()}
            for root in {
                roots[one.id] for one in named | reached if isinstance(one, ObjectId) and one.id in roots
            }:
                if len(uses[root]) < 2:
                    uses[root].append(start_ns)
    return uses


def _objects(value: Value) -> Iterator[Value]:
    if isinstance(value, tuple):
        for item in value:
            yield from _objects(item)
    elif isinstance(value, Truncated):
        yield from _objects(value.start)
    elif isinstance(value, ObjectId):
        yield value
