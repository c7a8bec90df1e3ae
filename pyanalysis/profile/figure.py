"""A figure is declared once. Every report, `diff` and `try` show it from that declaration."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from pyanalysis import text
from pyanalysis.json_fields import NOT_IN_JSON

Origin = Literal["application", "replay", "model", "hardware"]
Quantity = Literal["time", "bytes", "rate", "flops", "percent", "number", "sizes", "words"]
SPELLINGS: dict[Quantity, Callable[[Any], str]] = {
    "time": text.duration,
    "bytes": text.size,
    "rate": text.rate,
    "flops": lambda per_second: text.rate(per_second).replace("B/s", "flop/s"),
    "percent": lambda fraction: "<0.1%" if 0 < fraction < 0.0005 else text.percent(fraction),
    "number": lambda value: f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}",
    "sizes": text.sizes,
    "words": str,
}
"""By unit. Values are in nanoseconds, bytes, bytes a second, operations a second, or fractions of 1."""


@dataclass(frozen=True)
class Reading:
    """A figure's value for one launch, and the words that go with it."""

    value: float | str | None
    origin: Origin | None = None
    """In a profile it is always set; a figure's function gives it only to override the declared one."""
    mark: str = field(default="", metadata=NOT_IN_JSON)
    """`~` for an approximation, `≤` for an upper bound."""
    score: float | None = field(default=None, metadata=NOT_IN_JSON)
    """From 0 for poor to 1 for good, which gives it its colour."""
    before: str | None = field(default=None, metadata=NOT_IN_JSON)
    """What precedes it in the text report, if not its label."""
    after: str = field(default="", metadata=NOT_IN_JSON)
    basis: str = field(default="", metadata=NOT_IN_JSON)
    """What it rests on. The text report ends the row with this, in parentheses."""
    caption: str = field(default="", metadata=NOT_IN_JSON)
    """What the page says under it."""
    is_notable: bool = field(default=False, metadata=NOT_IN_JSON)
    """The text report shows it for this launch, even if the figure is a detail."""


@dataclass(frozen=True)
class Term:
    """What a number is called, and what it means."""

    label: str
    unit: Quantity
    origin: Origin
    meaning: str

    @property
    def in_a_sentence(self) -> str:
        """The label with a small initial, unless it starts with an abbreviation such as DRAM or L1."""
        return self.label[0].lower() + self.label[1:] if self.label[1:2].islower() else self.label

    def spell(self, value: float | str | None, mark: str = "") -> str:
        return text.UNKNOWN if value is None else mark + SPELLINGS[self.unit](value)


@dataclass(frozen=True)
class Remark:
    """A sentence about a profile."""

    row: str
    """The label beside which the text report shows it."""
    text: str
    level: Literal["warning", "normal", "detail"] = "normal"
    """The text report shows details only on request."""
