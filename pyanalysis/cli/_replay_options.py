"""Options of the verbs that work on checkpoints. `try` starts through here, so imports stay light."""

import argparse

from pyanalysis.cli import _options

_LONGEST_LIMIT_S = 1e6


def _seconds(text: str) -> float:
    seconds = _options.real(text)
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
        help="leave out the accesses section, which needs a second build",
    )
    parser.add_argument(
        "--sections",
        metavar="NAME,...",
        help="run only these sections' passes, such as timing,accesses (default: all)",
    )


def add_launch(parser: argparse.ArgumentParser) -> None:
    _options.add_kernel(parser, required=True)
    parser.add_argument(
        "--launch-index",
        metavar="N",
        type=_options.natural,
        help="the launch that reports give this number (default: one of the hottest kernel and shape)",
    )
