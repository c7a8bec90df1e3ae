"""What the rewriter decides to count, and how each count follows from the device's counters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyanalysis.instrument.frontend.source_map import Places
from pyanalysis.profile.accesses import FunctionLines


class Counter:
    """A count kept on the device. It gets an index, and a cost, only once code adds to it."""

    index: int | None = None
    equals: "Flow | None" = None
    """The counter's value, if that turned out to follow from other counters."""

    def total(self, counts: Sequence[int]) -> int:
        if self.equals is not None:
            return self.equals.total(counts)
        return 0 if self.index is None else counts[self.index]


class Flow:
    """How often a point is reached, as a sum of counters.

    What enters a statement leaves it, so counting one way out of each branch fixes every other count.
    """

    def __init__(self, terms: Mapping[Counter, int] | None = None) -> None:
        self.terms = {counter: factor for counter, factor in (terms or {}).items() if factor}

    @classmethod
    def of(cls, counter: Counter) -> "Flow":
        return cls({counter: 1})

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: "Flow") -> "Flow":
        return Flow(self.terms | {key: self.terms.get(key, 0) + value for key, value in other.terms.items()})

    def __sub__(self, other: "Flow") -> "Flow":
        return self + other * -1

    def __mul__(self, times: int) -> "Flow":
        return Flow({counter: factor * times for counter, factor in self.terms.items()})

    def total(self, counts: Sequence[int]) -> int:
        return sum(factor * counter.total(counts) for counter, factor in self.terms.items())


@dataclass
class PlannedSite:
    """A row of the `sites` table, before the run."""

    kind: str
    places: Places
    span: tuple[int, int]
    function: str
    executions: Flow
    id: int = 0
    is_sampled: bool = False
    space: str | None = None
    variable: str | None = None
    bytes: Flow | None = None
    width: int | None = None
    offset: int | None = None
    alignment: int | None = None
    block: int | None = None
    epoch: int | None = None
    taken: Flow | None = None
    is_short: bool | None = None
    precision: str | None = None
    reason: str | None = None
    cases: list[tuple[int, int, int]] = field(default_factory=list)
    """A switch's lowest value, highest value and way out for each case; other values take way 0."""


@dataclass(frozen=True)
class PlannedRegion:
    name: str
    space: str
    argument: int | None
    size: int = 0
    """The size in bytes, if the region is a variable."""


@dataclass
class Plan:
    for_pocl: bool = False
    sub_group_size: int | None = None
    """What to require of Intel's compiler, which gives a larger kernel a smaller one."""
    sites: list[PlannedSite] = field(default_factory=list)
    regions: list[PlannedRegion] = field(default_factory=list)
    """The global regions come first, then the constant ones, then the local ones."""
    files: dict[str, bytes] = field(default_factory=dict)
    functions: list[FunctionLines] = field(default_factory=list)
    counters: int = 1
    """The number of counters. The first one counts global accesses outside every region."""
    entered: Counter = field(default_factory=Counter)
    """The work-items that ran the kernel."""
    unguards_barriers: bool = False
    """Whether work-items skip from barrier to barrier, as barriers.py has them do."""
    uses_generic_pointers: bool = False
    uses_sub_groups: bool = False
    has_global_variables: bool = False
    """Whether the program has global memory of its own, which lies in no region."""
    _serial: int = 0

    def index(self, counter: Counter) -> int:
        if counter.index is None:
            counter.index = self.counters
            self.counters += 1
        return counter.index

    def serial(self) -> int:
        """A number not given before."""
        self._serial += 1
        return self._serial
