"""What `check` asks of the worker. Each job imports its own device code, so the caller need not load it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pyanalysis.device.group_sample import GroupSample, Portion
from pyanalysis.device.request import Subject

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


_latest: dict[Subject, Simulation] = {}


def load() -> None:
    import pyanalysis.device.simulation  # noqa: F401


def _simulation(subject: Subject) -> Simulation:
    from pyanalysis.device.simulation import Simulation

    if subject not in _latest:
        _latest.clear()
        _latest[subject] = Simulation(subject)
    return _latest[subject]


def prepare(subject: Subject) -> Legend:
    built = _simulation(subject)
    return Legend(
        built.sample, built.portions(), built.argument_names(), built.memory_numbers(), built.rebuilt.files
    )


def simulate(subject: Subject, portion: Portion, limit_s: float, null_arguments: Sequence[int] = ()) -> float:
    return _simulation(subject).simulate(portion, limit_s, null_arguments)


def depends_on(subject: Subject, memories: Collection[int], portion: Portion, limit_s: float) -> bool:
    return _simulation(subject).depends_on(memories, portion, limit_s)
