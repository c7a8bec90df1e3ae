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
from pyanalysis.cli._output import replacing, say
from pyanalysis.errors import UsageError
from pyanalysis.report import model, wording
from pyanalysis.text import printable
from pyanalysis.trace.reader import Trace

FORMATS = ("text", "json", "csv", "html")
"""Each is a module of `pyanalysis.report` with a function `write(report, stream)`."""
CSV_TABLES = (
    *("kernels", "shapes", "transfers", "calls", "call-sites", "ranges"),
    *("profiles", "lines", "comparisons", "findings", "processes", "ranks", "notes"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _options.add_arch(parser)
    parser.add_argument(
        "--registers", metavar="N", type=_options.natural, help="model occupancy for N registers a work-item"
    )
    _options.add_kernel(parser)
    parser.add_argument("--all", action="store_true", help="show everything, not just a screenful of text")
    parser.add_argument("--format", choices=FORMATS, default="text", help="(default: text)")
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="read the processes on this Dask cluster, not on local cores"
    )
    parser.add_argument(
        "--table",
        metavar="NAME",
        choices=CSV_TABLES,
        help=f"for CSV: {', '.join(CSV_TABLES)} (default: kernels)",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=Path,
        help="write to FILE, not to stdout (default for HTML on a terminal: TRACE.html)",
    )


def execute(args: argparse.Namespace) -> int:
    if args.table and args.format != "csv":
        raise UsageError("--table chooses a table for CSV. Add --format csv.")
    report = model.build(
        Trace(args.trace), arch=args.arch, registers=args.registers, scheduler=args.scheduler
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
    renderer = importlib.import_module(f"pyanalysis.report.{args.format}")
    options: dict[str, dict[str, object]] = {
        "text": {"everything": args.all or args.kernel is not None},
        "csv": {"table": args.table or "kernels"},
    }
    renderer.write(report, stream, **options.get(args.format, {}))
