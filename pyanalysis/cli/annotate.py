"""Show a kernel's source with each line's time and figures in the margin.

It needs no device, and runs none of the trace's code.
"""

import argparse
import sys

from pyanalysis.cli import _damage, _options
from pyanalysis.report import model
from pyanalysis.report.text import annotate


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _options.add_kernel(parser, required=True)
    _options.add_arch(parser)
    parser.add_argument(
        "--asm",
        action="store_true",
        help="show each line's machine code: with its time and stalls, or as compiled for --arch",
    )
    parser.add_argument(
        "--all",
        action="store_true",
        help="show every profiled build and shape, not just the hottest; with --asm, every instruction",
    )


def execute(args: argparse.Namespace) -> int:
    with _damage.opened(args.trace) as trace:
        report = model.build(trace, arch=args.arch).only(args.kernel)
        annotate.write(report, sys.stdout, everything=args.all, asm=args.asm)
        return 0
