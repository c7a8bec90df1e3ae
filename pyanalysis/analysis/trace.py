"""Every figure of a trace: the overview of its log, and a profile of each checkpointed launch."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from pyanalysis.analysis.analyser import Analyser
from pyanalysis.analysis.profiles import with_figures
from pyanalysis.grouping import grouped
from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.section import Modelling
from pyanalysis.summary import families
from pyanalysis.summary.call_sites import CallSite, call_sites, with_launch_sites
from pyanalysis.summary.host.api_misuse import ApiUsage
from pyanalysis.summary.overview import Overview
from pyanalysis.summary.process import Note
from pyanalysis.summary.totals import KernelFigures, ShapeFigures


@dataclass(frozen=True)
class Analysis(Overview):
    profiles: tuple[Profile, ...]
    """By kernel, those that stand for most time first."""
    call_sites: tuple[CallSite, ...]
    api_usage: tuple[ApiUsage, ...] = field(metadata=NOT_IN_JSON)
    """One for each process."""

    def profiles_of(self, kernel_id: str) -> list[Profile]:
        return [one for one in self.profiles if one.kernel_id == kernel_id]

    def unprofiled_shapes(self, kernel: KernelFigures) -> list[ShapeFigures]:
        """The hottest first."""
        profiled = {id(one.shape) for one in self.profiles_of(kernel.id) if one.is_replayed}
        return [shape for shape in kernel.shapes if id(shape) not in profiled]

    def unrepresented_shapes(self, kernel: KernelFigures) -> list[ShapeFigures]:
        """The shapes that no profile stands for, the hottest first."""
        parts = _parts(kernel, self.profiles_of(kernel.id))
        represented = {id(shape) for part in parts for shape in part.shapes}
        return [shape for shape in kernel.shapes if id(shape) not in represented]


def analyse(analyser: Analyser, modelling: Modelling) -> Analysis:
    trace, summaries, merged = analyser.trace, analyser.summaries, analyser.overview
    by_kernel: dict[str, list[Profile]] = {kernel.id: [] for kernel in merged.kernels}
    found = analyser.profiles(modelling)
    for one in sorted(found, key=lambda p: (not p.is_replayed, -(p.weight_ns or 0), -(p.device_ns or 0))):
        by_kernel.setdefault(one.kernel_id, []).append(one)
    for kernel in merged.kernels:
        by_kernel[kernel.id] = _with_families(kernel, by_kernel[kernel.id])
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


def _parts(kernel: KernelFigures, profiles: Iterable[Profile]) -> list[families.Part]:
    return families.divide(kernel.shapes, (one.shape for one in profiles if one.is_replayed and one.shape))


def _with_families(kernel: KernelFigures, profiles: Sequence[Profile]) -> list[Profile]:
    """The same profiles, in order. Each shape's most typical one stands for its part of the kernel."""
    parts = {id(part.profiled): part for part in _parts(kernel, profiles)}
    ordered = []
    for shape, same in grouped((id(one.shape), one) for one in profiles if one.is_replayed).items():
        first, *others = sorted(same, key=_untypicality)
        if part := parts.get(shape):
            first = with_figures(replace(first, family=families.family_figures(part)))
        ordered.append([first, *others])
    ordered.sort(key=lambda same: -_weight_with_family(same[0]))
    return [*(one for same in ordered for one in same), *(one for one in profiles if not one.is_replayed)]


def _untypicality(profile: Profile) -> tuple[bool, float]:
    replayed_ns = profile.device_ns if profile.replay.same_device else None
    return families.untypicality(profile.shape, replayed_ns or profile.application_ns, profile.changes_memory)


def _weight_with_family(profile: Profile) -> float:
    """Its own shape's weight, in proportion to all that it stands for."""
    shape, family = profile.shape, profile.family
    scale = family.represented_fraction / shape.fraction if family and shape and shape.fraction else 1
    return (profile.weight_ns or 0) * scale


def _weights(profiles: Sequence[Profile]) -> Iterable[float]:
    """One for each replayed shape."""
    return {id(one.shape): _weight_with_family(one) for one in reversed(profiles) if one.is_replayed}.values()


def _with_profiled_fraction(kernel: KernelFigures, profiles: Sequence[Profile]) -> KernelFigures:
    if not kernel.device_ns:
        return kernel
    profiled = {id(one.shape): one.shape_device_ns or 0 for one in profiles if one.is_replayed}
    represented = math.fsum(one.family.represented_fraction for one in profiles if one.family)
    return replace(
        kernel,
        profiled_fraction=sum(profiled.values()) / kernel.device_ns,
        represented_fraction=min(represented, 1),
    )
