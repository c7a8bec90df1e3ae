"""All that is known of one checkpointed launch. Each section fills in its own fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyanalysis.architectures import Architecture
from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.profile import accesses, samples
from pyanalysis.profile.counters import Comparison, HardwareFigures
from pyanalysis.profile.figure import Reading, Remark
from pyanalysis.profile.instructions import InstructionCounts
from pyanalysis.profile.occupancy import Advice, Occupancy, ResourceFigures, TailEffect
from pyanalysis.profile.roofline import Roofline, SizeWarning, Throughput
from pyanalysis.summary.families import FamilyFigures
from pyanalysis.summary.totals import ShapeFigures
from pyanalysis.trace.launches import Size
from pyanalysis.trace.results import RAN, SectionStatus
from pyanalysis.trace.storage.streams import TableFolder


@dataclass(frozen=True)
class ReplayFigures:
    status: str = "pending"
    """identical, differs, not-repeatable, skipped, failed or pending."""
    reason: str | None = None
    instrumented_status: str | None = None
    instrumented_reason: str | None = None
    device: str | None = None
    same_device: bool | None = None
    passes: int = 0
    """The timing passes whose median is the profile's `device_ns`."""
    origin: str = "replay"


@dataclass(frozen=True)
class Profile:
    """Field names are keys of the JSON report."""

    kernel: str
    kernel_id: str
    pid: int
    checkpoint: int
    launch_index: int
    global_size: Size
    local_size: Size | None
    local_size_source: str | None
    device_ns: int | None = None
    """The median of the timing passes."""
    application_ns: int | None = None
    """What this launch took in the application."""
    shape_median_ns: int | None = None
    """The median of the application's launches of this kernel and shape."""
    shape_device_ns: int | None = None
    """Their total."""
    sampled_fraction: float | None = None
    """The share of global and local accesses whose addresses were kept."""
    replay: ReplayFigures = field(default_factory=ReplayFigures)
    throughput: Throughput = field(default_factory=Throughput)
    coalescing: accesses.CoalescingFigures | None = None
    occupancy: Occupancy | None = None
    occupancy_advice: Advice | None = None
    resources: ResourceFigures = field(default_factory=ResourceFigures)
    rounds: TailEffect | None = None
    roofline: Roofline | None = None
    size: SizeWarning | None = None
    totals: accesses.Totals | None = None
    banks: accesses.BankFigures | None = None
    divergence: accesses.DivergenceFigures | None = None
    lines: tuple[accesses.LineFigures, ...] = ()
    branches: tuple[accesses.BranchFigures, ...] = ()
    arithmetic: tuple[accesses.ArithmeticFigures, ...] = ()
    functions: tuple[accesses.FunctionLines, ...] = ()
    """The kernel first, then what it reaches."""
    uncounted: tuple[accesses.Uncounted, ...] = ()
    failure: accesses.Failure | None = None
    """Why there are no per-line figures."""
    counters: dict[str, float] = field(default_factory=dict)
    hardware: HardwareFigures | None = None
    comparisons: tuple[Comparison, ...] = ()
    """The model beside the hardware, where both describe the same architecture."""
    counter_notes: tuple[str, ...] = ()
    models_own_device: bool = False
    """Whether the modelled architecture is that of the device whose times these are."""
    architecture_note: str | None = None
    shape: ShapeFigures | None = field(default=None, metadata=NOT_IN_JSON, repr=False)
    sources: Mapping[str, list[str]] = field(default_factory=dict, metadata=NOT_IN_JSON, repr=False)
    """The lines of each file that the figures refer to."""
    build_options: str = field(default="", metadata=NOT_IN_JSON, repr=False)
    process_folder: str = field(default="", metadata=NOT_IN_JSON, repr=False)
    """Its name in the trace. Processes may share a pid, on two hosts or across an exec."""
    ran_on_cpu: bool = field(default=False, metadata=NOT_IN_JSON)
    """In the application."""
    read_only_arguments: frozenset[int] = field(default=frozenset(), metadata=NOT_IN_JSON, repr=False)
    """The arguments whose memory was created with `CL_MEM_READ_ONLY`."""
    changes_memory: bool = field(default=True, metadata=NOT_IN_JSON, repr=False)
    needed_budget_bytes: int | None = field(default=None, metadata=NOT_IN_JSON, repr=False)
    """As in `Checkpoint`."""
    sections: tuple[SectionStatus, ...] = ()
    figures: dict[str, Reading] = field(default_factory=dict)
    """Each declared figure that is known, by its key."""
    remarks: dict[str, list[Remark]] = field(default_factory=dict, metadata=NOT_IN_JSON, repr=False)
    """By section."""
    instructions: InstructionCounts | None = None
    instructions_by_line: tuple[InstructionCounts, ...] = ()
    """The line with the most first."""
    sampling: samples.Sampling | None = None
    time_by_line: tuple[samples.LineTime, ...] = ()
    """The hottest first. A line with no machine code of its own is not listed: its time is unknown, not 0."""
    time_by_loop: tuple[samples.LoopTime, ...] = ()
    """The hottest first."""
    bottleneck: samples.Bottleneck | None = None
    family: FamilyFigures | None = None
    """Only on the replayed profile that stands for its shape."""
    machine_code: tuple[samples.Instruction, ...] = field(default=(), metadata=NOT_IN_JSON, repr=False)
    """In order of address."""
    architecture: Architecture | None = field(default=None, metadata=NOT_IN_JSON, repr=False)
    """The one that is modelled, in the wave size and mode that the kernel was built for."""
    tables: TableFolder = field(kw_only=True, metadata=NOT_IN_JSON, repr=False, compare=False)
    """What the sections' passes wrote."""

    @property
    def is_replayed(self) -> bool:
        return self.replay.status in RAN

    @property
    def weight_ns(self) -> int | None:
        """What the launches of this shape take in all, were none of them slow for being the first."""
        shape = self.shape
        if shape is None or shape.percentiles is None:
            return self.device_ns and self.device_ns * (shape.launches if shape else 1)
        replayed_ns = self.device_ns if self.replay.same_device else None
        return shape.steady_ns or shape.launches * min(
            shape.percentiles.min_ns, replayed_ns or shape.percentiles.min_ns
        )

    stake_ns = weight_ns  # Its released name.

    @property
    def wasteful_lines(self) -> list[accesses.LineFigures]:
        """The accesses that waste transactions or local-memory cycles, the worst first."""
        return sorted((line for line in self.lines if line.waste), key=lambda line: -line.waste)

    @property
    def worst_line(self) -> accesses.LineFigures | None:
        return next(iter(self.wasteful_lines), None)

    @property
    def busiest_line(self) -> accesses.LineFigures | None:
        """The access that moves the most bytes, global ones first."""
        return max(self.lines, key=lambda line: (line.space == "global", line.bytes), default=None)

    def section(self, name: str) -> SectionStatus:
        return next(one for one in self.sections if one.name == name)

    def source_line(self, file: str | None, line: int | None) -> str | None:
        lines = self.sources.get(file or "", [])
        return lines[line - 1] if line and 0 < line <= len(lines) else None
