"""Look for data races, divergent barriers, overruns and uninitialised reads in a trace's kernels.

Sampled work-items of each checkpoint run on Oclgrind. The results stay in the trace, and the report shows
them. It exits with 1 if a kernel has an error, or if nothing could be checked. This runs the code in the
trace, so check only traces that you trust.
"""

import argparse
import sys

from pyanalysis.check.session import check_trace
from pyanalysis.cli import _damage, _options, _replay_options, _replaying
from pyanalysis.errors import ClprofError
from pyanalysis.replay import selection
from pyanalysis.report import check, model, wording
from pyanalysis.text import count

_DEFAULT_SECONDS = 8


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _options.add_kernel(parser)
    parser.add_argument(
        "--time",
        metavar="SECONDS",
        type=_replay_options.seconds,
        default=_DEFAULT_SECONDS,
        help="the time for each kernel, which its checkpoints share (default: %(default)s)",
    )
    _options.add_text_or_json(parser)


def execute(args: argparse.Namespace) -> int:
    with _damage.opened(args.trace) as trace:
        chosen = selection.candidates(trace, args.kernel)
        if all(one.checkpoint.skipped is not None for one in chosen):
            raise _replaying.nothing_to_replay(trace, args.kernel)
        checked = check_trace(trace, chosen, args.time)
        report = model.build(trace)
        report = report if args.kernel is None else report.only(args.kernel)
        (check.write_json if args.format == "json" else check.write_text)(report, checked, sys.stdout)
        sys.stdout.flush()
        if errors := check.kernel_errors(report, checked):
            kernels = wording.some_of(list(dict.fromkeys(one.kernel or "" for one in errors)))
            raise ClprofError(f"found {count(len(errors), 'error')}, in {kernels}.")
        if not any(one.coverage.checked_groups for one in checked):
            raise ClprofError("no launch could be checked, for the reasons above.")
        return 0
