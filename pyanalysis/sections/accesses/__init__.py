"""Accesses: coalescing, bank conflicts and divergence, line by line, from an instrumented kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyanalysis.sections.accesses import analysis, figures, findings, tables
from pyanalysis.sections.section import Collected, Section
from pyanalysis.trace.results import ACCESSES

if TYPE_CHECKING:
    from pyanalysis.device.launch import Launch


def _collect(launch: Launch) -> Collected:
    from pyanalysis.sections.accesses.collect import collect

    return collect(launch)


SECTION = Section(
    ACCESSES,
    _collect,
    tables.TABLES,
    analysis.analyse,
    figures.FIGURES,
    figures.remarks,
    findings.RULES,
    builds_own_program=True,
)
