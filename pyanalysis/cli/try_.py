"""Replay one launch with edited sources, or other options, sizes or arguments, beside the original.

It exits with 1 if an output is wrong. This runs the code in the trace, so try only traces that you trust.
"""

import argparse
import re
from pathlib import Path

from pyanalysis.cli import _options, _replay_options
from pyanalysis.replay import load
from pyanalysis.startup import importing
from pyanalysis.worker.client import Worker

_ALL = "all"
_SIZE = re.compile(r"[1-9][0-9]{0,11}([x×,][1-9][0-9]{0,11}){0,2}")
_ARGUMENT = re.compile(r"\s*([A-Za-z_]\w*|\d{1,4})\s*=\s*(\S.*?)\s*", re.ASCII)


def _size(word: str) -> tuple[int, ...]:
    if not _SIZE.fullmatch(word.lower()):
        raise argparse.ArgumentTypeError(f"'{word}' is not a size such as 4096 or 512x512")
    return tuple(map(int, re.findall("[0-9]+", word)))


def _local_size(word: str) -> tuple[int, ...] | str:
    if word != _ALL and not _SIZE.fullmatch(word.lower()):
        raise argparse.ArgumentTypeError(f"'{word}' is neither a size such as 64 or 16x16, nor `all`")
    return word if word == _ALL else _size(word)


def _argument(word: str) -> tuple[str, str]:
    if not (found := _ARGUMENT.fullmatch(word)):
        raise argparse.ArgumentTypeError(
            f"'{word}' is not an argument with its value, such as n=512 or 2=0.5"
        )
    return found[1], found[2]


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _replay_options.add_launch(parser)
    parser.add_argument(
        "--source",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="the edited source, or an edited include; several of one file are compared",
    )
    _replay_options.add_build_options(parser)
    parser.add_argument("--replace-options", action="store_true", help="build with --options alone")
    parser.add_argument(
        "--local-size", metavar="SIZE", type=_local_size, help="such as 16x16; `all` tries each legal one"
    )
    parser.add_argument("--global-size", metavar="SIZE", type=_size, help="such as 512x512")
    parser.add_argument(
        "--arg",
        metavar="NAME=VALUE",
        type=_argument,
        action="append",
        default=[],
        help="another value for an argument, by its name or index; for a __local one, its bytes",
    )
    _replay_options.add_tolerance(parser)
    _options.add_arch(parser)
    _replay_options.add_settings(parser, "all but counters")
    _options.add_text_or_json(parser)


def execute(args: argparse.Namespace) -> int:
    with Worker(load) as worker, Worker(load) as helper:
        # The workers load their drivers while this process loads the rest.
        worker.start()
        if not args.no_instrument and args.local_size != _ALL:
            helper.start()
        with importing():
            from pyanalysis.cli import _trying
        return _trying.run(args, worker, helper)
