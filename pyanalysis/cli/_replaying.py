"""What the verbs that work on checkpoints share."""

import argparse
import shlex

from pyanalysis.device.request import Settings
from pyanalysis.errors import ClprofError
from pyanalysis.replay import selection
from pyanalysis.report.wording import some_of
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.reader import Trace

_MAX_NAMES = 8


def settings(args: argparse.Namespace) -> Settings:
    return Settings(device=args.device, time_limit_s=args.time_limit, instrument=not args.no_instrument)


def chosen_launch(trace: Trace, args: argparse.Namespace) -> selection.Candidate:
    """The one launch that `-k` and `--launch-index` mean."""
    matching = selection.candidates(trace, args.kernel)
    usable = [one for one in matching if one.checkpoint.skipped is None]
    if not usable:
        raise nothing_to_replay(trace, args.kernel)
    if args.launch_index is None:
        return selection.hottest(usable)[0]
    for one in usable:
        if one.checkpoint.launch_index == args.launch_index:
            return one
    indices = sorted({one.checkpoint.launch_index for one in usable})
    raise ClprofError(
        f"launch {args.launch_index} of '{args.kernel}' has no checkpoint. "
        f"Choose from {some_of([str(index) for index in indices], _MAX_NAMES)}."
    )


def sizes(size: tuple[int, ...]) -> str:
    """As `--local-size` takes it, in ASCII."""
    return "x".join(map(str, size))


def title(checkpoint: Checkpoint) -> str:
    return (
        f"{checkpoint.kernel.name}, launch {checkpoint.launch_index} ({sizes(checkpoint.shape.global_size)})"
    )


def nothing_to_replay(trace: Trace, pattern: str | None) -> ClprofError:
    """The one reason why no checkpoint can be used."""
    found = [one.checkpoint for one in selection.candidates(trace)]
    matching = [one.checkpoint for one in selection.candidates(trace, pattern)]
    if matching:
        return ClprofError(f"{title(matching[0])} was skipped: {matching[0].skipped}.")
    if found:
        names = list(dict.fromkeys(one.kernel.name for one in found))
        listing = some_of(names, _MAX_NAMES)
        return ClprofError(
            f"no checkpoint is of a kernel that matches '{pattern}'. {trace.path} has {listing}."
        )
    command = shlex.join(trace.processes[0].command) if trace.processes else "APP"
    return ClprofError(
        f"{trace.path} has no checkpoints. Record some with `clprof record --checkpoint -- {command}`."
    )
