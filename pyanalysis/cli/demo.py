"""Profile a built-in example: a slow kernel, and the same one fixed."""

import argparse
import os
import sys

from pyanalysis import demo
from pyanalysis.cli import _options, _recording
from pyanalysis.cli._profiling import Profiling
from pyanalysis.errors import ClprofError
from pyanalysis.record.child import describe_end
from pyanalysis.record.session import RecordRequest


def configure(parser: argparse.ArgumentParser) -> None:
    _recording.add_output(parser)
    _options.add_arch(parser)


def execute(args: argparse.Namespace) -> int:
    _recording.check_arch(args.arch)
    demo.require_device()
    os.environ.update(demo.FROM_SOURCE)
    print(f"Profiling the kernels in {demo.KERNELS}", flush=True)
    request = RecordRequest(demo.COMMAND, {"checkpoint": True}, args.output, args.overwrite, name="demo")
    recording = _recording.record(request, then_replays=True)
    if recording.returncode:
        raise ClprofError(
            f"the example {describe_end(recording.returncode)}. `clprof doctor` checks this machine."
        )
    if recording.cause or not recording.trace:
        return ClprofError.exit_status
    print(flush=True)
    profiling = Profiling(recording.trace)
    with profiling.replayed() as is_whole:
        profiling.report(sys.stdout, args.arch)
    if not is_whole:
        return ClprofError.exit_status
    print("\nTo profile a program of your own: clprof run -- APP ARGS...")
    return 0
