"""Show where the time went, why the hot kernels are slow, and what to change.

It needs no device, and runs none of the trace's code.
"""

import argparse
import io
import sys
from pathlib import Path
from typing import TextIO

from pyanalysis.cli import _options
from pyanalysis.cli._output import replacing, say
from pyanalysis.errors import UsageError
from pyanalysis.report import csv, json, model, wording
from pyanalysis.text import printable
from pyanalysis.trace.reader import TraceReader


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _options.add_arch(parser)
    parser.add_argument(
        "--registers", metavar="N", type=_options.natural, help="model occupancy for N registers a work-item"
    )
    _options.add_kernel(parser)
    parser.add_argument("--all", action="store_true", help="show everything, not just a screenful of text")
    parser.add_argument(
        "--format", choices=("text", "json", "csv", "html"), default="text", help="(default: text)"
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="read the processes on this Dask cluster, not on local cores"
    )
    parser.add_argument(
        "--table",
        metavar="NAME",
        choices=list(csv.TABLES),
        help=f"for CSV: {', '.join(csv.TABLES)} (default: kernels)",
    )
    _options.add_output(
        parser, "FILE", "write to FILE, not to stdout (default for HTML on a terminal: TRACE.html)"
    )


def execute(args: argparse.Namespace) -> int:
    if args.table and args.format != "csv":
        raise UsageError("--table chooses a table for CSV. Add --format csv.")
    report = model.build(
        TraceReader(args.trace), arch=args.arch, registers=args.registers, scheduler=args.scheduler
    )
    if args.kernel is not None:
        report = report.only(args.kernel)
    # The other formats carry these themselves.
    for warning in wording.warnings(report) if args.format == "csv" else ():
        say(warning)
    output = args.output
    if output is None and args.format == "html" and sys.stdout.isatty():
        output = Path(f"{report.trace.resolve().name}.html")
    if output is None:
        if args.format != "text" and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        _render(report, args, sys.stdout)
        return 0
    content = io.StringIO()
    _render(report, args, content)
    with replacing(output) as stream:
        stream.write(content.getvalue().encode("utf-8", "backslashreplace"))
    if args.format == "html":
        print(f"Next, open {printable(str(output))} in a browser.", file=sys.stderr)
    return 0


def _render(report: model.Report, args: argparse.Namespace, stream: TextIO) -> None:
    # rich and jinja2 each take longer to import than a small trace takes to analyse.
    if args.format == "text":
        from pyanalysis.report import text

        text.write(report, stream, everything=args.all or args.kernel is not None)
    elif args.format == "html":
        from pyanalysis.report import html

        html.write(report, stream)
    elif args.format == "csv":
        csv.write(report, stream, table=args.table or "kernels")
    else:
        json.write(report, stream)
