"""Compare two traces kernel by kernel, and tell change from noise.

Kernels are matched by name, so their source, options or device may differ.
"""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from pyanalysis.cli import _options
from pyanalysis.cli._output import say
from pyanalysis.compare.traces import KernelChange
from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.report import wording
from pyanalysis.report.diff import json, model, text
from pyanalysis.trace.reader import TraceReader


def _percentage(word: str) -> float:
    value = _options.real(word.removesuffix("%"))
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"'{word}' is not a percentage from 0 up, such as 5 or 2.5")
    return value


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", type=Path, help="the trace to compare with")
    parser.add_argument("new", metavar="NEW", type=Path, help="the trace after the change")
    parser.add_argument(
        "--fail-above",
        metavar="PERCENT",
        type=_percentage,
        help="exit with 1 if a kernel's launches slowed by more than this, and by more than noise",
    )
    parser.add_argument(
        "--fail-unsure",
        action="store_true",
        help="with --fail-above, also exit with 1 if a kernel is over the limit and too noisy to be sure",
    )
    _options.add_kernel(parser)
    _options.add_arch(parser)
    parser.add_argument("--all", action="store_true", help="show every kernel, changed figure and finding")
    _options.add_text_or_json(parser)


def execute(args: argparse.Namespace) -> int:
    is_gate = args.fail_above is not None
    if args.fail_unsure and not is_gate:
        raise UsageError("--fail-unsure needs a limit. Add one, such as --fail-above 5.")
    found = model.build(TraceReader(args.old), TraceReader(args.new), pattern=args.kernel, arch=args.arch)
    limit = args.fail_above / 100 if is_gate else math.inf
    unsure = found.slower_than(limit, "unsure")
    failing = found.slower_than(limit) + (unsure if args.fail_unsure else [])
    if args.format == "json":
        json.write(found, sys.stdout, failing if is_gate else None)
    else:
        text.write(found, sys.stdout, everything=args.all)
    sys.stdout.flush()
    if failing:
        raise ClprofError(f"slower than --fail-above {args.fail_above:g} allows: {_changes(failing)}.")
    if unsure:
        say(f"over the limit but within noise: {_changes(unsure)}. Add --fail-unsure to fail on that.")
    # A gate that compared nothing must not pass, unless it names kernels that the baseline predates.
    is_new = args.kernel is not None and {one.verdict for one in found.kernels} == {"added"}
    if is_gate and not is_new and all(one.change is None for one in found.kernels):
        raise ClprofError(
            "no kernel has valid times in both traces, so --fail-above has nothing to judge. "
            "Record the same program in both."
        )
    return 0


def _changes(kernels: Sequence[KernelChange]) -> str:
    return wording.some_of([f"{one.label} by {text.spell_change(one.change)}" for one in kernels])
