"""What `report` costs on large traces, as medians of interleaved runs. It needs 7 GB of disk."""

import argparse
import compileall
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import pyanalysis
from benchmarks.overhead.runs import Bench
from benchmarks.running import CLPROF, BenchmarkError, folder_bytes, run
from benchmarks.scale import traces
from pyanalysis.text import size

CALLS = 10_000_000
CALLS_PER_LAUNCH = 7
THREADS = 8
REPEATS = 10
RANKS = 1000
LAUNCHES_PER_RANK = 10_000


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    heap_bytes: float = 0


def _heap_bytes(pid: int) -> int:
    """Resident memory that is no file's. The pages of a mapped trace are the kernel's to take back."""
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("RssAnon:"):
                return int(line.split()[1]) * 1024
    return 0


def cost_of(*words: str | Path, cores: set[int] | None = None) -> Cost:
    started, heap = time.perf_counter(), 0
    pin = partial(os.sched_setaffinity, 0, cores) if cores else None
    with subprocess.Popen([*CLPROF, *words], stdout=subprocess.DEVNULL, preexec_fn=pin) as child:
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            heap = max(heap, _heap_bytes(child.pid))
            time.sleep(0.005)
    if ended[1]:
        raise BenchmarkError(f"clprof {' '.join(map(str, words))} failed.")
    return Cost(time.perf_counter() - started, ended[2].ru_utime + ended[2].ru_stime, heap)


def floor_of(trace: Path) -> Cost:
    return Cost(*map(float, run([sys.executable, Path(__file__).with_name("floor.py"), trace]).split()))


@dataclass(frozen=True)
class Scale:
    bench: Bench
    rounds: int

    def record(self, name: str, *words: object) -> Path:
        trace = self.bench.scratch / name
        command = [*CLPROF, "record", "-o", trace, "--", self.bench.host, *map(str, words)]
        run(command, {"TEST_PLATFORM": self.bench.platform})
        return trace

    @cached_property
    def tiny(self) -> Path:
        return self.record("tiny", "launches", 1)

    @cached_property
    def loop(self) -> Path:
        return self.record("loop", "launches", CALLS // CALLS_PER_LAUNCH)

    def medians(self, title: str, trials: Mapping[str, Callable[[], Cost]]) -> dict[str, Cost]:
        print(f"\n{title}", flush=True)
        results = [{name: trial() for name, trial in trials.items()} for _ in range(self.rounds)]
        by_name = {name: zip(*(result[name] for result in results), strict=True) for name in trials}
        costs = {name: Cost(*map(statistics.median, figures)) for name, figures in by_name.items()}
        for name, cost in costs.items():
            heap = f"{size(cost.heap_bytes)} of heap" if cost.heap_bytes else ""
            print(f"  {name:<30}{cost.wall_s:>7.2f} s wall {cost.cpu_s:>7.2f} s CPU   {heap}".rstrip())
        return costs


def _ratio(label: str, cost: Cost, base: Cost, start: Cost, base_start: Cost | None = None) -> None:
    less = base_start or Cost(0, 0)
    wall, cpu = ((cost[at] - start[at]) / (base[at] - less[at]) for at in (0, 1))
    print(f"  {label:<30}{wall:>7.2f} × wall {cpu:>7.2f} × CPU", flush=True)


def _against_pyarrow(scale: Scale, title: str, trace: Path) -> None:
    trials = {
        "start-up": partial(cost_of, "report", scale.tiny),
        "report": partial(cost_of, "report", trace),
        "pyarrow, less its start-up": partial(floor_of, trace),
    }
    start, report, floor = scale.medians(f"{title}, {size(folder_bytes(trace))}", trials).values()
    _ratio("report less start-up / pyarrow", report, floor, start)


def loop(scale: Scale) -> None:
    _against_pyarrow(scale, f"{CALLS:,} calls of the launch loop", scale.loop)


def threads(scale: Scale) -> None:
    trace = scale.record("threads", "calls", CALLS // THREADS, THREADS)
    _against_pyarrow(scale, f"{CALLS:,} calls from {THREADS} threads", trace)
    shutil.rmtree(trace)


def growth(scale: Scale) -> None:
    large = traces.repeated(scale.loop, scale.bench.scratch / "large", REPEATS)
    os.sync()
    sizes = {"start-up": scale.tiny, "once": scale.loop, f"{REPEATS} times": large}
    title = f"The launch loop repeated to {REPEATS * CALLS:,} calls, {size(folder_bytes(large))}"
    trials = {name: partial(cost_of, "report", trace) for name, trace in sizes.items()}
    start, once, many = scale.medians(title, trials).values()
    _ratio("growth, less start-up", many, once, start, start)
    shutil.rmtree(large)


def ranks(scale: Scale) -> None:
    from distributed import LocalCluster

    one = scale.record("rank", "launches", LAUNCHES_PER_RANK)
    report = partial(cost_of, "report", traces.as_job(one, scale.bench.scratch / "job", RANKS))
    cores = os.sched_getaffinity(0)
    with LocalCluster(
        n_workers=len(cores), threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        trials = {
            "1 core": partial(report, cores={min(cores)}),
            f"{len(cores)} cores": report,
            f"{len(cores)} Dask workers (CPU: client)": partial(
                report, "--scheduler", cluster.scheduler_address
            ),
        }
        scale.medians(f"{RANKS:,} simulated ranks of {LAUNCHES_PER_RANK:,} launches", trials)


def parquet(scale: Scale) -> None:
    output = scale.bench.scratch / "parquet"

    def export() -> Cost:
        shutil.rmtree(output, ignore_errors=True)
        return cost_of("export", scale.loop, "--format", "parquet", "-o", output)

    scale.medians(f"{CALLS:,} calls of the launch loop as Parquet", {"export": export})
    print(f"  {folder_bytes(output) / CALLS:.1f} bytes a call, from {folder_bytes(scale.loop) / CALLS:.1f}")


PARTS = {"loop": loop, "threads": threads, "growth": growth, "ranks": ranks, "parquet": parquet}


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; repeatable")
    parser.add_argument("--platform", metavar="WORD", default="", help="a word in the platform's name")
    parser.add_argument("--rounds", metavar="N", type=int, default=5, help="(default: 5)")
    args = parser.parse_args(words)
    # As after an installation; the environment may forbid Python to keep its bytecode.
    compileall.compile_dir(Path(pyanalysis.__file__).parent, quiet=2)
    with tempfile.TemporaryDirectory(prefix="clprof-bench-") as scratch:
        scale = Scale(Bench(Path(scratch), args.platform, use_cpu_time=False), max(args.rounds, 1))
        try:
            scale.bench.build()
            print(f"{scale.bench.device()}; medians of {scale.rounds}")
            for name in args.only or PARTS:
                PARTS[name](scale)
        except OSError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
