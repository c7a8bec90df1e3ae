"""Profile a program: record it, replay its hottest kernels, and report.

The program keeps stdin, stdout and its exit status; the report goes to stderr.
"""

import argparse
import sys

from pyanalysis.cli import _options, _recording
from pyanalysis.record.child import end_like


def configure(parser: argparse.ArgumentParser) -> None:
    _recording.add_output(parser)
    _options.add_arch(parser)
    _options.add_counters(parser)
    _recording.add_layer_options(parser, always_checkpoints=True)
    _recording.add_replace(parser)
    _recording.add_command(parser)


def execute(args: argparse.Namespace) -> int:
    request = _recording.request(args, "run", checkpoint=True)
    _recording.check_arch(args.arch)
    recording = _recording.record(request)
    if recording.trace and sys.stderr and not (recording.cause or recording.job or recording.told_to_stop):
        with _recording.only_reported():
            _recording.replay(recording.trace, everything=_recording.selects(args), counters=args.counters)
            _recording.report(recording.trace, sys.stderr, args.arch)
    else:
        _recording.print_summary(recording)
    return end_like(recording.returncode)
