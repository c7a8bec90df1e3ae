"""All that is known of one checkpointed launch: its replay, its source's figures and its architecture's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pyanalysis import architectures
from pyanalysis.architectures import Architecture, Choice
from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.profile.accesses import (
    ArithmeticFigures,
    BankFigures,
    BranchFigures,
    CoalescingFigures,
    DivergenceFigures,
    Failure,
    FunctionLines,
    LineFigures,
    SourceFigures,
    Totals,
    Uncounted,
)
from pyanalysis.sections.accesses import analysis
from pyanalysis.sections.counters.analysis import (
    Comparison,
    HardwareFigures,
    compare,
    counter_notes,
    hardware_figures,
    raw_counters,
)
from pyanalysis.sections.occupancy.advice import Advice, advise
from pyanalysis.sections.occupancy.analysis import ResourceFigures, peaks_of, resources_of
from pyanalysis.sections.occupancy.tail_effect import Rounds, rounds
from pyanalysis.sections.occupancy.theoretical import Demand, Occupancy, as_built, demand_of, occupancy
from pyanalysis.sections.roofline.bounds import Roofline, SizeVerdict, roofline, size_verdict
from pyanalysis.sections.roofline.throughput import Throughput, Work, throughput
from pyanalysis.summary.totals import ShapeFigures
from pyanalysis.trace.checkpoints import Checkpoint, Verdict
from pyanalysis.trace.launches import Size
from pyanalysis.trace.schema.hardware import Resources

LOCAL_CYCLE = 0.15
"""What a cycle of local memory costs, in global transactions: fitted to a tiled transpose on an H100."""

_NOTABLE_RATIO = 1.1
_USUAL_WORK_GROUP_SIZE = 256


@dataclass(frozen=True)
class Target:
    """What to model. The defaults are the device's own architecture and the registers that were read."""

    arch: str | None = None
    registers: int | None = None


@dataclass(frozen=True)
class ReplayFigures:
    status: str
    """identical, differs, not-repeatable, skipped, failed or pending."""
    reason: str | None
    instrumented_status: str | None
    instrumented_reason: str | None
    device: str | None
    same_device: bool | None
    passes: int
    """The plain passes whose median is the profile's `device_ns`."""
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
    device_ns: int | None
    """The median of the warmed, restored, plain passes."""
    application_ns: int | None
    """What this launch took in the application."""
    shape_median_ns: int | None
    """The median of the application's launches of this kernel and shape."""
    shape_device_ns: int | None
    """Their total: the time that this profile stands for."""
    sampled_fraction: float | None
    replay: ReplayFigures
    throughput: Throughput
    coalescing: CoalescingFigures | None
    occupancy: Occupancy | None
    occupancy_advice: Advice | None
    resources: ResourceFigures
    rounds: Rounds | None
    roofline: Roofline | None
    size: SizeVerdict | None
    totals: Totals | None
    banks: BankFigures | None
    divergence: DivergenceFigures | None
    lines: tuple[LineFigures, ...]
    branches: tuple[BranchFigures, ...]
    arithmetic: tuple[ArithmeticFigures, ...]
    functions: tuple[FunctionLines, ...]
    uncounted: tuple[Uncounted, ...]
    failure: Failure | None
    """Why there are no per-line figures."""
    counters: dict[str, float]
    hardware: HardwareFigures | None
    comparisons: tuple[Comparison, ...]
    """The model beside the hardware, where both describe the same architecture."""
    counter_notes: tuple[str, ...]
    models_own_device: bool
    """Whether the modelled architecture is that of the device whose times these are."""
    architecture_note: str | None
    shape: ShapeFigures | None = field(metadata=NOT_IN_JSON, repr=False)
    sources: Mapping[str, list[str]] = field(metadata=NOT_IN_JSON, repr=False)
    """The lines of each file that the figures refer to."""
    read_only_arguments: frozenset[int] = field(metadata=NOT_IN_JSON, repr=False)
    """Those whose memory was created with `CL_MEM_READ_ONLY`."""

    @property
    def is_replayed(self) -> bool:
        return self.replay.status in ("identical", "differs", "not-repeatable")

    @property
    def stake_ns(self) -> int | None:
        """What the launches of this shape take in all, were none of them slow for being the first."""
        shape = self.shape
        if shape is None or shape.percentiles is None:
            return self.device_ns and self.device_ns * (shape.launches if shape else 1)
        replayed_ns = self.device_ns if self.replay.same_device else None
        return shape.steady_ns or shape.launches * min(
            shape.percentiles.min_ns, replayed_ns or shape.percentiles.min_ns
        )

    @property
    def wasteful_lines(self) -> list[LineFigures]:
        """The accesses that waste transactions or local-memory cycles, the worst first."""
        return sorted(filter(_waste, self.lines), key=_waste, reverse=True)

    @property
    def worst_line(self) -> LineFigures | None:
        return next(iter(self.wasteful_lines), None)

    @property
    def busiest_line(self) -> LineFigures | None:
        """The access that moves the most bytes, global ones first."""
        return max(self.lines, key=lambda line: (line.space == "global", line.bytes), default=None)

    def source_line(self, file: str | None, line: int | None) -> str | None:
        lines = self.sources.get(file or "", [])
        return lines[line - 1] if line and 0 < line <= len(lines) else None


def is_wasteful(line: LineFigures) -> bool:
    """Whether it needs notably more transactions than the fewest. A row's ragged end always costs a few."""
    return (line.needed_per_request or 0) >= _NOTABLE_RATIO * (line.fewest_per_request or math.inf)


def _waste(line: LineFigures) -> float:
    return (line.excess_transactions or 0) * is_wasteful(line) + (line.bank_conflicts or 0) * LOCAL_CYCLE


def profile(
    checkpoint: Checkpoint, target: Target, shape: ShapeFigures | None, application_ns: int | None
) -> Profile:
    """`shape` and `application_ns` are what the application's own run showed of this launch."""
    folder, verdict = checkpoint.replay, checkpoint.verdict()
    resources, peaks = resources_of(folder, checkpoint.kernel.device), peaks_of(folder)
    own = _own_architecture(checkpoint, verdict, resources)
    choice = (
        Choice(own, "device")
        if own and target.arch is None
        else architectures.choose(target.arch, checkpoint.kernel.device)
    )
    arch = as_built(choice.architecture, resources) if choice.architecture else None
    figures = (
        analysis.analyse(folder, arch.name if arch else None, arch.memory if arch else None)
        or SourceFigures()
    )
    hardware, is_own = hardware_figures(folder), bool(arch and own and arch.target == own.target)
    device_ns = checkpoint.replay_ns()
    work = _work(figures.totals)
    if hardware:
        work = replace(work, dram_bytes=hardware.dram_bytes, dram_ns=hardware.device_ns)
    local_size = checkpoint.shape.local_size or verdict.local_size
    demand = _demand(arch, resources, local_size, verdict, target) if arch and local_size else None
    resident = occupancy(arch, demand) if arch and demand else None
    fill = _rounds(checkpoint, verdict, local_size, arch, resident)
    on_cpu = bool(verdict.same_device and checkpoint.kernel.device and checkpoint.kernel.device.is_cpu)
    roof = roofline(
        work,
        device_ns,
        peaks,
        hardware.issue_fraction if hardware else None,
        lines=figures.lines,
        on_cpu=on_cpu,
    )
    return Profile(
        kernel=checkpoint.kernel.name,
        kernel_id=checkpoint.kernel.id,
        pid=checkpoint.process.pid,
        checkpoint=checkpoint.id,
        launch_index=checkpoint.launch_index,
        global_size=checkpoint.shape.global_size,
        local_size=local_size,
        local_size_source="application" if checkpoint.shape.local_size else verdict.local_size_source,
        device_ns=device_ns,
        application_ns=application_ns,
        shape_median_ns=shape.percentiles.median_ns if shape and shape.percentiles else None,
        shape_device_ns=shape.device_ns if shape else None,
        sampled_fraction=figures.sampled_fraction,
        replay=_replay(checkpoint, verdict),
        throughput=throughput(work, device_ns, peaks),
        coalescing=figures.coalescing,
        occupancy=resident,
        occupancy_advice=advise(arch, demand) if arch and demand and verdict.status != "pending" else None,
        resources=resources,
        rounds=fill,
        roofline=roof,
        size=size_verdict(math.prod(checkpoint.shape.global_size), device_ns, peaks, fill, roof),
        totals=figures.totals,
        banks=figures.banks,
        divergence=figures.divergence,
        lines=figures.lines,
        branches=figures.branches,
        arithmetic=figures.arithmetic,
        functions=figures.functions,
        uncounted=figures.uncounted,
        failure=figures.failure,
        counters=raw_counters(folder),
        hardware=hardware,
        comparisons=compare(hardware, figures) if hardware and is_own else (),
        counter_notes=tuple(counter_notes(folder)),
        models_own_device=is_own,
        architecture_note=choice.note,
        shape=shape,
        sources=analysis.source_files(folder),
        read_only_arguments=_read_only_arguments(checkpoint),
    )


def _own_architecture(checkpoint: Checkpoint, verdict: Verdict, resources: Resources) -> Architecture | None:
    """That of the device on which the launch was replayed, which need not be the application's."""
    if verdict.same_device is False:
        return architectures.ALL.get(resources.target or "")
    return architectures.by_device(checkpoint.kernel.device) if checkpoint.kernel.device else None


def _work(totals: Totals | None) -> Work:
    if totals is None:
        return Work()
    read, written, flops = (
        totals.distinct_bytes_read,
        totals.distinct_bytes_written,
        totals.flops_by_precision,
    )
    return Work(
        bytes_read=totals.bytes_read,
        bytes_written=totals.bytes_written,
        distinct_bytes=None if read is None or written is None else read + written,
        half_flops=flops.get("half", 0),
        single_flops=flops.get("single", 0),
        double_flops=flops.get("double", 0),
    )


def _demand(
    arch: Architecture, resources: Resources, local_size: Size, verdict: Verdict, target: Target
) -> Demand:
    size = math.prod(local_size)
    if verdict.local_size_source == "probed" and arch.unit and size > arch.unit.max_work_group_size:
        # The size was a CPU driver's choice. That GPU's driver would choose one that it can launch.
        size = min(_USUAL_WORK_GROUP_SIZE, arch.unit.max_work_group_size)
    return demand_of(arch, resources, max(size, 1), target.registers)


def _rounds(
    checkpoint: Checkpoint,
    verdict: Verdict,
    local_size: Size | None,
    arch: Architecture | None,
    resident: Occupancy | None,
) -> Rounds | None:
    device = checkpoint.kernel.device
    if device is None or not local_size or verdict.same_device is False:
        return None
    sizes = zip(checkpoint.shape.global_size, local_size, strict=False)
    return rounds(device, math.prod(-(-items // max(local, 1)) for items, local in sizes), arch, resident)


def _replay(checkpoint: Checkpoint, verdict: Verdict) -> ReplayFigures:
    return ReplayFigures(
        status=verdict.status,
        reason=verdict.reason,
        instrumented_status=verdict.instrumented_status,
        instrumented_reason=verdict.instrumented_reason,
        device=verdict.device,
        same_device=verdict.same_device,
        passes=sum(one.kind == "plain" for one in checkpoint.passes()),
    )


def _read_only_arguments(checkpoint: Checkpoint) -> frozenset[int]:
    cl_mem_read_only = 1 << 2
    return frozenset(one.index for one in checkpoint.arguments if one.flags & cl_mem_read_only)
