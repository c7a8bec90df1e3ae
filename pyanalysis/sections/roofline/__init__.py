"""Throughput against the device's measured peaks, and which of them bounds the launch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyanalysis.sections.roofline import analysis, figures, findings, tables
from pyanalysis.sections.section import Collected, Section

if TYPE_CHECKING:
    from pyanalysis.device.launch import Launch


def _collect(launch: Launch) -> Collected:
    from pyanalysis.sections.roofline.collect import collect

    return collect(launch)


SECTION = Section(
    "roofline", _collect, [tables.PEAKS], analysis.analyse, figures.FIGURES, figures.remarks, findings.RULES
)
