"""Show a kernel's source with its figures in the margin.

It needs no device, and runs none of the trace's code.
"""

import argparse
import sys

from pyanalysis.cli import _options
from pyanalysis.report import model
from pyanalysis.report.text import annotate
from pyanalysis.trace.reader import TraceReader


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _options.add_kernel(parser, required=True)
    _options.add_arch(parser)
    parser.add_argument(
        "--all", action="store_true", help="show every profiled build and launch shape, not just the hottest"
    )


def execute(args: argparse.Namespace) -> int:
    report = model.build(TraceReader(args.trace), arch=args.arch).only(args.kernel)
    annotate.write(report, sys.stdout, everything=args.all)
    return 0
