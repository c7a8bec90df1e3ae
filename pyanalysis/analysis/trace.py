"""Every figure of a trace: the overview of its log, and a profile of each checkpointed launch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pyanalysis.analysis.profiles import profile_of
from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.section import Modelling
from pyanalysis.summary.call_sites import CallSite, call_sites, with_launch_sites
from pyanalysis.summary.host.api_misuse import ApiUsage
from pyanalysis.summary.overview import Overview, overview
from pyanalysis.summary.process import Note, ProcessSummary
from pyanalysis.summary.totals import KernelFigures, ShapeFigures
from pyanalysis.trace.checkpoints import checkpoints
from pyanalysis.trace.reader import TraceReader


@dataclass(frozen=True)
class Analysis(Overview):
    profiles: tuple[Profile, ...]
    """By kernel, those with the most weight first."""
    call_sites: tuple[CallSite, ...]
    api_usage: tuple[ApiUsage, ...] = field(metadata=NOT_IN_JSON)
    """One for each process."""

    def profiles_of(self, kernel_id: str) -> list[Profile]:
        return [one for one in self.profiles if one.kernel_id == kernel_id]

    def unprofiled_shapes(self, kernel: KernelFigures) -> list[ShapeFigures]:
        """The hottest first."""
        profiled = {id(one.shape) for one in self.profiles_of(kernel.id) if one.is_replayed}
        return [shape for shape in kernel.shapes if id(shape) not in profiled]


def analyse(trace: TraceReader, summaries: Sequence[ProcessSummary], modelling: Modelling) -> Analysis:
    """`summaries` has one entry for each of the trace's processes, in their order."""
    merged = overview(trace, summaries)
    by_kernel: dict[str, list[Profile]] = {kernel.id: [] for kernel in merged.kernels}
    found = _profiles(trace, summaries, merged, modelling)
    for one in sorted(found, key=lambda p: (not p.is_replayed, -(p.weight_ns or 0), -(p.device_ns or 0))):
        by_kernel.setdefault(one.kernel_id, []).append(one)
    ordered = sorted(by_kernel.values(), key=lambda same: -sum(_weights(same)))
    damage = (Note("damaged", problem) for problem in trace.problems)
    sites = call_sites(summaries)
    kernels = (_with_profiled_fraction(one, by_kernel[one.id]) for one in merged.kernels)
    merged = replace(
        merged,
        kernels=with_launch_sites(kernels, sites),
        notes=tuple(dict.fromkeys((*damage, *merged.notes))),
    )
    return Analysis(
        **vars(merged),
        call_sites=sites,
        api_usage=tuple(summary.api_usage for summary in summaries),
        profiles=tuple(one for same in ordered for one in same),
    )


def _profiles(
    trace: TraceReader, summaries: Sequence[ProcessSummary], merged: Overview, modelling: Modelling
) -> Iterator[Profile]:
    kernels = {kernel.id: kernel for kernel in merged.kernels}
    for process, summary in zip(trace.processes, summaries, strict=True):
        for checkpoint in checkpoints(process):
            kernel, sizes = kernels.get(checkpoint.kernel.id), checkpoint.shape
            shape = kernel.shape(sizes.global_size, sizes.local_size) if kernel else None
            yield profile_of(
                checkpoint, modelling, shape, summary.launches.checkpointed_ns.get(checkpoint.command)
            )


def _weights(profiles: Sequence[Profile]) -> Iterable[int]:
    """One for each replayed shape."""
    return {id(one.shape): one.weight_ns or 0 for one in reversed(profiles) if one.is_replayed}.values()


def _with_profiled_fraction(kernel: KernelFigures, profiles: Sequence[Profile]) -> KernelFigures:
    if not kernel.device_ns:
        return kernel
    profiled = {id(one.shape): one.shape_device_ns or 0 for one in profiles if one.is_replayed}
    return replace(kernel, profiled_fraction=sum(profiled.values()) / kernel.device_ns)
