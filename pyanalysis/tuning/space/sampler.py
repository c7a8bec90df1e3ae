"""Which points of a space to try next."""

import random
from collections.abc import Callable, Sequence

from pyanalysis.tuning.space.definition import Point, Space

_MAX_IN_ORDER = 32
"""So few points are simply tried one after another."""
_MAX_ASKS = 6
_FAILED_SCORE = 0.0


class Sampler:
    """Optuna's tree-structured Parzen estimator, kept from giving a point twice or one not allowed."""

    def __init__(self, space: Space, listed: Sequence[Point], allows: Callable[[Point], bool]) -> None:
        self._allows, self._given = allows, set[Point]()
        self._left = list(reversed(listed))
        self._study = None
        if len(listed) > _MAX_IN_ORDER or not space.is_listable:
            # It takes a second to load.
            import optuna

            optuna.logging.set_verbosity(optuna.logging.ERROR)
            random.Random(0).shuffle(self._left)
            self._study = optuna.create_study(
                direction="maximize", sampler=optuna.samplers.TPESampler(seed=0)
            )
            self._ranges: dict[str, optuna.distributions.BaseDistribution] = {
                name: optuna.distributions.IntDistribution(0, len(values) - 1)
                for name, values in space.parameters
            }

    def tell(self, point: Point, speed_up: float | None) -> None:
        self._given.add(point)
        if self._study:
            import optuna

            given = dict(zip(self._ranges, point, strict=True))
            score = speed_up or _FAILED_SCORE
            self._study.add_trial(
                optuna.trial.create_trial(params=given, distributions=self._ranges, value=score)
            )

    def ask(self) -> Point | None:
        """None once there is none left."""
        point = self._suggested()
        while point is None and self._left:
            point = None if (listed := self._left.pop()) in self._given else listed
        if point is not None:
            self._given.add(point)
        return point

    def _suggested(self) -> Point | None:
        for _ in range(_MAX_ASKS if self._study else 0):
            import optuna

            assert self._study
            trial = self._study.ask(self._ranges)
            # `tell` adds its result as a trial of its own, as it does those of an earlier run.
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
            point = tuple(trial.params[name] for name in self._ranges)
            if point not in self._given and self._allows(point):
                return point
        return None
