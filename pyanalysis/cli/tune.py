"""Make the hottest kernels faster: try changes in replay, prove the best, and write them as patches.

It changes none of your files. This runs the code in the trace, so tune only traces that you trust.
"""

import argparse
import re

from pyanalysis.cli import _options, _replay_options

_PARAMETER = re.compile(r"\s*([A-Za-z_]\w*)\s*=(.*)", re.ASCII | re.DOTALL)
_LOCAL_BYTES = re.compile(r"\s*(\d{1,4})\s*=(.+)", re.ASCII | re.DOTALL)


def _parameter(word: str) -> tuple[str, tuple[str, ...]]:
    found = _PARAMETER.fullmatch(word)
    values = tuple(dict.fromkeys(one.strip() for one in found[2].split(","))) if found else ()
    if not found or not all(re.fullmatch(r"[^\s\"'\\]+", one) for one in values):
        raise argparse.ArgumentTypeError(f"'{word}' is not a name with its values, such as TILE=8,16,32")
    return found[1], values


def _local_bytes(word: str) -> tuple[int, str]:
    if not (found := _LOCAL_BYTES.fullmatch(word)):
        raise argparse.ArgumentTypeError(
            f"'{word}' is not an argument's index with its size, such as 2=4*TILE"
        )
    return int(found[1]), found[2]


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _options.add_kernel(parser)
    _replay_options.add_tolerance(parser)
    parser.add_argument(
        "--time",
        metavar="SECONDS",
        type=_replay_options.seconds,
        help="for all kernels together (default: up to 45 for each)",
    )
    _options.add_output(parser, "DIR", "write the patches here too (default: only into the trace)")
    _options.add_text_or_json(parser)
    _replay_options.add_device(parser)
    _replay_options.add_time_limit(parser, "10 times its own time, at least 3 s")
    space = parser.add_argument_group(
        "your own space",
        "Search these in place of the experiments. An expression may use the names of -D, and the recorded "
        "sizes global0, local0 and so on.",
    )
    space.add_argument(
        "-D",
        dest="parameters",
        metavar="NAME=V1,V2",
        type=_parameter,
        action="append",
        default=[],
        help="a macro, or a name for the sizes, with its values",
    )
    space.add_argument(
        "--where", metavar="EXPR", action="append", default=[], help="a constraint, such as 'X*Y<=256'"
    )
    space.add_argument("--local-size", metavar="EXPR,...", help="such as TILE,TILE")
    space.add_argument("--global-size", metavar="EXPR,...", help="such as global0/ITEMS,global1")
    space.add_argument(
        "--local-bytes",
        metavar="INDEX=EXPR",
        type=_local_bytes,
        action="append",
        default=[],
        help="the size of a __local argument",
    )


def execute(args: argparse.Namespace) -> int:
    from pyanalysis.cli import _tuning

    return _tuning.run(args)
