"""How many instructions of the compiled code ran. Field names are keys of the JSON report."""

from dataclasses import dataclass, field

from pyanalysis.json_fields import NOT_IN_JSON


@dataclass(frozen=True)
class InstructionCounts:
    """Exact, for one line or for the whole kernel. An instruction counts once for a wave."""

    by_kind: dict[str, int]
    """Keys: integer, single, double, special, private, memory, control."""
    active_lanes: float
    """The mean number of a wave's work-items that reached them."""
    file: str | None = None
    line: int | None = None
    origin: str = "replay"
    local_accesses: int = field(default=0, metadata=NOT_IN_JSON)
    """The instructions of `memory` that reach `__local` memory."""
