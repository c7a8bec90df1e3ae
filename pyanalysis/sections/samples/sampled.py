"""An instruction with its samples."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(eq=False)
class Sampled:
    address: int
    text: str | None
    file: str | None
    line: int | None
    control: int | None = None
    own: Counter[str | None] = field(default_factory=Counter)
    """The samples that fell on it, by the vendor's reason."""
    charged: Counter[str | None] = field(default_factory=Counter)
    """The samples that it is to blame for, by clprof's reason."""
    is_vector: bool | None = None
