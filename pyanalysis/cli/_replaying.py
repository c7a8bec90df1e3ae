"""What the verbs that work on checkpoints share."""

import argparse
import math
import shlex

from pyanalysis.cli import _options
from pyanalysis.errors import ClprofError
from pyanalysis.replay import choice
from pyanalysis.replay.request import Settings
from pyanalysis.report.wording import some_of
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


def add_launch(parser: argparse.ArgumentParser) -> None:
    _options.add_kernel(parser, required=True)
    parser.add_argument(
        "--launch-index",
        metavar="N",
        type=_options.natural,
        help="the launch that reports give this number (default: one of the hottest kernel and shape)",
    )


def chosen_launch(trace: Trace, args: argparse.Namespace) -> choice.Candidate:
    """The one launch that the options of `add_launch` mean."""
    matching = choice.candidates(trace, args.kernel)
    usable = [one for one in matching if one.checkpoint.skipped is None]
    if not usable:
        raise nothing_to_replay(trace, args.kernel)
    if args.launch_index is None:
        return choice.hottest(usable)[0]
    for one in usable:
        if one.checkpoint.launch_index == args.launch_index:
            return one
    indices = sorted({one.checkpoint.launch_index for one in usable})
    raise ClprofError(
        f"launch {args.launch_index} of '{args.kernel}' has no checkpoint. "
        f"Choose from {some_of([str(index) for index in indices], _MOST_NAMES)}."
    )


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
        listing = some_of(names, _MOST_NAMES)
        return ClprofError(
            f"no checkpoint is of a kernel that matches '{pattern}'. {trace.path} has {listing}."
        )
    command = shlex.join(trace.processes[0].command) if trace.processes else "APP"
    return ClprofError(
        f"{trace.path} has no checkpoints. Record some with `clprof record --checkpoint -- {command}`."
    )
