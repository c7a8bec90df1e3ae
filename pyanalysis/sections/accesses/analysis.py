"""Per-line and per-kernel figures from the tables of an instrumented replay."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyanalysis.access_model.address_sample import Region, Sample, Site, requests_of
from pyanalysis.access_model.coalescing import AccessModel, counted_line
from pyanalysis.architectures.memory_model import MemoryModel
from pyanalysis.profile.accesses import (
    ArithmeticFigures,
    Failure,
    FunctionLines,
    Totals,
    Uncounted,
)
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.accesses import tables
from pyanalysis.sections.accesses.divergence import branch_figures, branch_traffic, divergence
from pyanalysis.sections.accesses.tables import (
    ACCESS_KINDS,
    BRANCH_KINDS,
    FUNCTIONS,
    INSTRUMENTATION,
    PRECISIONS,
    SITES,
    SOURCES,
    SPACES,
)
from pyanalysis.sections.section import Modelling
from pyanalysis.text import decode
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.results import ACCESSES, SAME_AS_PLAIN
from pyanalysis.trace.storage.streams import TableFolder

_CL_MEM_READ_ONLY = 1 << 2


def analyse(profile: Profile, checkpoint: Checkpoint, _: Modelling) -> Profile:
    read_only = frozenset(one.index for one in checkpoint.arguments if one.flags & _CL_MEM_READ_ONLY)
    profile = replace(profile, read_only_arguments=read_only)
    status = profile.section(ACCESSES)
    if status.reason and not status.has_results:
        profile = replace(profile, failure=Failure(status.reason))
    if status.status == "differs" and status.reason != SAME_AS_PLAIN and not agreeing_build(profile):
        # Released traces hold the tables of such a pass.
        return replace(
            profile, failure=Failure(f"the instrumented kernel gave another output: {status.reason}")
        )
    arch = profile.architecture
    return from_tables(profile, arch.name if arch else None, arch.memory if arch else None)


def agreeing_build(profile: Profile) -> str | None:
    """The build without probes that gives the same output as the instrumented one, if that `differs`."""
    return next((row["agrees_with"] for row in profile.tables.rows(INSTRUMENTATION)), None)


def from_tables(profile: Profile, arch: str | None, model: MemoryModel | None) -> Profile:
    """Without a model, only the exact counts."""
    replay = profile.tables
    outcome = next(iter(replay.rows(INSTRUMENTATION)), None)
    if outcome is None:
        return profile
    if outcome["failure"] is not None:
        return replace(profile, failure=Failure(outcome["failure"], outcome["file"], outcome["line"]))
    own = replay.apart()
    sample = read_sample(own)
    if not replay.files(SITES):
        own.problems.add(replay.path / SITES.name, f"{replay.path} is damaged: its `sites` table is missing.")
    if problem := next(iter(own.problems), None):
        return replace(profile, failure=Failure(f"{problem.rstrip('.')}; replay it again"))
    sources = {row["file"]: decode(row["text"]).split("\n") for row in replay.rows(SOURCES)}
    # Listings go through a function line by line, so a damaged number must not make it endless.
    found = (FunctionLines(**row) for row in replay.rows(FUNCTIONS))
    functions = tuple(
        replace(one, last_line=min(one.last_line, len(sources.get(one.file, ())) or one.first_line))
        for one in found
    )
    return from_sample(replace(profile, functions=functions, sources=sources), sample, outcome, arch, model)


def read_sample(replay: TableFolder) -> Sample:
    sites = [Site(**row) for row in replay.rows(SITES) if row["executions"] > 0]
    regions = {row["id"]: Region(row["name"], row["argument"]) for row in replay.rows(tables.REGIONS)}
    return Sample(sites, regions, requests_of(replay.table(tables.ACCESSES)))


def from_sample(
    profile: Profile, sample: Sample, outcome: Mapping[str, Any], arch: str | None, model: MemoryModel | None
) -> Profile:
    accesses = [site for site in sample.sites if site.kind in ACCESS_KINDS]
    branches = [site for site in sample.sites if site.kind in BRANCH_KINDS]
    profile = replace(
        profile,
        totals=_totals(sample.sites, outcome),
        sampled_fraction=_sampled_fraction(sample, accesses),
        arithmetic=tuple(
            ArithmeticFigures(site.file, site.line, site.precision or "single", site.executions)
            for site in sample.sites
            if site.kind == "flops"
        ),
        uncounted=tuple(
            Uncounted(**site.place, executions=site.executions, reason=site.reason or "")
            for site in sample.sites
            if site.kind == "uncounted"
        ),
    )
    if arch is None or model is None:
        return replace(
            profile,
            lines=tuple(counted_line(sample, site) for site in accesses),
            branches=tuple(branch_figures(sample, site, None) for site in branches),
        )
    modelled = AccessModel(sample, accesses, arch, model)
    ways = {site: branch_traffic(sample, site, model.wave_size) for site in branches}
    return replace(
        profile,
        coalescing=modelled.coalescing() if modelled.covers_global_memory else None,
        banks=modelled.banks(),
        divergence=divergence(arch, [traffic for traffic in ways.values() if traffic], modelled.requests),
        lines=tuple(modelled.line(site) for site in accesses),
        branches=tuple(branch_figures(sample, site, traffic) for site, traffic in ways.items()),
    )


def _sampled_fraction(sample: Sample, accesses: Sequence[Site]) -> float | None:
    sites = [site for site in accesses if site.width]
    return sum(map(sample.records, sites)) / sum(site.executions for site in sites) if sites else None


def _totals(sites: Sequence[Site], outcome: Mapping[str, Any]) -> Totals:
    def by_space(kind: str) -> dict[str, int]:
        chosen = [site for site in sites if site.kind in (kind, "atomic")]
        return {space: sum(site.bytes or 0 for site in chosen if site.space == space) for space in SPACES}

    read, written = by_space("load"), by_space("store")
    flops = {name: sum(site.executions for site in sites if site.precision == name) for name in PRECISIONS}
    outside = outcome["outside_accesses"] or 0
    all_marked = not (outside or read["image"] or written["image"])
    return Totals(
        bytes_read=read["global"] + read["image"],
        bytes_written=written["global"] + written["image"],
        bytes_read_by_space=read,
        bytes_written_by_space=written,
        distinct_bytes_read=outcome["distinct_bytes_read"] if all_marked else None,
        distinct_bytes_written=outcome["distinct_bytes_written"] if all_marked else None,
        distinct_bytes=outcome["distinct_bytes"] if all_marked else None,
        outside_accesses=outside,
        flops=sum(flops.values()),
        flops_by_precision=flops,
    )
