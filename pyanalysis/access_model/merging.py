"""Accesses that go together, such as `a[i].x` and `a[i].y`. Taken apart, each would look wasteful."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from pyanalysis.access_model.address_sample import Sample, Site

WIDEST_REQUEST = 16
"""No GPU moves more bytes for one lane in one instruction."""


@dataclass(frozen=True)
class Merged:
    """Sites that cover `width` bytes together, from the address of the first."""

    sites: tuple[Site, ...]
    width: int

    @property
    def leader(self) -> Site:
        return self.sites[0]


class Merger:
    def __init__(self, sample: Sample, sites: Sequence[Site]) -> None:
        """`sites` have a width and sampled requests."""
        by_block = defaultdict(list)
        for site in sites:
            by_block[site.block, site.kind, site.space, len(sample.rows(site))].append(site)
        self._addresses = {site: sample.first_address(site) for site in sites}
        self._parallel: dict[Site, Hashable] = {}
        for key, members in by_block.items():
            for site in members:
                may_merge = len(members) > 1 and site.kind != "atomic"
                self._parallel[site] = (
                    (key, sample.requests.signature(sample.rows(site))) if may_merge else site
                )

    def by_compiler(self) -> list[Merged]:
        """What becomes one instruction: parts of one object, as far as it is known to be aligned."""

        def window(site: Site) -> Hashable:
            offset, size = site.offset or 0, min(site.alignment or 1, WIDEST_REQUEST)
            return site.epoch, self._addresses[site] - offset, offset // size

        return self._merge(window)

    def by_adjacency(self) -> list[Merged]:
        """What the cache serves as if it were one, whatever the compiler can prove."""
        return self._merge(lambda _: None)

    def _merge(self, further_key: Callable[[Site], Hashable]) -> list[Merged]:
        candidates = defaultdict(list)
        for site, parallel in self._parallel.items():
            candidates[parallel, further_key(site)].append(site)
        return [merged for sites in candidates.values() for merged in self._chains(sites)]

    def _chains(self, sites: list[Site]) -> Iterator[Merged]:
        chain: list[Site] = []
        start = end = 0
        for site in sorted(sites, key=lambda site: (self._addresses[site], -(site.width or 0))):
            left = self._addresses[site]
            right = left + (site.width or 0)
            if chain and (left > end or right > max(end, start + WIDEST_REQUEST)):
                yield Merged(tuple(chain), end - start)
                chain = []
            start, end = (start, max(end, right)) if chain else (left, right)
            chain.append(site)
        yield Merged(tuple(chain), end - start)
