"""Set each column of each table of a replayed trace to extreme values in turn, and read the trace every way.

    python -m tests.scale.sweep TRACE [TABLE...]

Each reading must end with a result or with one of clprof's own errors.
"""

import argparse
import contextlib
import io
import resource
import shutil
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import pyarrow as pa

from pyanalysis.counters import names
from pyanalysis.errors import ClprofError
from pyanalysis.report import csv, html, json, model, text
from pyanalysis.report.diff import model as diff_model
from pyanalysis.report.diff import text as diff_text
from pyanalysis.report.text import annotate
from pyanalysis.sections import TABLES
from pyanalysis.sections.counters.tables import COUNTER_PASSES, COUNTERS
from pyanalysis.sections.occupancy.tables import RESOURCES
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.schema import PROCESS_TABLES
from pyanalysis.trace.storage.writer import table_of, write_table
from tests.scale.fuzz import HEAP_BYTES


def read(path):
    return pa.ipc.open_stream(path.read_bytes()).read_all()


def set_column(path, name, value, rows=None):
    """The file stays sound Arrow. Without `rows`, every row gets the value."""
    table = read(path)
    field, values = table.field(name), table[name].to_pylist()
    for row in rows or range(len(values)):
        values[row] = value
    table = table.set_column(table.schema.get_field_index(name), field, pa.array(values, field.type))
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, table.schema) as stream:
        stream.write_table(table)


def copy_as_of_a_gpu(source, trace):
    """Registers, counters and the device's own model are analysed only for a GPU."""
    shutil.copytree(source, trace)
    for path in trace.glob("*/devices*.arrows"):
        for name, value in {"type": 4, "vendor_id": 0x10DE, "nvidia_major": 9, "nvidia_minor": 0}.items():
            set_column(path, name, value)
    resources = {"registers": 64, "local_bytes": 256, "spill_bytes": 8, "target": "sm_90", "source": "log"}
    counters = [{"name": choices[0], "value": 40.0, "pass_index": 0} for choices in names.FULL]
    reading = {"pass_index": 0, "source": "cupti", "chip": "GH100", "device_ns": 5000, "disturbed": False}
    for replay in trace.glob("*/replays/*"):
        for spec, rows in {RESOURCES: [resources], COUNTERS: counters, COUNTER_PASSES: [reading]}.items():
            write_table(replay, spec, table_of(spec, rows))
        sections = read(replay / "sections.arrows")["name"].to_pylist()
        set_column(replay / "sections.arrows", "status", "measured", [sections.index("counters")])
    return trace


def extremes(field, words):
    kind = field.type
    if pa.types.is_signed_integer(kind):
        values = [0, -1, 2 ** (kind.bit_width - 1) - 1, -(2 ** (kind.bit_width - 1))]
    elif pa.types.is_integer(kind):
        values = [0, 3, 2**kind.bit_width - 1]
    elif pa.types.is_floating(kind):
        values = [0.0, -1.0, 5e-324, 1e308, float("inf"), float("nan")]
    elif pa.types.is_list(kind):
        values = [[], [None], [2**64 - 1] * 64]
    elif pa.types.is_binary(kind):
        values = [b"", b"\xff" * 7]
    else:
        values = [False, True] if pa.types.is_boolean(kind) else ["", "unheard-of", *words]
    return values + [None] * field.nullable


def cases(trace, tables=()):
    """Each is the arguments of `set_column`. Changing one row makes it contradict the others."""
    for name, spec in (TABLES | PROCESS_TABLES).items():
        paths = sorted(
            [*trace.glob(f"*/{name}.arrows"), *trace.glob(f"*/{name}-*"), *trace.glob(f"*/*/1/{name}.*")]
        )
        if (tables and name not in tables) or not paths or not (count := read(paths[0]).num_rows):
            continue
        for column in spec.columns:
            for value in extremes(spec.schema.field(column.name), column.choices):
                for rows in [None, [count // 2]][:count]:
                    yield paths[0], column.name, value, rows


def read_every_way(trace, whole):
    report, stream = model.build(TraceReader(trace)), io.StringIO()
    text.write(report, stream, everything=True)
    json.write(report, stream)
    html.write(report, stream)
    for table in csv.TABLES:
        csv.write(report, stream, table=table)
    diff_text.write(
        diff_model.build(TraceReader(whole), TraceReader(trace), arch="gfx1030"), stream, everything=True
    )
    annotate.write(report.only("*"), stream, everything=True)


def faults(trace, whole, chosen):
    """The first case for each line at which a reading fails."""
    seen = set()
    for path, name, value, rows in chosen:
        original = path.read_bytes()
        set_column(path, name, value, rows)
        try:
            with (
                contextlib.suppress(ClprofError),
                warnings.catch_warnings(action="error", category=RuntimeWarning),
            ):
                read_every_way(trace, whole)
        except Exception as error:
            place = (path.name, name, traceback.format_tb(error.__traceback__)[-1])
            if place not in seen:
                seen.add(place)
                yield f"{path.name}: {name} = {value!r:.40} in rows {rows}\n{traceback.format_exc(-2)}"
        path.write_bytes(original)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trace", type=Path)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="try only every Nth case")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (2 * HEAP_BYTES, 2 * HEAP_BYTES))
    with tempfile.TemporaryDirectory() as scratch:
        trace, whole = (copy_as_of_a_gpu(args.trace, Path(scratch, name)) for name in ("trace", "whole"))
        # Reading symbols takes as long as all the rest, so `modules` is swept only on request.
        for path in () if "modules" in args.tables else Path(scratch).glob("*/*/modules.arrows"):
            path.unlink()
        read_every_way(trace, whole)
        chosen, found = list(cases(trace, args.tables))[:: args.every], 0
        for fault in faults(trace, whole, chosen):
            found += 1
            print(fault, flush=True)
    print(f"{found} faults in {len(chosen)} damaged traces")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
