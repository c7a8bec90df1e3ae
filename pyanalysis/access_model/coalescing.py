"""Each access's figures on an architecture, and the kernel's: transactions and bank conflicts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from pyanalysis.access_model import transactions as traffic
from pyanalysis.access_model.address_sample import Sample, Site
from pyanalysis.access_model.merging import Merged, Merger
from pyanalysis.access_model.patterns import regions_reached, span_bytes, trip_bytes, typical_pattern
from pyanalysis.access_model.transactions import Traffic
from pyanalysis.architectures.memory_model import MemoryModel
from pyanalysis.profile.accesses import BankFigures, CoalescingFigures, LineFigures

_TrafficBySite = dict[Site, tuple[Traffic, bool]]
"""For each site, the traffic that it is part of, and whether it is the one to be charged with it."""


def counted_line(sample: Sample, site: Site) -> LineFigures:
    """The figures that hold on any architecture."""
    regions = dict.fromkeys(sample.requests.region[sample.rows(site)].tolist())
    reached = [sample.regions[region] for region in regions if region in sample.regions]
    return LineFigures(
        **site.place,
        kind=site.kind,
        space=site.space or "global",
        argument=", ".join(region.name for region in reached) or site.variable,
        argument_indices=tuple(region.argument for region in reached if region.argument is not None),
        executions=site.executions,
        bytes=site.bytes or 0,
        width_bytes=site.width,
        is_out_of_bounds=site.is_out_of_bounds,
        sampled_fraction=sample.records(site) / site.executions,
        origin="replay",
        trip_bytes=trip_bytes(sample, site) if site.space in ("global", "local") else None,
    )


class AccessModel:
    def __init__(self, sample: Sample, sites: Sequence[Site], arch: str, model: MemoryModel) -> None:
        self._sample = sample
        self._arch = arch
        self._model = model
        merger = Merger(sample, [site for site in sites if site.width and sample.records(site)])
        issued = cache(partial(traffic.issued, sample, model=model))

        def footprint(merged: Merged) -> Traffic | None:
            is_same = merged.leader.space != "local" and traffic.is_one_request(merged, model)
            return issued(merged) if is_same else traffic.footprint(sample, merged, model)

        self._issued = _by_site(merger.by_compiler(), issued)
        adjacent = merger.by_adjacency()
        self._footprints = _by_site(adjacent, footprint)
        self.with_neighbours = {site for merged in adjacent if len(merged.sites) > 1 for site in merged.sites}
        """The sites whose waste is told from their bytes and their neighbours' together."""
        wanted = [site for site in sites if site.width and site.space == "global"]
        self.covers_global_memory = not wanted or any(site in self._issued for site in wanted)
        """False if the sample is lost, when a count of 0 transactions would be untrue."""

    @property
    def requests(self) -> list[Traffic]:
        return [found for found, is_charged in self._issued.values() if is_charged]

    def line(self, site: Site) -> LineFigures:
        line = counted_line(self._sample, site)
        if site not in self._issued or site not in self._footprints:
            return line
        (issued, is_charged), (footprint, leads) = self._issued[site], self._footprints[site]
        telling = issued if site.space == "local" and issued.excess else footprint
        pattern = typical_pattern(self._sample.requests, telling)
        regions = regions_reached(self._sample, telling)
        line = replace(
            line,
            argument=", ".join(region.name for region in regions) or site.variable,
            requests=round(issued.requests) * is_charged,
            requests_per_wave=issued.instructions,
            pattern=pattern.name,
            pattern_bytes=pattern.bytes,
            pattern_text=pattern.text,
            pattern_varies=pattern.varies,
            span_bytes=span_bytes(self._sample.requests, telling) if len(regions) == 1 else None,
            active_lane_fraction=issued.active_lane_fraction,
            example=None if site.space == "constant" else pattern.example,
            origin="model",
        )
        if site.space == "local":
            ways = issued.total("transactions") / issued.total("fewest")
            return replace(line, bank_conflict_ways=ways, bank_conflicts=round(issued.excess) * is_charged)
        if site.space == "global" or self._model.coalescing.serves_constant_memory:
            transactions = round(issued.total("transactions")) * is_charged
            line = replace(line, efficiency=_efficiency([issued]), transactions=transactions)
        if site.space != "global":
            return line
        return replace(
            line,
            needed_per_request=float(footprint.costs["transactions"].mean()),
            fewest_per_request=float(footprint.costs["fewest"].mean()),
            excess_transactions=round(footprint.excess) * leads,
        )

    def coalescing(self) -> CoalescingFigures:
        loads, stores = self._charged("global", "load"), self._charged("global", "store")
        others = self._charged("global", "atomic")
        others += self._charged("constant", "load") * self._model.coalescing.serves_constant_memory
        return CoalescingFigures(
            arch=self._arch,
            load_efficiency=_efficiency(loads),
            store_efficiency=_efficiency(stores),
            load_transactions=round(sum(one.total("transactions") for one in loads)),
            store_transactions=round(sum(one.total("transactions") for one in stores)),
            load_requests=round(sum(one.requests for one in loads)),
            store_requests=round(sum(one.requests for one in stores)),
            transaction_name=self._model.coalescing.unit,
            wave_size=self._model.wave_size,
            is_approximate=self._model.approximate,
            other_transactions=round(sum(one.total("transactions") for one in others)),
            other_efficiency=_efficiency(others),
        )

    def banks(self) -> BankFigures:
        loads, stores = self._charged("local", "load"), self._charged("local", "store")
        return BankFigures(
            arch=self._arch,
            load_requests=round(sum(one.requests for one in loads)),
            store_requests=round(sum(one.requests for one in stores)),
            load_conflicts=round(sum(one.excess for one in loads)),
            store_conflicts=round(sum(one.excess for one in stores)),
        )

    def _charged(self, space: str, kind: str) -> list[Traffic]:
        return [
            found
            for site, (found, is_charged) in self._issued.items()
            if is_charged and (site.space, site.kind) == (space, kind)
        ]


def _by_site(groups: Sequence[Merged], evaluate: Callable[[Merged], Traffic | None]) -> _TrafficBySite:
    by_site: _TrafficBySite = {}
    for merged in groups:
        if found := evaluate(merged):
            by_site |= {site: (found, site is merged.leader) for site in merged.sites}
    return by_site


def _efficiency(traffics: Sequence[Traffic]) -> float | None:
    moved = sum(one.total("moved_bytes") for one in traffics)
    # Rounded, so that scaling leaves a known answer such as 0.8 as it is.
    return round(sum(one.total("used_bytes") for one in traffics) / moved, 12) if moved else None
