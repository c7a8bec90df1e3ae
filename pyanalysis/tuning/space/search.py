"""Search the user's space. Every result goes into the trace at once, and a later search starts from them."""

import math
import re
import time
from itertools import islice

import xxhash

from pyanalysis import progress
from pyanalysis.errors import UsageError
from pyanalysis.experiment.gain import MIN_GAIN
from pyanalysis.text import count, listed
from pyanalysis.trace.sources import sources_of
from pyanalysis.transform.change import PARAMETERS, Change
from pyanalysis.tuning import jobs
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.result import Attempt
from pyanalysis.tuning.rig import Rig
from pyanalysis.tuning.space.definition import AtPoint, Point, Space
from pyanalysis.tuning.space.sampler import Sampler
from pyanalysis.tuning.store import AttemptLog

_FINALISTS = 4


class SpaceSearch:
    """It has the fields of a `Search`."""

    def __init__(
        self,
        rig: Rig,
        space: Space,
        log: AttemptLog,
        device: str,
        deadline: float,
        notes: list[str],
    ) -> None:
        self._rig, self._space, self._log, self._deadline, self._notes = rig, space, log, deadline, notes
        checkpoint = rig.checkpoint
        self._setting = checkpoint.process.path.name, checkpoint.id, device, rig.tolerance
        _check_local_arguments(space, rig)
        names = _macro_names(space, rig)
        self._macros = rig.bench.call(jobs.macros, rig.request, names) if names else []
        self._points = [point for point in space.points() if self._allows(point)]
        if not self._points:
            raise UsageError(
                "no point of the space meets the constraints and has a local size that divides its range."
            )
        self._results: dict[Point, Attempt] = {}
        self.best = Choice()
        self.settled: set[str] = set()
        self.inexact: dict[str, tuple[float, Change]] = {}

    @property
    def attempts(self) -> list[Attempt]:
        return list(self._results.values())

    @property
    def is_exhausted(self) -> bool:
        return self._space.is_listable and len(self._results) == len(self._points)

    def _allows(self, point: Point) -> bool:
        return self._space.allows(point, self._rig.geometry)

    def _choice(self, point: Point) -> Choice:
        settings, space = self._space.settings(point), self._space
        parts = [one.set_to(settings[one.name]) for one in self._macros]
        edited = listed(
            [f"`{one.name}`" for one, (splices, _) in zip(self._macros, parts, strict=True) if splices]
        )
        change = Change(
            PARAMETERS,
            f"Set {', '.join(f'{name}={value}' for name, value in settings.items())}"
            if settings
            else "Change its sizes",
            cause="Its parameters are not the best of those that you gave.",
            slot="space",
            assumption=f"No other kernel depends on {edited}: none was tried." if edited else None,
            splices=tuple(one for splices, _ in parts for one in splices),
            options=" ".join(option for _, option in parts if option),
            resizing=AtPoint(space, point)
            if space.local_size or space.global_size or space.local_bytes
            else None,
        )
        return Choice((change,))

    def _key(self, point: Point) -> str:
        """It stands for what is run, so that a space that has grown finds the results of the earlier one."""
        return xxhash.xxh3_64_hexdigest(
            ascii((self._setting, self._rig.variant(self._choice(point)))).encode()
        )

    def run(self) -> None:
        sampler = Sampler(self._space, self._points, self._allows)
        for point in self._earlier_points():
            self._results[point] = self._log.known[self._key(point)].attempt
            sampler.tell(point, self._results[point].speed_up)
        if self._results:
            self._notes.append(f"{count(len(self._results), 'variant')} had been tried by an earlier run.")
        with progress.step("Variants", len(self._points)) as step:
            step.update(completed=len(self._results))
            while time.monotonic() < self._deadline:
                batch = {
                    self._choice(point): point
                    for point in islice(iter(sampler.ask, None), len(self._rig.bench.builders.helpers) + 2)
                }
                if not batch:
                    break
                for outcome in self._rig.benchmark(Choice(), list(batch), math.inf):
                    point, [change] = batch[outcome.choice], outcome.choice.changes
                    attempt = Attempt(
                        change.id,
                        change.description,
                        outcome.check.output,
                        outcome.check.reason,
                        outcome.gain,
                    )
                    self._log.add(self._key(point), self._space.settings(point), attempt)
                    self._results[point] = attempt
                    sampler.tell(point, outcome.gain)
                    step.advance()
                    step.describe(
                        f"Variants, the best {max(one.speed_up or 0 for one in self.attempts):.2f}×"
                    )

    def _earlier_points(self) -> list[Point]:
        points = dict.fromkeys(self._space.point_of(one.settings) for one in self._log.known.values())
        return [
            one
            for one in points
            if one is not None and self._allows(one) and self._key(one) in self._log.known
        ]

    def prune(self, deadline: float) -> None:
        """The best few were timed at different moments, so they are timed once more, side by side."""
        ranked = sorted(self._results, key=lambda point: -(self._results[point].speed_up or 0))
        finalists = [
            self._choice(one) for one in ranked[:_FINALISTS] if (self._results[one].speed_up or 0) >= MIN_GAIN
        ]
        outcomes = list(self._rig.benchmark(Choice(), finalists, deadline))
        if timed := [one for one in outcomes if one.gain]:
            self.best = max(timed, key=lambda one: one.gain or 0).choice
        elif finalists and not outcomes:
            self.best = finalists[0]


def _check_local_arguments(space: Space, rig: Rig) -> None:
    sized = [one.index for one in rig.checkpoint.arguments if one.kind == "no-value"]
    for index, _ in space.local_bytes:
        if index not in sized:
            choices = f"Choose from {listed(list(map(str, sized)))}" if sized else "It has none"
            raise UsageError(
                f"argument {index} of {rig.checkpoint.kernel.name} is no __local array. {choices}."
            )


def _macro_names(space: Space, rig: Rig) -> list[str]:
    """A parameter that the program never mentions only stands for a size, and needs no build."""
    kernel = rig.checkpoint.kernel
    sources = sources_of(rig.checkpoint.process, kernel.build) if kernel.build else None
    texts = [
        text
        for unit in (sources.units if sources else ())
        for text in (unit.source, unit.options, *unit.files.values())
    ]
    in_sizes = {name for one in space.expressions for name in one.names}
    names = []
    for name, _ in space.parameters:
        if any(re.search(rb"(?:\b|(?<=-D))%s\b" % name.encode(), text) for text in texts):
            names.append(name)
        elif name not in in_sizes:
            # Pasting can make any name.
            if not any(b"##" in text for text in texts):
                raise UsageError(
                    f"-D {name} would change nothing: neither the program nor a size mentions it."
                )
            names.append(name)
    return names
