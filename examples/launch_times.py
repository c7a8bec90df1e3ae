"""Print each kernel's launch count, and its first launch beside its fastest.

python examples/launch_times.py TRACE
"""

import sys

import pyanalysis


def main(trace: str) -> None:
    launches = pyanalysis.launches(trace)
    # With one thread, Arrow keeps the rows' order, which `first` needs.
    by_kernel = launches.group_by(["kernel", "kernel_id"], use_threads=False)
    totals = by_kernel.aggregate([("command", "count"), ("device_ns", "first"), ("device_ns", "min")])
    for row in totals.to_pylist():
        print(row["kernel"], row["command_count"], row["device_ns_first"], row["device_ns_min"], sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
