"""Options and value types that several verbs share. `record` starts through here, so imports stay light."""

import argparse
import math
import re
from pathlib import Path

_MAX_NUMBER = 2**63 - 1
_SIZE = re.compile(r"(\d{1,19}(?:\.\d{1,19})?) ?(?:([kmgt])i?)?b?", re.IGNORECASE | re.ASCII)


def _whole_number(text: str, minimum: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 19 and minimum <= int(text) <= _MAX_NUMBER):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {minimum} up")
    return int(text)


def natural(text: str) -> int:
    """0, 1, 2 and so on."""
    return _whole_number(text, 0)


def positive(text: str) -> int:
    return _whole_number(text, 1)


def real(text: str) -> float:
    """NaN if `text` is no number, so that it fails any test of its range."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def size(text: str) -> int:
    """Bytes, from `4096`, `512M` or `1.5GiB`. Every unit is a power of 1024."""
    match = _SIZE.fullmatch(text.strip())
    if match:
        number, unit = match.groups()
        byte_count = int(float(number) * 1024 ** " kmgt".index((unit or " ").lower()))
        if byte_count <= _MAX_NUMBER:
            return byte_count
    raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 4096, 512M or 2G")


def add_trace(parser: argparse.ArgumentParser) -> None:
    """`args.trace`: a Path, or None for the newest trace."""
    parser.add_argument(
        "trace", metavar="TRACE", nargs="?", type=Path, help="a trace folder (default: the newest one here)"
    )


def add_output(parser: argparse.ArgumentParser, metavar: str, meaning: str, required: bool = False) -> None:
    parser.add_argument("-o", "--output", metavar=metavar, type=Path, required=required, help=meaning)


def add_kernel(parser: argparse._ActionsContainer, *, required: bool = False) -> None:
    """`args.kernel`: a shell pattern, or None."""
    parser.add_argument(
        "-k", "--kernel", metavar="GLOB", required=required, help="only kernels whose name matches GLOB"
    )


def add_selection(parser: argparse.ArgumentParser) -> None:
    """`args.kernel`, `.launch_skip`, `.launch_count` and `.checkpoint_budget`, each None unless given."""
    group = parser.add_argument_group(
        "selection", "Which launches get a checkpoint. Every call is logged regardless."
    )
    add_kernel(group)
    group.add_argument("--launch-skip", metavar="N", type=natural, help="skip the first N matching launches")
    group.add_argument("--launch-count", metavar="N", type=positive, help="take N matching launches")
    group.add_argument(
        "--checkpoint-budget",
        metavar="SIZE",
        type=size,
        help="the most that a process's checkpoints may hold",
    )


def add_arch(parser: argparse.ArgumentParser) -> None:
    """`args.arch`: the name as typed, or None."""
    parser.add_argument(
        "--arch",
        metavar="A",
        help="model this GPU, such as sm_90, MI300X or 'Arc A770' (default: the device; sm_90 for a CPU)",
    )


def add_text_or_json(parser: argparse.ArgumentParser) -> None:
    """`args.format`."""
    parser.add_argument("--format", choices=("text", "json"), default="text", help="(default: text)")


def add_counters(parser: argparse.ArgumentParser) -> None:
    """`args.counters`: the set as typed, or None."""
    parser.add_argument(
        "--counters",
        metavar="SET",
        help="hardware counters: basic, full, NAME,... or none (default: basic wherever there are any)",
    )
