"""Hardware counters, and how the models compare with them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pyanalysis.sections.counters import analysis, figures, tables
from pyanalysis.sections.section import Collected, Section

if TYPE_CHECKING:
    from pyanalysis.device.batch import LaunchBatch
    from pyanalysis.device.launch import Launch


def _collect(launch: Launch) -> Collected:
    from pyanalysis.sections.counters.collect import collect

    return collect(launch)


def _collect_together(batch: LaunchBatch) -> Iterator[tuple[Launch, Collected]]:
    from pyanalysis.sections.counters.collect.together import collect_together

    return collect_together(batch)


SECTION = Section(
    "counters",
    _collect,
    [tables.COUNTERS, tables.COUNTER_PASSES],
    analysis.analyse,
    figures.FIGURES,
    figures.remarks,
    collect_together=_collect_together,
)
