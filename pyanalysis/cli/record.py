"""Run a program and log every OpenCL call and command.

The program keeps stdin, stdout and its exit status. A selection implies --checkpoint.
"""

import argparse

from pyanalysis.cli import _recording
from pyanalysis.record.child import end_like


def configure(parser: argparse.ArgumentParser) -> None:
    _recording.add_output(parser)
    _recording.add_layer_options(parser)
    _recording.add_replace(parser)
    _recording.add_command(parser)


def execute(args: argparse.Namespace) -> int:
    recording = _recording.record(_recording.request(args, "record", checkpoint=args.checkpoint))
    _recording.end_without_replay(recording)
    return end_like(recording.returncode)
