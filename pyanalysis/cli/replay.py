"""Run a trace's checkpointed launches again, to measure them and check their output.

This runs the code in the trace, so replay only traces that you trust.
"""

import argparse
import shlex

from pyanalysis.cli import _options, _replaying
from pyanalysis.replay.session import replay_trace
from pyanalysis.text import duration, printable
from pyanalysis.trace.checkpoints import Checkpoint, Verdict
from pyanalysis.trace.reader import Trace


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    which = parser.add_mutually_exclusive_group()
    _options.add_kernel(which)
    which.add_argument(
        "--all", action="store_true", help="every checkpoint (default: the ten hottest kernels)"
    )
    _replaying.add_settings(parser)


def execute(args: argparse.Namespace) -> int:
    trace = Trace(args.trace)
    replayed = replay_trace(trace.path, args.kernel, args.all, _replaying.settings(args))
    if not replayed:
        raise _replaying.nothing_to_replay(trace, args.kernel)
    for checkpoint, verdict in replayed:
        for line in _lines(checkpoint, verdict):
            print(printable(line))
    print(f"Next: clprof report {printable(shlex.quote(str(trace.path)))}")
    return 0


def _lines(checkpoint: Checkpoint, verdict: Verdict) -> list[str]:
    time_ns = checkpoint.replay_ns()
    timing = f", {duration(time_ns)}" if time_ns else ""
    place = f" on {verdict.device}" if verdict.same_device is False else ""
    lines = [f"{_replaying.title(checkpoint)}: {verdict.status}{timing}{place}"]
    if verdict.reason:
        lines.append(f"  {verdict.reason}")
    if verdict.instrumented_reason and verdict.instrumented_status != verdict.status:
        lines.append(f"  instrumented passes: {verdict.instrumented_status}: {verdict.instrumented_reason}")
    return lines
