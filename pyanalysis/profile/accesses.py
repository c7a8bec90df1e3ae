"""What the analysis of an instrumented kernel gives. Field names are keys of the JSON report."""

import math
from dataclasses import dataclass, field

from pyanalysis.json_fields import NOT_IN_JSON

LOCAL_CYCLE = 0.15
"""What a cycle of local memory costs, in global transactions: fitted to a tiled transpose on an H100."""
_WASTEFUL_RATIO = 1.1
"""A row's ragged end always costs a few transactions more than the fewest."""


@dataclass(frozen=True)
class Totals:
    """Exact counts over the whole range, as the source is written."""

    bytes_read: int
    """From global memory and images. An atomic both reads and writes."""
    bytes_written: int
    bytes_read_by_space: dict[str, int]
    """Keys: global, constant, local, image."""
    bytes_written_by_space: dict[str, int]
    distinct_bytes_read: int | None
    """None if the kernel also used images or global memory outside its arguments."""
    distinct_bytes_written: int | None
    distinct_bytes: int | None
    """Read or written."""
    outside_accesses: int
    """Global accesses in no argument's memory: out of bounds, or through a stored pointer."""
    flops: int
    flops_by_precision: dict[str, int]
    """Keys: half, single, double."""
    origin: str = "replay"


@dataclass(frozen=True)
class CoalescingFigures:
    """Global loads and stores. Counts are scaled from the sample to the whole range."""

    arch: str
    load_efficiency: float | None
    """None if there were no loads."""
    store_efficiency: float | None
    load_transactions: int
    store_transactions: int
    load_requests: int
    store_requests: int
    transaction_name: str
    """The vendor's word, such as "sector"."""
    wave_size: int
    is_approximate: bool
    origin: str = "model"
    other_transactions: int = 0
    """The transactions of atomics, and of constant memory where it is read like global memory."""
    other_efficiency: float | None = None
    basis: str = "source"
    """`compiled` if the counts are those of the compiled code, and so exact."""


@dataclass(frozen=True)
class BankFigures:
    """Local memory. A conflict is a cycle beyond the fewest that a request could take."""

    arch: str
    load_requests: int
    store_requests: int
    load_conflicts: int
    store_conflicts: int
    origin: str = "model"

    @property
    def requests(self) -> int:
        return self.load_requests + self.store_requests

    @property
    def conflicts(self) -> int:
        return self.load_conflicts + self.store_conflicts


@dataclass(frozen=True)
class DivergenceFigures:
    arch: str
    divergent_fraction: float | None
    """The share of waves' branches on which the lanes disagreed."""
    active_lane_fraction: float | None
    """The mean share of a wave's lanes that took part in an access or a branch."""
    origin: str = "model"


@dataclass(frozen=True)
class WaveExample:
    """One typical request, for a picture."""

    addresses: tuple[int | None, ...]
    """A byte address for each lane, from the start of the lowest segment; None for an idle lane."""
    width_bytes: int
    segment_bytes: int
    """The size of a transaction, or of one row of banks for local memory."""


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    column: int
    function: str
    text: str


@dataclass(frozen=True)
class LineFigures(Place):
    """One access. `executions` and `bytes` are exact; the rest is modelled from `sampled_fraction` of it."""

    kind: str
    """load, store or atomic."""
    space: str
    argument: str | None
    """The argument or `__local` variable reached; several are joined by ", ", the most wasteful first."""
    argument_indices: tuple[int, ...]
    executions: int
    bytes: int
    width_bytes: int | None
    is_out_of_bounds: bool | None = None
    """Global memory only, and exact. None if it left its arguments for what may be other valid memory."""
    sampled_fraction: float = 0.0
    efficiency: float | None = None
    """Global memory, and constant memory where it is read like it."""
    requests: int | None = None
    """0 where the compiler would fold it into a neighbour's request, whose efficiency it then shares."""
    requests_per_wave: int | None = None
    """More than 1 if it is too wide, or too little aligned, for one instruction."""
    transactions: int | None = None
    needed_per_request: float | None = None
    """Transactions of one wave, with equal and adjacent accesses merged. Advice compares it with the next."""
    fewest_per_request: float | None = None
    excess_transactions: int | None = None
    """Their difference over the whole range, charged to the first of the merged accesses."""
    pattern: str | None = None
    """contiguous, misaligned, stride, uneven, broadcast, scattered, or one-lane."""
    pattern_bytes: int | None = None
    """The misalignment, the stride, or the length of contiguous runs too short to fill a transaction."""
    pattern_text: str | None = None
    """Such as "misaligned by 4 bytes"."""
    span_bytes: int | None = None
    """How far apart its sampled requests start, at most; None if it reaches several arguments."""
    bank_conflict_ways: float | None = None
    """Local memory only: the mean over requests, and 1 without conflicts."""
    bank_conflicts: int | None = None
    active_lane_fraction: float | None = None
    example: WaveExample | None = None
    origin: str = "model"
    pattern_varies: bool = False
    """Whether at most half of its requests have these `pattern_bytes`."""
    basis: str = "source"
    """`compiled` if its requests and transactions are those of the compiled code, and so exact."""
    trip_bytes: int | None = None
    """In a loop, what the distances between one work-item's sampled addresses are all multiples of."""

    @property
    def is_wasteful(self) -> bool:
        """Whether it needs notably more transactions, or cycles of local memory, than the fewest."""
        ratio = self.bank_conflict_ways or (self.needed_per_request or 0) / (
            self.fewest_per_request or math.inf
        )
        return ratio >= _WASTEFUL_RATIO

    @property
    def waste(self) -> float:
        """What a wasteful access costs over the whole range, in global transactions."""
        return self.is_wasteful * ((self.excess_transactions or 0) + (self.bank_conflicts or 0) * LOCAL_CYCLE)

    def wants_the_order_of(self, strided: "LineFigures") -> bool:
        """Whether swapping the indices to fix `strided` would only spoil this access, as in a transpose."""
        in_order = self.space == "global" and self.pattern in ("contiguous", "misaligned")
        return in_order and self.kind != strided.kind and 2 * self.bytes >= strided.bytes


@dataclass(frozen=True)
class BranchFigures(Place):
    kind: str
    """if, loop, switch or select."""
    executions: int
    taken: int | None
    is_short: bool = False
    """It guards only a few operations on private values, so it costs nothing when lanes disagree."""
    sampled_fraction: float = 0.0
    wave_executions: int | None = None
    divergent_fraction: float | None = None
    """The share of them on which the lanes disagreed."""
    idle_lane_fraction: float | None = None
    """The share of lane slots that are idle on the ways out of it because lanes disagreed there."""
    active_lane_fraction: float | None = None
    """The share of a wave's lanes that reach it."""
    origin: str = "model"
    is_one_cut: bool = field(default=False, metadata=NOT_IN_JSON)
    """Whether each sampled work-group parts in one place, with all that go one way before the others."""

    @property
    def is_costly(self) -> bool:
        return bool(self.divergent_fraction and not self.is_short)


@dataclass(frozen=True)
class ArithmeticFigures:
    file: str
    line: int
    precision: str
    flops: int
    origin: str = "replay"


@dataclass(frozen=True)
class FunctionLines:
    name: str
    file: str
    first_line: int
    last_line: int


@dataclass(frozen=True)
class Uncounted(Place):
    executions: int
    reason: str


@dataclass(frozen=True)
class Failure:
    reason: str
    file: str | None = None
    line: int | None = None
