"""Time for each line and instruction, from samples of the machine code, and the bottleneck that they show."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pyanalysis.sections.samples import analysis, figures, findings, tables
from pyanalysis.sections.section import Collected, Section

if TYPE_CHECKING:
    from pyanalysis.device.batch import LaunchBatch
    from pyanalysis.device.launch import Launch


def _collect(launch: Launch) -> Collected:
    from pyanalysis.sections.samples.collect import collect

    return collect(launch)


def _precompile(launch: Launch) -> None:
    from pyanalysis.sections.samples.collect import precompile

    precompile(launch)


def _collect_together(batch: LaunchBatch) -> Iterator[tuple[Launch, Collected]]:
    from pyanalysis.sections.samples.collect.nvidia import collect_together

    return collect_together(batch)


def _start_early(launch: Launch) -> None:
    from pyanalysis.sections.samples.collect import start_early

    start_early(launch)


SECTION = Section(
    "samples",
    _collect,
    tables.TABLES,
    analysis.analyse,
    figures.FIGURES,
    figures.remarks,
    findings.RULES,
    precompile=_precompile,
    collect_together=_collect_together,
    start_early=_start_early,
)
