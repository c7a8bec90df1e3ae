"""What the verbs that work on checkpoints share."""

import argparse
import shlex
from collections.abc import Callable

from pyanalysis import progress
from pyanalysis.analysis.profiles import profile_of
from pyanalysis.device.request import Settings
from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.profile.profile import Profile
from pyanalysis.replay import selection
from pyanalysis.report.wording import some_of
from pyanalysis.sections import BY_NAME
from pyanalysis.sections.section import Modelling
from pyanalysis.text import duration
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.results import ACCESSES

_MAX_NAMES = 8


def settings(
    sections: str | None = None,
    counters: str | None = None,
    device: str | None = None,
    time_limit_s: float | None = None,
    instrument: bool = True,
) -> Settings:
    """The replay's settings, from the options' values."""
    names = list(BY_NAME) if sections is None else sections.lower().replace(",", " ").split()
    if unknown := [name for name in names or [str(sections)] if name not in BY_NAME]:
        raise UsageError(f"there is no section '{unknown[0]}'. Choose from {', '.join(BY_NAME)}.")
    without = {
        ACCESSES: not instrument,
        "compiled": not instrument,
        "counters": not {*(counters or "basic").replace(",", " ").split()} - {"none"},
    }
    if not (chosen := tuple(name for name in names if not without.get(name))):
        raise UsageError(f"the other options leave out all of --sections {sections}.")
    return Settings(device, time_limit_s, chosen, counters)


def settings_of(args: argparse.Namespace, counters: str | None) -> Settings:
    """From the options that `_replay_options.add_settings` adds."""
    return settings(args.sections, counters, args.device, args.time_limit, not args.no_instrument)


def chosen_launch(trace: TraceReader, args: argparse.Namespace) -> selection.Candidate:
    """The one launch that `-k` and `--launch-index` mean."""
    matching = selection.candidates(trace, args.kernel)
    usable = [one for one in matching if one.checkpoint.skipped is None]
    if not usable:
        raise nothing_to_replay(trace, args.kernel)
    names = list(dict.fromkeys(one.checkpoint.kernel.name for one in usable))
    if args.kernel is None and len(names) > 1:
        raise UsageError(f"{trace.path} has {some_of(names, _MAX_NAMES)}. Choose one with -k.")
    if args.launch_index is None:
        return selection.hottest(usable)[0]
    for one in usable:
        if one.checkpoint.launch_index == args.launch_index:
            return one
    indices = sorted({one.checkpoint.launch_index for one in usable})
    raise ClprofError(
        f"launch {args.launch_index} of '{args.kernel or names[0]}' has no checkpoint. "
        f"Choose from {some_of([str(index) for index in indices], _MAX_NAMES)}."
    )


def sizes(size: tuple[int, ...]) -> str:
    """As `--local-size` takes it, in ASCII."""
    return "x".join(map(str, size))


def title(checkpoint: Checkpoint) -> str:
    return (
        f"{checkpoint.kernel.name}, launch {checkpoint.launch_index} ({sizes(checkpoint.shape.global_size)})"
    )


def show_ready(
    checkpoint: Checkpoint, analysed: Callable[[Checkpoint, Modelling], Profile] = profile_of
) -> None:
    """On a terminal, a launch's time and bottleneck appear while the others are still replayed."""
    if progress.is_shown():
        profile = analysed(checkpoint, Modelling())
        time = f", {duration(profile.device_ns)}" if profile.device_ns else ""
        cause = profile.bottleneck.message if profile.bottleneck and profile.bottleneck.origin else ""
        progress.show_result(f"{profile.kernel}: {profile.replay.status}{time}. {cause}")


def nothing_to_replay(trace: TraceReader, pattern: str | None) -> ClprofError:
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
