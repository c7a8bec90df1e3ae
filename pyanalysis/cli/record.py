"""Run a program and log every OpenCL call and command.

The program keeps stdin, stdout and its exit status. A selection implies --checkpoint.
"""

import argparse

from pyanalysis.cli import _options, _recording
from pyanalysis.record.child import end_like


def configure(parser: argparse.ArgumentParser) -> None:
    _recording.add_output(parser)
    parser.add_argument("--checkpoint", action="store_true", help="keep launches' data for `clprof replay`")
    _options.add_selection(parser)
    _recording.add_way_in(parser)
    _recording.add_command(parser)


def execute(args: argparse.Namespace) -> int:
    recording = _recording.record(_recording.request(args, "record", checkpoint=args.checkpoint))
    _recording.print_summary(recording)
    return end_like(recording.returncode)
