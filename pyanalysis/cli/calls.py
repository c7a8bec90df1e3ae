"""List the OpenCL calls with their arguments, as strace would."""

import argparse
import shlex
import sys

from pyanalysis.cli import _damage, _options
from pyanalysis.cli._output import say
from pyanalysis.errors import UsageError
from pyanalysis.export import call_log
from pyanalysis.report.suggestions import Commands
from pyanalysis.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    parser.add_argument(
        "-f",
        "--function",
        metavar="GLOB",
        action="append",
        help="only these, such as 'clEnqueue*'; repeatable",
    )
    parser.add_argument(
        "-t",
        "--thread",
        metavar="ID",
        type=_options.natural,
        action="append",
        help="only this thread; repeatable",
    )
    parser.add_argument("-p", "--pid", metavar="ID", type=_options.natural, help="only this process")
    parser.add_argument("-e", "--errors", action="store_true", help="only calls that failed")
    parser.add_argument("--names", action="store_true", help="show the parameters' names")


def execute(args: argparse.Namespace) -> int:
    with _damage.opened(args.trace) as trace:
        processes = [process for process in trace.processes if args.pid in (None, process.pid)]
        if trace.processes and not processes:
            known = ", ".join(str(process.pid) for process in trace.processes[:20])
            raise UsageError(f"{trace.path} has no process {args.pid}. It has {known}.")
        wanted = call_log.Filter(args.function or (), args.thread or (), args.errors)
        found = False
        for process in processes:
            if len(processes) > 1:
                print(f"# process {process.pid}: {printable(shlex.join(process.command))}")
            for line in call_log.lines(process, wanted, with_names=args.names):
                print(line)
                found = True
        remarks = [remark for process in processes for remark in process.gaps]
        if not found:
            remarks.append("no call matches." if processes else f"{trace.path} holds no OpenCL call.")
        sys.stdout.flush()
        for remark in dict.fromkeys(remarks):
            say(remark)
    print(printable(f"Next: {Commands(trace.path, ()).on_trace('report')}"), file=sys.stderr)
    return 0
