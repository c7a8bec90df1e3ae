"""Run one checkpointed launch in this process, for perf, gdb, ncu or another tool to look at.

No other kernel runs, and the memory is restored before each repeat. It exits with 1 if the output is not the
application's. This runs the code in the trace, so launch only traces that you trust.
"""

import argparse
import signal
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from statistics import median

from pyanalysis.cli import _damage, _options, _replay_options, _replaying
from pyanalysis.cli._output import say
from pyanalysis.cuda.runner import CudaRunner
from pyanalysis.device import output_check, standalone
from pyanalysis.device.launch import Launch
from pyanalysis.device.request import Request, Settings, Variant
from pyanalysis.device.restored import Outcome, RestoredCheckpoint
from pyanalysis.errors import ClprofError
from pyanalysis.rebuild.edits import Edit
from pyanalysis.replay.session import verify_snapshots
from pyanalysis.text import duration, printable
from pyanalysis.trace.sources import remember_binary_sources
from pyanalysis.worker.errors import ReplayFailed


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _replay_options.add_launch(parser)
    _replay_options.add_device(parser)
    parser.add_argument(
        "--repeat", metavar="N", type=_options.positive, default=1, help="launch it N times (default: 1)"
    )
    parser.add_argument(
        "--lines", action="store_true", help="build with line tables, and keep the source where tools find it"
    )
    _replay_options.add_build_options(parser)
    parser.add_argument(
        "--cuda", action="store_true", help="launch its PTX through CUDA, where NVIDIA's tools see it"
    )


def execute(args: argparse.Namespace) -> int:
    with _damage.opened(args.trace) as trace:
        checkpoint = _replaying.chosen_launch(trace, args).checkpoint
        remember_binary_sources(trace.path)
        verify_snapshots(trace, [checkpoint])
        variant = Variant(Edit(options=args.options))
        request = Request(
            checkpoint.process.path.absolute(), checkpoint.id, None, Settings(args.device), variant
        )
        loaded = ExitStack()
        try:
            with standalone.building(request) as launch:
                runner, run = _runner(launch, args, loaded)
                if args.lines:
                    say(f"its lines are those of {', '.join(standalone.source_files(launch))}")
            # Python's own handler would wait for the end of a kernel that hangs.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            with loaded, standalone.driver_errors():
                outcomes = [run() for _ in range(args.repeat)]
                result = f"{_time(outcomes)} on {launch.device.name.strip()}; {_output(runner, outcomes)}"
        except ReplayFailed as error:
            raise ClprofError(f"{_replaying.title(checkpoint)} cannot be launched: {error}.") from None
        print(printable(f"{_replaying.title(checkpoint)}: {result}"))
        return 0 if all(one.matches for one in outcomes) else 1


def _runner(
    launch: Launch, args: argparse.Namespace, loaded: ExitStack
) -> tuple[RestoredCheckpoint, standalone.Run]:
    if args.cuda:
        runner = loaded.enter_context(CudaRunner(launch, on_disk=args.lines))
        return runner, partial(runner.run, "plain")
    return launch.runner, standalone.through_opencl(launch, with_lines=args.lines)


def _time(outcomes: Sequence[Outcome]) -> str:
    times_ns = [one.device_ns for one in outcomes if one.device_ns]
    if not times_ns:
        return "no valid time"
    return duration(median(times_ns)) + (f", the median of {len(times_ns):,}," if len(times_ns) > 1 else "")


def _output(runner: RestoredCheckpoint, outcomes: Sequence[Outcome]) -> str:
    wrong = sum(not one.matches for one in outcomes)
    if not wrong:
        return "its output is the application's"
    if len({one.state for one in outcomes}) > 1:
        return f"its output varies, and was not the application's in {wrong:,} of {len(outcomes):,} launches"
    return output_check.difference(runner)
