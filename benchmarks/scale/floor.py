"""pyarrow reading and grouping a trace's calls, commands and completions. Prints wall and CPU seconds."""

import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.acero

GROUPINGS = {
    "calls": ("function", [("duration_ns", "count"), ("duration_ns", "sum")]),
    "commands": ("shape", [("id", "count")]),
    "completions": ("outcome", [("start_ns", "sum"), ("end_ns", "sum")]),
}


def read_and_group(trace: Path) -> None:
    for name, (key, sums) in GROUPINGS.items():
        if files := list(trace.glob(f"*/{name}*.arrows")):
            parts = [pa.ipc.open_stream(pa.memory_map(str(path))).read_all() for path in files]
            pa.concat_tables(parts).group_by(key).aggregate(sums)


if __name__ == "__main__":
    wall, cpu = time.perf_counter(), time.process_time()
    read_and_group(Path(sys.argv[1]))
    print(time.perf_counter() - wall, time.process_time() - cpu)
