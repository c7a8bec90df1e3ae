"""One checkpoint on the bench, on which choices are checked and timed."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

from pyanalysis.device.request import ORIGINAL, Request, Settings, Variant
from pyanalysis.experiment.bench import Bench, Timed
from pyanalysis.experiment.check import Check, Tolerance
from pyanalysis.experiment.gain import MIN_ROUNDS_TO_CONFIRM, gain
from pyanalysis.experiment.jobs import Rounds
from pyanalysis.replay.selection import Candidate
from pyanalysis.replay.session import request_for
from pyanalysis.transform.geometry import Geometry
from pyanalysis.tuning import jobs
from pyanalysis.tuning.choice import Choice
from pyanalysis.worker.errors import BuildFailed

_BUILDERS_BYTES = 4 << 30
"""Each builder has its own copy of the launch's memory."""
_BATCH_SIZE = 12
_LONG_PASS_S = 0.1
_LONG_LAUNCH_NS = 50_000_000
"""From here on, a cold pass takes as long as a warm one."""
_WORTH_TIMING = 0.9
_MAX_ROUNDS_TO_CONFIRM = 61


@dataclass(frozen=True)
class TimedChoice:
    choice: Choice
    check: Check
    gain: float | None = None
    """Over the choice that it was timed against."""


class Rig:
    def __init__(self, bench: Bench, candidate: Candidate, settings: Settings, tolerance: Tolerance) -> None:
        self.bench, self.checkpoint = bench, candidate.checkpoint
        self.geometry = Geometry(self.checkpoint.shape.global_size, self.checkpoint.shape.local_size)
        self.request = replace(request_for(candidate, settings), variant=ORIGINAL)
        self.on_progress: Callable[[Choice], None] = lambda _: None
        self._asked = tolerance
        self._times_ns: dict[Variant, list[int]] = {}
        self._built: set[object] = {self._build_key(ORIGINAL, True), self._build_key(ORIGINAL, False)}

    @cached_property
    def baseline(self) -> jobs.Baseline:
        """Raises `ReplayFailed` if the original does not run."""
        return self.bench.call(jobs.baseline, self.request, self._asked)

    @property
    def is_comparable(self) -> bool:
        """Whether the original gives the application's output, so that a variant's can be held against it."""
        return self.baseline.check.is_right

    @property
    def is_unsteady(self) -> bool:
        """Whether it is a launch on a CPU that may end before Linux has spread its threads over the cores."""
        return self.baseline.is_cpu and (self.baseline.device_ns or 0) < _LONG_LAUNCH_NS

    @property
    def tolerance(self) -> Tolerance:
        return self._asked if self.is_comparable else replace(self._asked, unchecked=self.baseline.unsteady)

    def variant(self, choice: Choice) -> Variant:
        return choice.variant(self.geometry)

    def _for(self, choice: Choice) -> Request:
        return replace(self.request, variant=self.variant(choice))

    @staticmethod
    def _build_key(variant: Variant, is_cpu: bool) -> object:
        return variant if is_cpu else variant.edit

    def build(self, choices: Sequence[Choice]) -> None:
        """Build the choices in parallel, so that `check` finds them compiled."""
        if self.baseline.is_cpu and self.baseline.pass_s > _LONG_PASS_S:
            # There a build includes a launch, which would cost more than it saves.
            return
        new = {self._build_key(self.variant(one), self.baseline.is_cpu): self._for(one) for one in choices}
        requests = [request for key, request in new.items() if key not in self._built]
        self._built.update(new)
        self.bench.build(requests, _BUILDERS_BYTES // max(self.checkpoint.reach_bytes, 1))

    def check(self, choice: Choice, tolerance: Tolerance | None = None) -> Check:
        self.on_progress(choice)
        try:
            return self.bench.check(self._for(choice), tolerance or self.tolerance)
        except BuildFailed as error:
            return Check("failed", str(error))

    def benchmark(
        self, base: Choice, choices: Sequence[Choice], deadline: float, tolerance: Tolerance | None = None
    ) -> Iterator[TimedChoice]:
        """A first look at each, against `base`. Those whose turn comes after the deadline get no outcome."""
        is_long = self.baseline.pass_s > _LONG_PASS_S
        rounds = replace(Rounds(1, 2) if is_long else Rounds(3, 9, 15), is_pinned=self.is_unsteady)
        size = len(self.bench.builders.helpers) + 2 if self.baseline.is_cpu else _BATCH_SIZE
        for start in range(0, len(choices), size):
            if time.monotonic() > deadline:
                return
            self.build(batch := choices[start : start + size])
            running = []
            for choice in batch:
                started, check = time.monotonic(), self.check(choice, tolerance)
                if not check.is_right:
                    yield TimedChoice(choice, check)
                elif (first_look := self._first_look(base, check)) and first_look < _WORTH_TIMING:
                    yield TimedChoice(choice, check, first_look)
                else:
                    running.append(TimedChoice(choice, check))
                if time.monotonic() > max(deadline, started + _LONG_PASS_S):
                    break
            if running:
                (_, base_ns), *timed = self._time([base, *(one.choice for one in running)], rounds, tolerance)
                for first, (check, times_ns) in zip(running, timed, strict=True):
                    worst = first.check if check.output == "identical" else check
                    yield TimedChoice(
                        first.choice, worst, gain(base_ns, times_ns) if worst.is_right else None
                    )

    def _first_look(self, base: Choice, check: Check) -> float | None:
        """The gain that a long launch's check alone shows."""
        known = self._times_ns.get(self.variant(base)) or ([] if base else [self.baseline.device_ns or 0])
        if check.device_ns and check.device_ns >= _LONG_LAUNCH_NS and known:
            return median(known) / check.device_ns
        return None

    def confirm(
        self,
        choices: Sequence[Choice],
        seconds: float,
        tolerance: Tolerance | None = None,
        *,
        may_pin: bool = True,
    ) -> list[Timed]:
        """Fresh passes of each, by turns. Their number is fixed beforehand, as the test of them assumes."""
        affordable = int(seconds / (self.baseline.pass_s * len(choices)))
        rounds = min(max(affordable, MIN_ROUNDS_TO_CONFIRM), _MAX_ROUNDS_TO_CONFIRM)
        is_pinned = may_pin and self.is_unsteady
        return self._time(choices, Rounds(rounds, rounds, rounds, is_pinned=is_pinned), tolerance)

    def _time(self, choices: Sequence[Choice], rounds: Rounds, tolerance: Tolerance | None) -> list[Timed]:
        timed = self.bench.time(list(map(self._for, choices)), tolerance or self.tolerance, rounds)
        for choice, (_, times_ns) in zip(choices, timed, strict=True):
            self._times_ns.setdefault(self.variant(choice), []).extend(times_ns)
        return timed
