"""Show where the time went, why the hot kernels are slow, and what to change.

It needs no device, and runs none of the trace's code.
"""

import argparse
import importlib
import io
import sys
from pathlib import Path
from typing import TextIO

from pyanalysis.cli import _options
from pyanalysis.report import model
from pyanalysis.trace.reader import Trace

FORMATS = ("text", "json")
"""Each is a module of `pyanalysis.report` with a function `write(report, stream)`."""


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _options.add_arch(parser)
    parser.add_argument(
        "--registers", metavar="N", type=_options.natural, help="model occupancy for N registers a work-item"
    )
    _options.add_kernel(parser)
    parser.add_argument("--all", action="store_true", help="show everything, not just a screenful of text")
    parser.add_argument("--format", choices=FORMATS, default="text", help="(default: text)")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="write to FILE, not to stdout")
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="read the processes on this Dask cluster, not on local cores"
    )


def execute(args: argparse.Namespace) -> int:
    report = model.build(
        Trace(args.trace), arch=args.arch, registers=args.registers, scheduler=args.scheduler
    )
    if args.kernel is not None:
        report = report.only(args.kernel)
    if args.output is None:
        _render(report, args, sys.stdout)
        return 0
    # Rendered first, so that a failure leaves an earlier file as it was.
    content = io.StringIO()
    _render(report, args, content)
    args.output.write_text(content.getvalue(), encoding="utf-8", errors="backslashreplace")
    return 0


def _render(report: model.Report, args: argparse.Namespace, stream: TextIO) -> None:
    renderer = importlib.import_module(f"pyanalysis.report.{args.format}")
    options = {"everything": args.all or args.kernel is not None} if args.format == "text" else {}
    renderer.write(report, stream, **options)
