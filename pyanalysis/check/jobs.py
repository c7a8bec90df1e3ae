"""What `check` asks of the worker. Each job imports its own device code, so the caller need not load it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pyanalysis.device.group_sample import GroupSample, Portion
from pyanalysis.device.request import SimulationPlan

if TYPE_CHECKING:
    from pyanalysis.device.simulation import Simulation


@dataclass(frozen=True)
class Legend:
    """What turns Oclgrind's messages into the user's terms."""

    sample: GroupSample
    portions: list[Portion]
    argument_names: list[str]
    memory_numbers: dict[int, int]
    files: dict[str, bytes]


_latest: dict[SimulationPlan, Simulation] = {}


def load() -> None:
    import pyanalysis.device.simulation  # noqa: F401


def _simulation(plan: SimulationPlan) -> Simulation:
    from pyanalysis.device.simulation import Simulation

    if plan not in _latest:
        _latest.clear()
        _latest[plan] = Simulation(plan)
    return _latest[plan]


def prepare(plan: SimulationPlan) -> Legend:
    built = _simulation(plan)
    return Legend(
        built.sample, built.portions(), built.argument_names(), built.memory_numbers(), built.rebuilt.files
    )


def simulate(
    plan: SimulationPlan, portion: Portion, limit_s: float, null_arguments: Sequence[int] = ()
) -> float:
    return _simulation(plan).simulate(portion, limit_s, null_arguments)


def depends_on(plan: SimulationPlan, memories: Collection[int], portion: Portion, limit_s: float) -> bool:
    return _simulation(plan).depends_on(memories, portion, limit_s)
