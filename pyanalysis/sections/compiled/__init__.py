"""Exact counts of instructions and sectors for each line, from the code that NVIDIA's compiler made."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyanalysis.sections.compiled import analysis, figures, tables
from pyanalysis.sections.section import Collected, Section

if TYPE_CHECKING:
    from pyanalysis.device.launch import Launch


def _collect(launch: Launch) -> Collected:
    from pyanalysis.sections.compiled.collect import collect

    return collect(launch)


SECTION = Section(
    "compiled", _collect, tables.TABLES, analysis.analyse, figures.FIGURES, builds_own_program=True
)
