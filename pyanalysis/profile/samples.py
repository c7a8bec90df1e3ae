"""Where a launch's time goes, from samples of its machine code. Field names are keys of the JSON report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LineTime:
    file: str
    line: int
    fraction: float
    """A share of all the samples. A GPU's stall is charged to the load or barrier that is waited for."""
    stalls: dict[str, float]
    """By reason, as fractions of this line's time, the largest first. A CPU gives none."""
    sampled_fraction: float
    """The share of the samples that fell on this line's own instructions, as vendors' profilers show it."""
    vector_fraction: float | None
    """On a CPU, the share of its samples that fell on vector instructions."""
    origin: str

    @property
    def scalar_fraction(self) -> float:
        """On a CPU, the share of all the samples that fell on its scalar instructions."""
        return 0 if self.vector_fraction is None else self.fraction * (1 - self.vector_fraction)


@dataclass(frozen=True)
class LoopTime:
    """A loop of the source with all that it contains. Compilers move time freely between its lines."""

    file: str
    first_line: int
    last_line: int
    fraction: float
    vector_fraction: float | None
    origin: str


@dataclass(frozen=True)
class Instruction:
    """One instruction of the machine code."""

    address: int
    text: str | None
    """None where no disassembler was at hand."""
    file: str | None
    line: int | None
    fraction: float
    stalls: dict[str, float]
    """Each stall reason's share of this instruction's time."""


@dataclass(frozen=True)
class Sampling:
    """The whole launch's samples."""

    method: str
    instruction_set: str
    samples: int
    launches: int
    """The samples are summed over so many."""
    kernel_fraction: float
    """The share that fell in the kernel's code. On a CPU the rest is the driver's own work."""
    located_fraction: float
    """The share that reached a source line."""
    stalls: dict[str, float]
    vector_fraction: float | None
    why_no_lines: str | None
    origin: str
    cpu_ns: int | None = None
    """On a CPU, the processor time of all threads in one launch."""


@dataclass(frozen=True)
class Bottleneck:
    """The one thing that holds the launch back most."""

    cause: str
    """`unknown` where nothing was measured."""
    message: str
    origin: str | None
    file: str | None = None
    line: int | None = None
    fraction: float | None = None
    """The share of the time that it explains."""
