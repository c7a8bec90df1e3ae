"""What every rule gives."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The place, the measurement and the change. Field names are keys of the JSON report."""

    id: str
    """The rule's name, which is also its section in docs/findings.md."""
    kernel: str | None = None
    kernel_id: str | None = None
    file: str | None = None
    line: int | None = None
    source: str | None = None
    """The expression or the call at that place."""
    message: str = field(init=False)
    """The evidence and then the change."""
    evidence: str
    change: str
    estimated_saving_ns: int | None = None
    """A rough estimate of the time that the change could save over the whole run."""
    is_error: bool = False
    """Whether the program may be wrong, not just slow."""
    origin: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", f"{self.evidence} {self.change}")
