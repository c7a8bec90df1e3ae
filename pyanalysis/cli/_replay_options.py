"""Options of the verbs that work on checkpoints. `try` starts through here, so imports stay light."""

import argparse
import math
import re

from pyanalysis.cli import _options

_LONGEST_LIMIT_S = 1e6
_NUMBER_OR_BUILD_OPTION = re.compile(r"-([\d.DUIOWwg]|cl-|nv-|f[a-z-]{3})")


def seconds(text: str) -> float:
    value = _options.real(text)
    if not 0 < value <= _LONGEST_LIMIT_S:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0 and up to a million")
    return value


def _tolerance(word: str) -> float:
    value = _options.real(word)
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"'{word}' is not a tolerance such as 1e-5")
    return value


def add_tolerance(parser: argparse.ArgumentParser) -> None:
    for flag, kind in (("--rtol", "relative"), ("--atol", "absolute")):
        parser.add_argument(
            flag,
            metavar="X",
            type=_tolerance,
            default=0.0,
            help=f"{kind} error to allow in floating-point output",
        )


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        metavar="D",
        help="run here: cpu, gpu, part of a device's or platform's name, or PLATFORM:DEVICE such as 1:0 "
        "(default: the application's device, or the nearest to it)",
    )


def allow_build_options(parser: argparse.ArgumentParser) -> None:
    """argparse would take the value in `--options -DTILE=32` for an option of ours, as it would not `-1`."""
    parser._negative_number_matcher = _NUMBER_OR_BUILD_OPTION


def add_build_options(parser: argparse.ArgumentParser) -> None:
    allow_build_options(parser)
    parser.add_argument(
        "--options", metavar="TEXT", help="build options to add to the application's or override them"
    )


def add_time_limit(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=seconds,
        help=f"give up on a kernel that runs this long (default: {default})",
    )


def add_settings(parser: argparse.ArgumentParser, default_sections: str = "all") -> None:
    add_device(parser)
    add_time_limit(parser, "50 times its own time, at least 10 s")
    parser.add_argument(
        "--no-instrument",
        action="store_true",
        help="leave out the accesses and compiled sections, which each need another build",
    )
    parser.add_argument(
        "--sections",
        metavar="NAME,...",
        help=f"run only these sections' passes, such as timing,accesses (default: {default_sections})",
    )


def add_launch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-k", "--kernel", metavar="GLOB", help="the kernel (default: the only one that has checkpoints)"
    )
    parser.add_argument(
        "--launch-index",
        metavar="N",
        type=_options.natural,
        help="the launch that reports give this number (default: one of the hottest kernel and shape)",
    )
