"""Combine the experiments' changes: one stage at a time, keeping what wins, until nothing more does.

The times that choose a winner are few, and its gain is the luckiest of many. Only `proof` measures a gain.
"""

import math
import time
from collections.abc import Sequence
from itertools import groupby

from pyanalysis.experiment.check import Tolerance
from pyanalysis.experiment.gain import MIN_GAIN
from pyanalysis.transform.change import Change, Stage
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.result import Attempt
from pyanalysis.tuning.rig import Rig, TimedChoice

ANY_ERROR = Tolerance(absolute=1e300)
"""Under it, a check only measures how far off the floating-point values are."""

_MAX_SWEEPS = 3


class Search:
    def __init__(self, rig: Rig, changes: Sequence[Change], deadline: float) -> None:
        self._rig, self._changes, self._deadline = rig, changes, deadline
        self._allows_rounding = bool(rig.tolerance.relative or rig.tolerance.absolute)
        self._seen = {rig.variant(Choice())}
        self._gains: dict[Change, float | None] = {}
        self._rounding: set[Change] = set()
        self.best = Choice()
        self.attempts: list[Attempt] = []
        self.inexact: dict[str, tuple[float, Change]] = {}
        """By slot, the best change that gained and needs more tolerance than there is."""
        self.is_exhausted = False

    @property
    def settled(self) -> set[str]:
        """The findings whose advice has been tried in each first way, and timed in at least one."""
        variant = self._rig.variant
        probes = (one for one in self._changes if one.is_probe and one not in self._gains)
        # One that changes nothing, such as the application's own local size, needs no trial.
        changing = (one for one in probes if variant(Choice().plus(one)) != variant(Choice()))
        open_ = (one for one in changing if variant(self.best.plus(one)) != variant(self.best))
        timed = {rule for one, gain in self._gains.items() if gain for rule in one.replaces_advice}
        return timed - {rule for one in open_ for rule in one.replaces_advice}

    def run(self) -> None:
        """It may be interrupted at any point: `best` is always a choice that has passed its check."""
        for sweep in range(_MAX_SWEEPS):
            before = self.best
            for stage in Stage:
                own = [one for one in self._changes if one.stage == stage]
                self._stage([one for one in own if one.is_exact or self._allows_rounding])
                if sweep == 0:
                    self._look_at_inexact(own)
            if self.best == before:
                break
        self.is_exhausted = time.monotonic() < self._deadline

    def _stage(self, changes: Sequence[Change]) -> None:
        open_ = [one for one in changes if self.best.in_slot(one.slot) != one]
        probes = [one for one in open_ if one.is_probe]
        moves: list[tuple[Change, ...]] = [(one,) for one in probes]
        moves += [(*helpers, one) for one in probes for helpers in self._helpers_of(one)]
        moves.append(tuple(one for one in open_ if not (one.is_probe or one.position)))
        self._take_best(moves)
        while self._take_best([(one,) for one in changes if self._is_neighbour(one)]):
            pass

    def _helpers_of(self, change: Change) -> list[list[Change]]:
        """Some may be empty or equal, and no variant is tried twice."""
        free = [one for one in self._changes if one.is_probe and not self.best.in_slot(one.slot)]
        kinds = (*((one,) for one in change.helped_by), change.helped_by)
        return [[one for one in free if one.id in ids] for ids in kinds]

    def _is_neighbour(self, change: Change) -> bool:
        taken = self.best.in_slot(change.slot)
        if taken is None or not change.position or len(taken.position) != len(change.position):
            return False
        steps = [ours - theirs for ours, theirs in zip(change.position, taken.position, strict=True)]
        return max(map(abs, steps)) <= 1 and abs(sum(steps)) <= 1

    def _take_best(self, moves: Sequence[tuple[Change, ...]]) -> bool:
        """Try each move from the best choice, take the best one, and then the other winners on top of it."""
        winners = [
            (outcome.gain, move)
            for move, outcome in self._try(moves)
            if outcome.gain and outcome.gain >= max(one.min_gain for one in move)
        ]
        if not winners:
            return False
        ranked = [move for _, move in sorted(winners, key=lambda pair: -pair[0])]
        # Of two kinds of change that gain alike, the one that is listed first is the simpler.
        close = (move for gain, move in winners if gain * MIN_GAIN >= max(gain for gain, _ in winners))
        slot = next(close)[-1].slot
        first = next(move for move in ranked if move[-1].slot == slot)
        self.best = self.best.plus(*first)
        rest = sorted((move for move in ranked if move[-1].slot != slot), key=lambda move: move[-1].slot)
        self._take_best([next(same) for _, same in groupby(rest, key=lambda move: move[-1].slot)])
        return True

    def _try(
        self, moves: Sequence[tuple[Change, ...]], tolerance: Tolerance | None = None
    ) -> list[tuple[tuple[Change, ...], TimedChoice]]:
        fresh: dict[Choice, tuple[Change, ...]] = {}
        for move in filter(None, moves):
            choice = self.best.plus(*move)
            if tolerance or (variant := self._rig.variant(choice)) not in self._seen:
                self._seen.add(self._rig.variant(choice) if tolerance else variant)
                fresh[choice] = move
        found = []
        for outcome in self._rig.benchmark(self.best, list(fresh), self._deadline, tolerance):
            move = fresh[outcome.choice]
            found.append((move, outcome))
            self._note(move, outcome)
        return found

    def _note(self, move: Sequence[Change], outcome: TimedChoice) -> None:
        description = "; ".join(one.description for one in move)
        self.attempts.append(
            Attempt(move[-1].id, description, outcome.check.output, outcome.check.reason, outcome.gain)
        )
        self._gains[move[-1]], error = outcome.gain, outcome.check.error
        if len(move) == 1 and outcome.check.output == "wrong" and error.absolute and error.is_rounding:
            self._rounding.add(move[0])

    def _look_at_inexact(self, changes: Sequence[Change]) -> None:
        """Also at exact ones after which the compiler has fused or ordered its arithmetic differently."""
        moves = [
            (one,) for one in changes if one in self._rounding or not (one.is_exact or self._allows_rounding)
        ]
        for (change,), outcome in self._try(moves, ANY_ERROR):
            if outcome.gain and outcome.gain >= self.inexact.get(change.slot, (change.min_gain,))[0]:
                self.inexact[change.slot] = outcome.gain, change

    def prune(self, deadline: float) -> None:
        """Drop each change that the best choice is as fast without: a later one may have made it needless."""
        while len(self.best.changes) > 1 and time.monotonic() < deadline:
            without = {self.best.minus([one]): one for one in self.best.changes}
            outcomes = self._rig.benchmark(self.best, list(without), math.inf)
            worths = {without[one.choice]: 1 / one.gain for one in outcomes if one.gain}
            idle = sorted(
                (one for one in worths if worths[one] < one.min_gain),
                key=lambda one: worths[one] / one.min_gain,
            )
            if not idle:
                return
            # Two changes may each be idle only because the other does the same.
            leaner = self.best.minus(idle)
            together = list(self._rig.benchmark(self.best, [leaner], math.inf)) if leaner and idle[1:] else []
            is_as_fast = any(one.gain and 1 / one.gain < MIN_GAIN for one in together)
            self.best = leaner if is_as_fast else self.best.minus(idle[:1])
