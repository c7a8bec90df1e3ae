"""Branches on which a wave's lanes disagree, and the lanes left idle."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt

from pyanalysis.access_model.address_sample import Sample, Site
from pyanalysis.access_model.transactions import Traffic, traffic_of
from pyanalysis.fastpath.accesses import SLICE_LANES, RuleKind, Rules
from pyanalysis.profile.accesses import BranchFigures, DivergenceFigures

_CUT_ROWS = 256


def branch_traffic(sample: Sample, site: Site, wave_size: int) -> Traffic | None:
    return traffic_of(sample, site, Rules(RuleKind.BRANCH, wave_size))


def branch_figures(sample: Sample, site: Site, traffic: Traffic | None) -> BranchFigures:
    figures = BranchFigures(
        **site.place,
        kind=site.kind,
        executions=site.executions,
        taken=site.taken,
        is_short=bool(site.is_short),
        sampled_fraction=sample.records(site) / site.executions,
        origin="replay",
    )
    if traffic is None:
        return figures
    return replace(
        figures,
        wave_executions=round(traffic.requests),
        divergent_fraction=_divergent_fraction(traffic),
        idle_lane_fraction=_idle_fraction(sample, site, traffic),
        active_lane_fraction=traffic.active_lane_fraction,
        origin="model",
        is_one_cut=_is_one_cut(sample, site),
    )


def _is_one_cut(sample: Sample, site: Site) -> bool:
    requests, cut_slices = sample.requests, set()
    for row in sample.rows(site)[:_CUT_ROWS]:
        ways = requests.addresses[requests.offsets[row] : requests.offsets[row + 1]]
        if (cuts := np.count_nonzero(np.diff(ways))) > 1:
            return False
        if cuts:
            cut_slices.add(int(requests.slice[row]))
    return len(cut_slices) == 1


def divergence(arch: str, branches: Sequence[Traffic], accesses: Sequence[Traffic]) -> DivergenceFigures:
    everything = [*branches, *accesses]
    return DivergenceFigures(
        arch,
        _mean([_divergent_fraction(one) for one in branches], branches),
        _mean([one.active_lane_fraction for one in everything], everything),
    )


def _mean(values: Sequence[float], traffics: Sequence[Traffic]) -> float | None:
    return float(np.average(values, weights=[one.requests for one in traffics])) if values else None


def _divergent_fraction(traffic: Traffic) -> float:
    return float(np.mean(traffic.costs["transactions"] > 1))


def _idle_fraction(sample: Sample, site: Site, traffic: Traffic) -> float:
    lanes, ways = (traffic.costs[field].astype(np.int64) for field in ("lanes", "transactions"))
    if site.kind == "loop":
        # A lane that leaves a loop waits through all the later iterations, not through one other way.
        return 1 - float(lanes.sum() / _filled_lanes(sample, traffic).sum()) if ways.max() > 1 else 0.0
    return 1 - float(lanes.sum() / (lanes * ways).sum())


def _filled_lanes(sample: Sample, traffic: Traffic) -> npt.NDArray[np.int64]:
    """For each request, the most lanes that waves at its place in a group bring: the last may have few."""
    costs = traffic.costs
    starts = sample.requests.slice[costs["row"]].astype(np.int64) * SLICE_LANES + costs["first_lane"]
    waves, wave_of = np.unique(starts, return_inverse=True)
    most = np.zeros(len(waves), np.int64)
    np.maximum.at(most, wave_of, costs["lanes"])
    return most[wave_of]
