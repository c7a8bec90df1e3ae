"""Run a trace's checkpointed launches again, to measure them and check their output.

This runs the code in the trace, so replay only traces that you trust.
"""

import argparse
from dataclasses import replace

from pyanalysis.cli import _options, _replay_options, _replaying
from pyanalysis.replay.session import replay_trace
from pyanalysis.report.suggestions import Commands
from pyanalysis.sections.counters.analysis import counter_notes, raw_counters
from pyanalysis.text import count, duration, printable
from pyanalysis.trace.checkpoints import Checkpoint, Verdict
from pyanalysis.trace.reader import Trace
from pyanalysis.worker.client import Worker


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    which = parser.add_mutually_exclusive_group()
    _options.add_kernel(which)
    which.add_argument(
        "--all", action="store_true", help="every checkpoint (default: the ten hottest kernels)"
    )
    _replay_options.add_settings(parser)
    _options.add_counters(parser)
    parser.add_argument("--list-counters", action="store_true", help="list the device's hardware counters")


def execute(args: argparse.Namespace) -> int:
    if args.list_counters:
        return _list_counters(args.device)
    trace = Trace(args.trace)
    settings = replace(_replaying.settings(args), counters=args.counters)
    replayed = replay_trace(trace.path, args.kernel, args.all, settings)
    if not replayed:
        raise _replaying.nothing_to_replay(trace, args.kernel)
    for checkpoint, verdict in replayed:
        for line in _lines(checkpoint, verdict):
            print(printable(line))
    for note in dict.fromkeys(
        note for checkpoint, _ in replayed for note in counter_notes(checkpoint.replay)
    ):
        print(printable(note))
    print(printable(f"Next: {Commands(trace.path, ()).on_trace('report')}"))
    return 0


def _list_counters(device: str | None) -> int:
    with Worker() as worker:
        counters = worker.call("replay.counted.catalogue", device)
    for counter in counters:
        print(printable(f"{counter.name:<60} {counter.description}"))
    print("Next: clprof replay --counters basic,NAME,...")
    return 0


def _lines(checkpoint: Checkpoint, verdict: Verdict) -> list[str]:
    time_ns = checkpoint.replay_ns()
    timing = f", {duration(time_ns)}" if time_ns else ""
    place = f" on {verdict.device}" if verdict.same_device is False else ""
    counters = len(raw_counters(checkpoint.replay))
    read = f", {count(counters, 'hardware counter')}" if counters else ""
    lines = [f"{_replaying.title(checkpoint)}: {verdict.status}{timing}{read}{place}"]
    if verdict.reason:
        lines.append(f"  {verdict.reason}")
    if verdict.instrumented_reason and verdict.instrumented_status != verdict.status:
        lines.append(f"  instrumented passes: {verdict.instrumented_status}: {verdict.instrumented_reason}")
    return lines
