"""Hardware counters, and how the models compare with them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pyanalysis.sections.counters import analysis, figures, tables
from pyanalysis.sections.section import Collected, Section

if TYPE_CHECKING:
    from pyanalysis.device.launch import Launch
    from pyanalysis.device.request import Request


def _collect(launch: Launch) -> Collected:
    from pyanalysis.sections.counters.collect import collect

    return collect(launch)


def _collect_together(requests: Sequence[Request]) -> Iterator[tuple[Launch, Collected]]:
    from pyanalysis.sections.counters.collect.together import collect_together

    return collect_together(requests)


SECTION = Section(
    "counters",
    _collect,
    [tables.COUNTERS, tables.COUNTER_PASSES],
    analysis.analyse,
    figures.FIGURES,
    figures.remarks,
    collect_together=_collect_together,
)
