"""What recording costs. Runs are interleaved, and each figure is a median."""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from benchmarks.overhead.runs import Bench, Core, Tool
from benchmarks.running import CLPROF, folder_bytes, run
from pyanalysis.progress import track

CALLS = 500_000
LAUNCHES = 50_000
CALLS_PER_LAUNCH = 7
SAMPLE_EVERY = 32
PLAIN = Tool()


def _medians(title: str, rounds: int, trials: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    results = [{name: trial() for name, trial in trials.items()} for _ in track(range(rounds), title)]
    print(f"\n{title}")
    return {name: statistics.median(result[name] for result in results) for name in trials}


def _line(label: str, figure: str, remark: str = "") -> None:
    print(f"  {label:<30}{figure:>12}   {remark}".rstrip(), flush=True)


def _peers(path: Path | None) -> dict[str, Tool]:
    if path is None:
        return {}
    prefix = [str(path), "--quiet", "--dump-dir", "{}"]
    return {"peer": Tool([*prefix, "-ccl", "-cdt"]), "peer, totals only": Tool([*prefix, "-h"])}


def per_call(bench: Bench, rounds: int, peers: Mapping[str, Tool]) -> None:
    tools = {"untraced": PLAIN, "clprof": bench.layer(), "clprof, idle": bench.idle_layer(), **peers}
    trials = {name: partial(bench.turn_ns, tool, "calls", CALLS) for name, tool in tools.items()}
    trials["floor"] = partial(bench.turn_ns, PLAIN, "clock", CALLS)
    ns = _medians("Added to a clSetKernelArg", rounds, trials)
    plain, floor = ns.pop("untraced"), ns.pop("floor")
    _line("untraced, in all", f"{plain:.1f} ns")
    _line("two clock_gettime calls", f"{floor:.1f} ns")
    for name, total in ns.items():
        added = total - plain
        remark = f"{total / plain:.1f}× untraced, {added / floor:.2f}× the two readings"
        versus = f", {added / (ns['clprof'] - plain):.1f}× clprof's" if name in peers else ""
        _line(name, f"{added:.1f} ns", remark + versus)


def threads(bench: Bench, rounds: int, _: Mapping[str, Tool]) -> None:
    most = min(8, len(os.sched_getaffinity(0)))
    trials = {
        f"{name} {count}": partial(bench.turn_ns, tool, "calls", CALLS, count)
        for name, tool in (("untraced", PLAIN), ("clprof", bench.layer()))
        for count in (1, most)
    }
    ns = _medians("The same from several threads", rounds, trials)
    one, many = (ns[f"clprof {count}"] - ns[f"untraced {count}"] for count in (1, most))
    _line("1 thread", f"{one:.1f} ns")
    _line(f"{most} threads", f"{many:.1f} ns", f"{many / one:.2f}× one thread's")


def launches(bench: Bench, rounds: int, peers: Mapping[str, Tool]) -> None:
    if not bench.device().startswith(("pthread", "cpu")):
        _launch_loop(bench, rounds, peers, "", None)
        return
    # PoCL shares one core with the host, so that no cost hides behind its work.
    index = max(os.sched_getaffinity(0))
    _launch_loop(bench, rounds, peers, ", on one core", Core(index, preempts=True))
    _launch_loop(bench, rounds, peers, ", on one core under SCHED_BATCH", Core(index, preempts=False))


def _launch_loop(bench: Bench, rounds: int, peers: Mapping[str, Tool], where: str, core: Core | None) -> None:
    tools = {"untraced": PLAIN, "clprof": bench.layer()}
    tools[f"clprof --time-every {SAMPLE_EVERY}"] = bench.layer(time_every=SAMPLE_EVERY)
    tools["clprof, logging alone"] = bench.layer(time_every=LAUNCHES)
    tools |= {name: tool for name, tool in peers.items() if name == "peer"}
    trials = {
        name: partial(bench.turn_ns, tool, "launches", LAUNCHES, core=core) for name, tool in tools.items()
    }
    trials["floor"] = partial(bench.turn_ns, PLAIN, "floor", LAUNCHES, core=core)
    trials[f"floor, timing one in {SAMPLE_EVERY}"] = partial(
        bench.turn_ns, PLAIN, "sparse", LAUNCHES, core=core
    )
    trials["floor, timing each call too"] = partial(bench.turn_ns, PLAIN, "clocked", LAUNCHES, core=core)
    ns = _medians(f"A turn of the launch loop{where}", rounds, trials)
    for name, turn in ns.items():
        _line(
            name,
            f"{turn / 1e3:.2f} µs",
            f"{turn / ns['untraced']:.2f}× untraced, {turn / ns['floor']:.2f}× floor",
        )


def disk(bench: Bench, _: int, peers: Mapping[str, Tool]) -> None:
    print("\nOn disk for each call of the launch loop")
    turns = 4 * LAUNCHES

    def show(name: str, folder: Path) -> None:
        _line(name, f"{folder_bytes(folder) / (turns * CALLS_PER_LAUNCH):.1f} B")

    bench.turn_ns(bench.layer(), "launches", turns)
    show("clprof", bench.output)
    run([*CLPROF, "export", bench.output, "--format", "parquet", "-o", bench.scratch / "parquet"])
    show("clprof, as Parquet", bench.scratch / "parquet")
    if peers:
        bench.turn_ns(peers["peer"], "launches", turns)
        show("peer", bench.output)


def start(bench: Bench, rounds: int, _: Mapping[str, Tool]) -> None:
    recorded = [*CLPROF, "record", "-o", str(bench.output), "--"]
    prefixes = {"untraced": [], "clprof": recorded}
    titles = {False: "Until a short program has its result", True: "Until it has ended, with the summary"}
    for to_the_end, title in titles.items():
        trials = {name: partial(bench.short_run_ms, prefix, to_the_end) for name, prefix in prefixes.items()}
        ms = _medians(title, rounds, trials)
        _line("untraced", f"{ms['untraced']:.0f} ms")
        _line("added by clprof record", f"{ms['clprof'] - ms['untraced']:.0f} ms")


PARTS = {"calls": per_call, "threads": threads, "launches": launches, "start": start, "disk": disk}


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overhead", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; repeatable")
    parser.add_argument(
        "--peer", metavar="PATH", type=Path, help="cliloader, of Intel's OpenCL Intercept Layer"
    )
    parser.add_argument("--platform", metavar="WORD", default="", help="a word in the platform's name")
    parser.add_argument("--rounds", metavar="N", type=int, default=9, help="(default: 9)")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    args = parser.parse_args(words)
    with tempfile.TemporaryDirectory(prefix="clprof-bench-") as scratch:
        bench = Bench(Path(scratch), args.platform, args.cpu_time)
        try:
            bench.build()
            print(f"{bench.device()}; medians of {args.rounds}; {'CPU' if args.cpu_time else 'wall'} time")
            for name in args.only or PARTS:
                PARTS[name](bench, max(args.rounds, 1), _peers(args.peer))
        except OSError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
