"""Per-line and per-kernel figures from the tables of an instrumented replay."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyanalysis.architectures.memory_model import MemoryModel
from pyanalysis.profile.accesses import (
    ArithmeticFigures,
    Failure,
    FunctionLines,
    SourceFigures,
    Totals,
    Uncounted,
)
from pyanalysis.sections.accesses.address_sample import Sample, Site
from pyanalysis.sections.accesses.coalescing import AccessModel, counted_line
from pyanalysis.sections.accesses.divergence import branch_figures, branch_traffic, divergence
from pyanalysis.text import decode
from pyanalysis.trace.schema.accesses import (
    ACCESS_KINDS,
    BRANCH_KINDS,
    FUNCTIONS,
    INSTRUMENTATION,
    PRECISIONS,
    SITES,
    SOURCES,
    SPACES,
)
from pyanalysis.trace.storage.streams import TableFolder


def analyse(replay: TableFolder, arch: str | None, model: MemoryModel | None) -> SourceFigures | None:
    """None if the launch was never instrumented. Without a model, only the exact counts."""
    outcome = next(iter(replay.rows(INSTRUMENTATION)), None)
    if outcome is None:
        return None
    if outcome["failure"] is not None:
        return SourceFigures(Failure(outcome["failure"], outcome["file"], outcome["line"]))
    alone = TableFolder(replay.path)
    sample = Sample.read(alone)
    if alone.problems or not replay.files(SITES):
        problem = next(iter(alone.problems), "its `sites` table is missing").rstrip(".")
        return SourceFigures(Failure(f"{problem}; replay it again", None, None))
    # Listings go through a function line by line, so a damaged number must not make it endless.
    lines = {row["file"]: row["text"].count(b"\n") + 1 for row in replay.rows(SOURCES)}
    functions = tuple(
        FunctionLines(**row | {"last_line": min(row["last_line"], lines.get(row["file"], row["first_line"]))})
        for row in replay.rows(FUNCTIONS)
    )
    return replace(figures_of(sample, outcome, arch, model), functions=functions)


def figures_of(
    sample: Sample, outcome: Mapping[str, Any], arch: str | None, model: MemoryModel | None
) -> SourceFigures:
    accesses = [site for site in sample.sites if site.kind in ACCESS_KINDS]
    branches = [site for site in sample.sites if site.kind in BRANCH_KINDS]
    figures = SourceFigures(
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
            figures,
            lines=tuple(counted_line(sample, site) for site in accesses),
            branches=tuple(branch_figures(sample, site, None) for site in branches),
        )
    modelled = AccessModel(sample, accesses, arch, model)
    ways = {site: branch_traffic(sample, site, model.wave_size) for site in branches}
    return replace(
        figures,
        coalescing=modelled.coalescing() if modelled.covers_global_memory else None,
        banks=modelled.banks(),
        divergence=divergence(arch, [traffic for traffic in ways.values() if traffic], modelled.requests),
        lines=tuple(modelled.line(site) for site in accesses),
        branches=tuple(branch_figures(sample, site, traffic) for site, traffic in ways.items()),
    )


def source_files(replay: TableFolder) -> dict[str, list[str]]:
    """The lines of each file that the figures refer to."""
    return {row["file"]: decode(row["text"]).split("\n") for row in replay.rows(SOURCES)}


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
