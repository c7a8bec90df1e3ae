"""Profile a program: record it, replay its hottest kernels, try changes, and report.

The program keeps stdin, stdout and its exit status; the report goes to stderr.
"""

import argparse
import sys

from pyanalysis.cli import _compiling, _options, _recording, _replay_options
from pyanalysis.cli._profiling import Profiling
from pyanalysis.record.child import end_like

_TUNE_S = 5.0


def _seconds_or_none(text: str) -> float:
    return 0 if _options.real(text) == 0 else _replay_options.seconds(text)


def configure(parser: argparse.ArgumentParser) -> None:
    _recording.add_output(parser)
    _options.add_arch(parser)
    _options.add_counters(parser)
    parser.add_argument(
        "--tune-time",
        metavar="SECONDS",
        type=_seconds_or_none,
        help=f"for the most promising changes; 0 tries none (default: {_TUNE_S:g}, or 0 with --replace)",
    )
    _recording.add_layer_options(parser, always_checkpoints=True)
    _recording.add_replace(parser)
    _recording.add_command(parser)


def execute(args: argparse.Namespace) -> int:
    args.arch = args.arch or args.pose
    request = _recording.request(args, "run", checkpoint=True)
    _recording.check_arch(args.arch)
    tune_s = args.tune_time if args.tune_time is not None else 0 if args.replace else _TUNE_S
    recording = _recording.record(request, then_replays=True)
    if recording.trace and sys.stderr and not (recording.cause or recording.job or recording.told_to_stop):
        profiling = Profiling(recording.trace)
        replay = profiling.replayed(everything=_recording.selects(args), counters=args.counters)
        with _recording.only_reported(), replay as is_whole:
            if is_whole and tune_s:
                profiling.tune(tune_s)
            if is_whole and args.arch is not None:
                with _recording.only_reported():
                    _compiling.compile_replayed(recording.trace, args.arch)
            profiling.report(sys.stderr, args.arch)
    else:
        _recording.end_without_replay(recording)
    return end_like(recording.returncode)
