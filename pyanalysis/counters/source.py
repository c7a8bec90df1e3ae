"""What a vendor's counters must offer to be collected."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from pyanalysis.errors import ClprofError


class CountersUnavailable(ClprofError):
    """One sentence: what is missing, and how to get it."""


@dataclass(frozen=True)
class HardwareCounter:
    name: str
    description: str


@dataclass(frozen=True)
class PassPlan:
    passes: tuple[tuple[str, ...], ...]
    """The counters that are read together."""
    refused: tuple[str, ...] = ()
    """Sentences about what was asked for and cannot be read."""


@dataclass(frozen=True)
class CounterReading:
    """The counter values of one pass."""

    values: dict[str, float]
    """Totals over the launch. A ratio of nothing is left out."""
    interval_ns: int | None = None
    samples: int | None = None
    disturbed: bool = False
    """Other work on the device was counted too."""
    overflowed: bool = False
    """Some of the launch was not counted."""


class Counting(Protocol):
    def window(self) -> AbstractContextManager[object]:
        """A context manager that counts while it is entered. Another may follow each reading."""

    def reading(self, device_ns: int | None) -> CounterReading:
        """What the launch inside the window did."""


class CounterSource(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def chip(self) -> str: ...

    @property
    def cache_bytes(self) -> int:
        """The size of the last cache before memory."""

    def catalogue(self) -> Sequence[HardwareCounter]:
        """Every counter that can be read."""

    def plan(self, selection: Sequence[str]) -> PassPlan:
        """The fewest passes for these words: `basic`, `full` or counters' names."""

    def counting(self, counters: Sequence[str], expected_ns: int) -> AbstractContextManager[Counting]:
        """Set the hardware up for one pass of launches that take about so long, or up to 16 times that."""
