"""Write a trace in a format that other tools open.

`perfetto` is one file for ui.perfetto.dev, with every call, command and range. `parquet` is a folder with
every table, for data-frame and SQL tools.
"""

import argparse
import sys

from pyanalysis import progress
from pyanalysis.cli import _damage, _options
from pyanalysis.cli._output import replacing, say
from pyanalysis.export import parquet, perfetto
from pyanalysis.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    parser.add_argument("--format", choices=("perfetto", "parquet"), required=True, help="what to write")
    _options.add_output(parser, "PATH", "the file, or for Parquet a new folder", required=True)


def execute(args: argparse.Namespace) -> int:
    with _damage.opened(args.trace) as trace:
        if args.format == "parquet":
            parquet.write(trace, args.output)
            advice = f"read a table, as with pyarrow.parquet.read_table({str(args.output / 'calls')!r})"
        else:
            with progress.step("Exporting"), replacing(args.output) as stream:
                perfetto.write(trace, stream)
            advice = f"open {args.output} at https://ui.perfetto.dev"
        for gap in dict.fromkeys(gap for process in trace.processes for gap in process.gaps):
            say(gap)
    print(f"Next, {printable(advice)}", file=sys.stderr)
    return 0
