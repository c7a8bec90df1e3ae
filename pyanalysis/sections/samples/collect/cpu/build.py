"""The kernel that is sampled: built again with line tables, where it has a source."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyopencl as cl

from pyanalysis.device import output_check
from pyanalysis.device.launch import Launch
from pyanalysis.device.restored import Outcome
from pyanalysis.sections.samples.collect.cpu.sampler import Sampler
from pyanalysis.text import duration
from pyanalysis.worker.errors import BuildFailed

_FAR_RATIO = 1.5
_MAX_COMPARISONS = 5
_COMPARING_S = 0.4


def times_ns(outcomes: Sequence[Outcome]) -> list[int]:
    return [one.device_ns for one in outcomes if one.device_ns]


@dataclass
class Build:
    launch: Launch
    kernel: cl.Kernel
    why_plain: str | None = None
    """Set if it is the plain kernel."""
    outcomes: list[Outcome] = field(default_factory=list)

    def run(self, sampler: Sampler | None = None) -> Outcome:
        window = sampler.recording() if sampler else None
        runner, sizes = self.launch.runner, (self.launch.local_size, self.launch.global_size)
        self.outcomes.append(runner.run(self.kernel, "samples", *sizes, thorough=not sampler, window=window))
        return self.outcomes[-1]

    def _best_times_ns(self) -> tuple[int, int]:
        return min(times_ns(self.outcomes), default=0), min(times_ns(self.launch.outcomes), default=0)

    @property
    def seems_far_from_plain(self) -> bool:
        shorter, longer = sorted(self._best_times_ns())
        return not self.why_plain and 0 < shorter * _FAR_RATIO < longer

    def time_warning(self) -> str | None:
        """Set if its time stays far from the plain kernel's when the two take turns."""
        for _ in output_check.repeats(1, _MAX_COMPARISONS, _COMPARING_S):
            self.launch.run("samples", thorough=False)
            self.run()
            if not self.seems_far_from_plain:
                return None
        own, plain = map(duration, self._best_times_ns())
        return f"built with -g it took {own}, not {plain}, so its time by line may not be the plain kernel's"


def with_lines(launch: Launch) -> Build:
    if not launch.rebuilt.units:
        return Build(launch, launch.kernel, launch.rebuilt.why_no_source)
    try:
        return Build(launch, launch.kernel_with_lines("-g"))
    except BuildFailed as error:
        return Build(launch, launch.kernel, f"with -g, {error}")
