"""The call log as text, a line for each call in the order in which they began."""

import fnmatch
import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pyanalysis import text
from pyanalysis.export.call_arguments import ArgumentText
from pyanalysis.opencl.constants import error_name
from pyanalysis.opencl.functions import functions
from pyanalysis.trace import arguments
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import CALLS, IN_FLIGHT
from pyanalysis.trace.storage.writer import table_of

Row = dict[str, Any]

_ROWS_AT_A_TIME = 256


@dataclass(frozen=True)
class Filter:
    """An empty list lets everything through."""

    functions: Sequence[str] = ()
    threads: Sequence[int] = ()
    errors_only: bool = False

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self.functions:
            column = batch["function"]
            names = [name.lower() for name in column.dictionary.to_pylist()]
            wanted = [any(fnmatch.fnmatchcase(name, one.lower()) for one in self.functions) for name in names]
            batch = batch.filter(pa.array(wanted, pa.bool_()).take(column.indices))
        if self.threads:
            batch = batch.filter(
                pc.is_in(batch["thread"].cast(pa.int64()), pa.array(self.threads, pa.int64()))
            )
        if self.errors_only:
            failed = pc.not_equal(batch["result"], 0) if "result" in batch.schema.names else None
            batch = batch.slice(0, 0) if failed is None else batch.filter(failed)
        return batch


def _in_order(batches: Iterable[pa.RecordBatch], wanted: Filter) -> Iterator[Row]:
    """A call is logged when it returns, which is after the calls from its callbacks."""
    for batch in batches:
        chosen = wanted.apply(batch).sort_by("start_ns")
        for first in range(0, chosen.num_rows, _ROWS_AT_A_TIME):
            yield from chosen.slice(first, _ROWS_AT_A_TIME).to_pylist()


def rows(process: Process, wanted: Filter) -> Iterator[Row]:
    """One that never returned has no `result`."""
    files = [_in_order(process.read_file(path, CALLS), wanted) for path in process.files(CALLS)]
    in_flight = _in_order(table_of(IN_FLIGHT, process.calls_in_flight).to_batches(), wanted)
    return heapq.merge(*files, in_flight, key=itemgetter("start_ns"))


def call_text(row: Row, shown: ArgumentText, with_names: bool) -> str:
    name, outcome = text.printable(row["function"]), error_name(row["result"])
    try:
        values = arguments.by_name(row["function"], row["arguments"])
    except arguments.DamagedArgumentsError:
        return f"{name}(<damaged>) = {outcome}"
    function = functions().get(row["function"])
    if function is None:
        return f"{name}({', '.join(map(shown.plain, values.values()))}) = {outcome}"
    pairs = zip(function.parameters, shown.each(function, values, row["start_ns"]), strict=True)
    words = [f"{parameter.name}={word}" if with_names else word for parameter, word in pairs]
    call = f"{name}({', '.join(words + ['...'] * function.is_open_ended)})"
    if function.returned:
        return f"{call} = {shown.plain(values['returned'])}" + f" {outcome}" * bool(row["result"])
    return call if function.returns == "void" else f"{call} = {outcome}"


def lines(process: Process, wanted: Filter, *, with_names: bool = False) -> Iterator[str]:
    """Seconds since the recording began, the thread, the call and how long it took."""
    shown = ArgumentText(process)
    for row in rows(process, wanted):
        when = f"{(row['start_ns'] - process.start_ns) / 1e9:10.6f} [{row['thread']}]"
        if "result" in row:
            yield f"{when} {call_text(row, shown, with_names)} <{text.duration(row['duration_ns'])}>"
        else:
            yield f"{when} {text.printable(row['function'])}(...) <did not return>"
