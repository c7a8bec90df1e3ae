"""How long `clprof run` keeps its user waiting, and how much of the kernels' time its profiles stand for.

Each COMMAND is one word, split as a shell would, and runs in the current folder unless it starts with
`env -C FOLDER`. A first round fills the drivers' caches, and does not count.
"""

import argparse
import os
import shlex
import shutil
import statistics
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyanalysis
from benchmarks.running import CLPROF, median_seconds, run
from pyanalysis import demo, text
from pyanalysis.report.model import Report
from pyanalysis.trace.storage import runs


def _round(command: Sequence[str], trace: Path) -> tuple[float, float, float]:
    """The seconds of the application alone, of its run under `clprof run`, and of that whole command."""
    shutil.rmtree(trace, ignore_errors=True)
    alone_s, whole_s = (
        median_seconds(partial(run, one, demo.FROM_SOURCE), 1)
        for one in (command, [*CLPROF, "run", "--tune-time", "0", "-o", str(trace), "--", *command])
    )
    return alone_s, (runs.read(trace)[0].wall_ns or 0) / 1e9, whole_s


def _coverage(report: Report) -> list[str]:
    """The share of kernel time that the profiles stand for, and the hottest one's time over its family's."""
    total_ns = sum(one.device_ns or 0 for one in report.kernels)
    covered_ns = sum((one.device_ns or 0) * (one.represented_fraction or 0) for one in report.kernels)
    ratios = (
        f"{one.device_ns / one.family.median_ns:.2f}×"
        for one in report.profiles
        if one.device_ns and one.family and one.family.median_ns
    )
    return [text.share(covered_ns, total_ns), next(ratios, text.UNKNOWN)]


def _row(command: Sequence[str], trace: Path, rounds: int) -> tuple[list[str], Report]:
    _, *counted = (_round(command, trace) for _ in range(1 + rounds))
    alone_s, recorded_s, whole_s = map(statistics.median, zip(*counted, strict=True))
    report = pyanalysis.analyse(trace)
    replayed = [one.device_ns for one in report.profiles if one.device_ns]
    return [
        f"{alone_s:.2f} s",
        f"{recorded_s / alone_s:.2f}×",
        f"{whole_s - alone_s:.1f} s",
        str(len(replayed)),
        text.duration(sum(replayed)),
        *_coverage(report),
    ], report


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.time_to_answer", description=__doc__)
    parser.add_argument("commands", nargs="*", metavar="COMMAND", help="(default: the demo's program)")
    parser.add_argument("--rounds", metavar="N", type=int, default=3, help="(default: 3)")
    args = parser.parse_args(words)
    commands = {one: shlex.split(one) for one in args.commands} or {"The demo": list(demo.COMMAND)}
    print("| Program | Alone | With checkpoints | `run` adds | Replays | Their time | Profiled | To median |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    devices: set[str] = set()
    for label, command in commands.items():
        with tempfile.TemporaryDirectory(prefix="clprof-bench-") as scratch:
            cells, report = _row(command, Path(scratch, "trace"), max(args.rounds, 1))
        devices |= {one.device for one in report.kernels if one.device}
        print(text.printable(f"| {label} | {' | '.join(cells)} |"), flush=True)
    print()
    print(text.printable(f"On {', '.join(sorted(devices))}, with {len(os.sched_getaffinity(0))} cores"))


if __name__ == "__main__":
    main()
