"""What a site's sampled requests cost on an architecture, scaled to the whole range."""

from dataclasses import dataclass, replace
from math import gcd

import numpy as np

from pyanalysis.access_model.address_sample import Sample, Site
from pyanalysis.access_model.merging import WIDEST_REQUEST, Merged
from pyanalysis.architectures.memory_model import MemoryModel
from pyanalysis.fastpath.accesses import RuleKind, Rules, WaveCosts

_WORD_BYTES = 4
_MAX_MODELLED_BYTES = 256
"""The rest of a larger struct is taken to cost what its start does."""


@dataclass(frozen=True)
class Traffic:
    costs: WaveCosts
    """The sample's costs. An access that takes several instructions has their sums."""
    rules: Rules
    scale: float
    instructions: int = 1

    def total(self, field: str) -> float:
        return float(self.costs[field].sum(dtype=np.int64)) * self.scale

    @property
    def requests(self) -> float:
        return len(self.costs) * self.instructions * self.scale

    @property
    def excess(self) -> float:
        return max(self.total("transactions") - self.total("fewest"), 0)

    @property
    def active_lane_fraction(self) -> float:
        return float(self.costs["lanes"].mean()) / self.rules.wave_size


def issued(sample: Sample, merged: Merged, model: MemoryModel) -> Traffic | None:
    """As the hardware sees it: a wide access is several instructions. None if no sampled row is sound."""
    site = merged.leader
    piece = _widest_request(site, model)
    width = min(merged.width, _MAX_MODELLED_BYTES)
    pieces = [_rules(site, model, min(piece, width - shift), shift) for shift in range(0, width, piece)]
    traffic = traffic_of(sample, site, pieces[0])
    if traffic is None:
        return None
    for rules in pieces[1:]:
        more = sample.requests.evaluate(sample.rows(site), rules)
        for field in ("transactions", "fewest", "used_bytes", "moved_bytes"):
            traffic.costs[field] += more[field]
    return replace(traffic, scale=traffic.scale * merged.width / width, instructions=len(pieces))


def is_one_request(merged: Merged, model: MemoryModel) -> bool:
    return merged.width <= _widest_request(merged.leader, model)


def footprint(sample: Sample, merged: Merged, model: MemoryModel) -> Traffic | None:
    """As the programmer sees it: all of a lane's bytes at once."""
    site = merged.leader
    rules = _rules(site, model, min(merged.width, 1 << 16))
    if site.space == "local":
        rules = replace(rules, kind=RuleKind.PATTERN)
    elif merged.width > WIDEST_REQUEST and rules.kind in (RuleKind.IN_ORDER, RuleKind.SHRINKING):
        return issued(sample, merged, model)
    return traffic_of(sample, site, rules)


def traffic_of(sample: Sample, site: Site, rules: Rules) -> Traffic | None:
    costs = sample.requests.evaluate(sample.rows(site), rules)
    return Traffic(costs, rules, site.executions / int(costs["lanes"].sum())) if len(costs) else None


def _widest_request(site: Site, model: MemoryModel) -> int:
    if site.space == "local":
        return model.banks.widest_bytes
    if not model.coalescing.needs_alignment:
        return WIDEST_REQUEST
    return gcd(WIDEST_REQUEST, site.alignment or 0, site.offset or 0)


def _rules(site: Site, model: MemoryModel, width: int, shift: int = 0) -> Rules:
    rules = Rules(RuleKind.PATTERN, model.wave_size, width=width, shift=shift)
    word = 1 << (min(width, WIDEST_REQUEST) - 1).bit_length()
    if site.space in ("global", "constant"):
        coalescing = model.coalescing
        return replace(
            rules,
            kind=RuleKind(coalescing.rule),
            lanes=min(model.wave_size, coalescing.lanes, coalescing.request_bytes // word),
            segment_bytes=coalescing.load_bytes if site.kind == "load" else coalescing.store_bytes,
        )
    if site.space == "local":
        banks = model.banks
        row_bytes = banks.count * banks.bank_bytes
        # Atomics on one word take turns.
        sharing = {"load": banks.reads, "store": banks.writes}.get(site.kind, 0)
        return replace(
            rules,
            kind=RuleKind.BANKS,
            lanes=min(model.wave_size, banks.lanes, row_bytes // max(word, _WORD_BYTES)),
            segment_bytes=row_bytes,
            banks=banks.count,
            bank_words=banks.bank_bytes // _WORD_BYTES,
            sharing=sharing,
        )
    return rules
