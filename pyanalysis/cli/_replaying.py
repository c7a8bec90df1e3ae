"""What the verbs that work on checkpoints share."""

import argparse
import math
import shlex

from pyanalysis.errors import ClprofError
from pyanalysis.replay import choice
from pyanalysis.replay.request import Settings
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.reader import Trace

_MOST_NAMES = 8
_LONGEST_LIMIT_S = 1e6


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= _LONGEST_LIMIT_S:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0 and up to a million")
    return seconds


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        metavar="D",
        help="run here: cpu, gpu, part of a device's or platform's name, or PLATFORM:DEVICE such as 1:0 "
        "(default: the application's device, or the nearest to it)",
    )
    parser.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=_seconds,
        help="give up on a kernel that runs this long (default: 50 times its own time, at least 10 s)",
    )
    parser.add_argument(
        "--no-instrument",
        action="store_true",
        help="only time the kernel and check its output, which is quicker",
    )


def settings(args: argparse.Namespace) -> Settings:
    return Settings(device=args.device, time_limit_s=args.time_limit, instrument=not args.no_instrument)


def sizes(size: tuple[int, ...]) -> str:
    return "x".join(map(str, size))


def title(checkpoint: Checkpoint) -> str:
    return (
        f"{checkpoint.kernel.name}, launch {checkpoint.launch_index} ({sizes(checkpoint.shape.global_size)})"
    )


def nothing_to_replay(trace: Trace, pattern: str | None) -> ClprofError:
    """The one reason why no checkpoint can be used."""
    found = [one.checkpoint for one in choice.candidates(trace)]
    matching = [one.checkpoint for one in choice.candidates(trace, pattern)]
    if matching:
        return ClprofError(f"{title(matching[0])} was skipped: {matching[0].skipped}.")
    if found:
        names = list(dict.fromkeys(one.kernel.name for one in found))
        listing = ", ".join(names[:_MOST_NAMES]) + (" and more" if len(names) > _MOST_NAMES else "")
        return ClprofError(
            f"no checkpoint is of a kernel that matches '{pattern}'. {trace.path} has {listing}."
        )
    command = shlex.join(trace.processes[0].command) if trace.processes else "APP"
    return ClprofError(
        f"{trace.path} has no checkpoints. Record some with `clprof record --checkpoint -- {command}`."
    )
