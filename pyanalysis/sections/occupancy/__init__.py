"""Occupancy: the compiled kernel's registers and local memory, the waves that fit, and the tail effect."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyanalysis.sections.occupancy import analysis, figures, findings, spills, tables
from pyanalysis.sections.section import Collected, Section

if TYPE_CHECKING:
    from pyanalysis.device.launch import Launch


def _collect(launch: Launch) -> Collected:
    from pyanalysis.sections.occupancy.collect import collect

    return collect(launch)


SECTION = Section(
    "occupancy",
    _collect,
    [tables.RESOURCES],
    analysis.analyse,
    figures.FIGURES,
    figures.remarks,
    (*findings.RULES, spills.register_spill),
)
