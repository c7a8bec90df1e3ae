"""Commands for the user to run next, ready to paste."""

from __future__ import annotations

import glob
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pyanalysis.text import count, duration, percent

if TYPE_CHECKING:
    from pyanalysis.analysis.trace import Analysis
    from pyanalysis.findings import Finding
    from pyanalysis.summary.totals import KernelFigures, ShapeFigures
    from pyanalysis.tuning.result import TunedKernel

_MAX_COMMAND_LENGTH = 400
_ALL_BUT_NOTHING = 0.99


@dataclass(frozen=True)
class Suggestion:
    message: str
    """What the command is for."""
    command: str
    kernel_id: str | None = None


@dataclass(frozen=True)
class Commands:
    """Spells clprof's commands for one trace and its application."""

    trace: Path
    application: tuple[str, ...]
    arch: str | None = None

    def on_trace(self, verb: str, *words: str, kernel: str | None = None) -> str:
        path = str(self.trace)
        path = f"./{path}" if path.startswith("-") else path
        return shlex.join(["clprof", verb, path, *_selecting(kernel), *words])

    def annotate(self, kernel: str) -> str:
        return self.on_trace("annotate", *self._arch_words(), kernel=kernel)

    def report(self, kernel: str, *words: str) -> str:
        return self.on_trace("report", *words, *self._arch_words(), kernel=kernel)

    def run(self, kernel: str | None = None, launch_index: int | None = None, *words: str) -> str:
        launch = [] if launch_index is None else ["--launch-skip", str(launch_index), "--launch-count", "1"]
        application = shlex.join(self.application)
        if not (application and application.isprintable() and len(application) <= _MAX_COMMAND_LENGTH):
            application = "APP ARGS..."
        changes = [*self._pose_words(), *self._replace_words()]
        options = [*_selecting(kernel), *launch, *words, *self._arch_words(), *changes]
        return f"{shlex.join(['clprof', 'run', *options])} -- {application}"

    def replacing(self, folder: Path) -> str | None:
        """None if the trace is of replaced kernels, which the application does not build."""
        return None if any(self._replace_words()) else self.run(None, None, *_replacing(str(folder)))

    def _replace_words(self) -> Iterator[str]:
        from pyanalysis.trace.storage import replacements

        for folder in dict.fromkeys(one.folder for one in replacements.read(self.trace)):
            yield from _replacing(folder)

    def _pose_words(self) -> list[str]:
        from pyanalysis.trace.storage import runs

        return next((["--pose", run.pose] for run in runs.read(self.trace) if run.pose), [])

    def _arch_words(self) -> list[str]:
        return ["--arch", self.arch] if self.arch else []


def _replacing(folder: str) -> list[str]:
    return ["--replace", f"./{folder}" if folder.startswith("-") else folder]


def _selecting(kernel: str | None) -> list[str]:
    return [] if kernel is None else ["-k", glob.escape(kernel)]


def next_step(
    analysis: Analysis, findings: Sequence[Finding], tuned: Sequence[TunedKernel], commands: Commands
) -> Suggestion:
    """The one command that is most likely to be useful."""
    if not analysis.processes:
        return Suggestion("check this machine", "clprof doctor")
    if not analysis.kernels:
        return Suggestion("see every call", commands.on_trace("calls"))
    if not analysis.profiles:
        return Suggestion("profile the kernels", commands.run())
    if any(one.tried and not one.is_exhausted for one in tuned):
        return Suggestion("try more changes", commands.on_trace("tune"))
    if annotated := [one for one in analysis.profiles if one.lines]:
        # A model's finding says nothing of this device's time, so it leads to no cooler kernel.
        telling = (one for one in findings if not one.is_modelled or one.kernel_id == annotated[0].kernel_id)
        at_fault = (one.kernel for one in telling if one.source)
        kernel = next(at_fault, None)
        if kernel is None and annotated[0].kernel_id not in {one.kernel_id for one in tuned}:
            return Suggestion("try changes", commands.on_trace("tune"))
        return Suggestion("see the figures line by line", commands.annotate(kernel or annotated[0].kernel))
    statuses = {one.replay.status for one in analysis.profiles}
    if "pending" in statuses and not any(one.is_replayed for one in analysis.profiles):
        return Suggestion("profile the checkpointed launches", commands.on_trace("replay"))
    if replayed := next((one for one in analysis.profiles if one.is_replayed), None):
        sweep = commands.on_trace("try", "--local-size", "all", kernel=replayed.kernel)
        return Suggestion("try other local sizes", sweep)
    first = analysis.profiles[0]
    if first.needed_budget_bytes:
        budget = "--checkpoint-budget", f"{math.ceil(first.needed_budget_bytes / 2**20)}M"
        return Suggestion("profile it with a larger budget", commands.run(first.kernel, None, *budget))
    return Suggestion("see every call", commands.on_trace("calls"))


def for_the_rest(analysis: Analysis, commands: Commands) -> Iterator[Suggestion]:
    """For each kernel, how to profile the launches that its profiles do not represent."""
    profiled = {one.kernel_id for one in analysis.profiles if one.is_replayed}
    for kernel in analysis.kernels:
        for shape in kernel.shapes[:3]:
            yield from _slow_mode(kernel, shape, commands)
        if kernel.id in profiled:
            yield from _other_shapes(analysis, kernel, commands)


def _slow_mode(kernel: KernelFigures, shape: ShapeFigures, commands: Commands) -> Iterator[Suggestion]:
    modes = shape.two_groups
    if modes and modes.slow_launch_index is not None:
        launch = "timed launch" if kernel.is_estimate else "launch"
        message = (
            f"The times of {kernel.label} are bimodal: {count(modes.fast_launches, launch)} near "
            f"{duration(modes.fast_median_ns)} and {modes.slow_launches:,} near "
            f"{duration(modes.slow_median_ns)}. To profile a slow one:"
        )
        yield Suggestion(message, commands.run(kernel.name, modes.slow_launch_index), kernel.id)


def _other_shapes(analysis: Analysis, kernel: KernelFigures, commands: Commands) -> Iterator[Suggestion]:
    rest = analysis.unrepresented_shapes(kernel)
    if not rest or kernel.represented_fraction is None or kernel.represented_fraction > _ALL_BUT_NOTHING:
        return
    stored = any(one.shape is rest[0] and one.replay.status == "pending" for one in analysis.profiles)
    command = (
        commands.on_trace("replay", kernel=kernel.name)
        if stored
        else commands.run(kernel.name, rest[0].first_launch_index)
    )
    others = "the other shape" if len(rest) == 1 else f"the hottest of the other {len(rest):,} shapes"
    share = percent(kernel.represented_fraction)
    message = f"The profiles stand for {share} of the device time of {kernel.label}. For {others}:"
    yield Suggestion(message, command, kernel.id)
