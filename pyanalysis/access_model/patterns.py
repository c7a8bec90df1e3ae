"""A site's typical request: its pattern in words, an example of it, and the arguments that it reaches."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from pyanalysis.access_model.address_sample import Region, Sample, Site
from pyanalysis.access_model.transactions import Traffic
from pyanalysis.fastpath.accesses import PATTERNS, Requests
from pyanalysis.profile.accesses import WaveExample
from pyanalysis.text import count

_NOTABLE_EXCESS = 0.05
_MIN_DISTANCES = 10
"""So many random multiples of a step share a further factor about once in a thousand times."""
_OPENINGS = {
    "contiguous": "contiguous in runs of",
    "misaligned": "misaligned by",
    "uneven": "uneven stride of about",
}


@dataclass(frozen=True)
class Pattern:
    name: str
    bytes: int | None
    text: str
    varies: bool
    example: WaveExample


def typical_pattern(requests: Requests, traffic: Traffic) -> Pattern:
    """Where there is waste, the pattern behind most of it."""
    costs, weights = traffic.costs, _weights(traffic)
    kind = int(np.bincount(costs["pattern"], weights).argmax())
    alike = np.flatnonzero(costs["pattern"] == kind)
    sizes, firsts, size_of = np.unique(costs["pattern_bytes"][alike], return_index=True, return_inverse=True)
    shares = np.bincount(size_of, weights[alike])
    usual = int(shares.argmax())
    name, size = PATTERNS[kind], int(sizes[usual]) or None
    varies = bool(size and name != "uneven" and shares[usual] * 2 <= shares.sum())
    return Pattern(
        name,
        size,
        _words(name, size) + ", varying" * varies,
        varies,
        _example(requests, traffic, int(alike[firsts[usual]])),
    )


def regions_reached(sample: Sample, traffic: Traffic) -> list[Region]:
    """The most wasteful first."""
    regions, region_of = np.unique(sample.requests.region[traffic.costs["row"]], return_inverse=True)
    order = np.argsort(-np.bincount(region_of, _weights(traffic)), kind="stable")
    return [sample.regions[region] for region in regions[order].tolist() if region in sample.regions]


def span_bytes(requests: Requests, traffic: Traffic) -> int:
    """Between the lowest and the highest address at which a sampled slice starts."""
    return int(np.ptp(requests.addresses[requests.offsets[traffic.costs["row"]]]))


def trip_bytes(sample: Sample, site: Site) -> int | None:
    """The greatest common divisor of the distances between one work-item's sampled addresses."""
    requests, rows = sample.requests, sample.rows(site)
    # Rows are in the order of their groups and slices. With equal lanes, the first address is one lane's.
    keys = (requests.group, requests.slice, requests.lanes, requests.region)
    is_same = np.all([key[rows[1:]] == key[rows[:-1]] for key in keys], axis=0)
    distances = np.diff(requests.addresses[requests.offsets[rows]].astype(np.int64))[is_same]
    return int(np.gcd.reduce(np.abs(distances))) if len(distances) >= _MIN_DISTANCES else None


def _weights(traffic: Traffic) -> npt.NDArray[np.float64]:
    costs = traffic.costs
    if traffic.excess > _NOTABLE_EXCESS * traffic.total("transactions"):
        excess: npt.NDArray[np.float64] = costs["transactions"].astype(np.float64) - costs["fewest"]
        return np.maximum(excess, 0)
    return costs["lanes"].astype(np.float64)


def _words(name: str, size: int | None) -> str:
    if size is None:
        return name.replace("-", " ")
    return f"{_OPENINGS.get(name, name)} {count(size, 'byte')}"


def _example(requests: Requests, traffic: Traffic, index: int) -> WaveExample:
    rules = traffic.rules
    row, first = (int(traffic.costs[field][index]) for field in ("row", "first_lane"))
    mask = int(requests.lanes[row])
    lanes = [lane for lane in range(mask.bit_length()) if mask >> lane & 1]
    addresses = requests.addresses[requests.offsets[row] : requests.offsets[row + 1]].tolist()
    wave = {
        lane: at for lane, at in zip(lanes, addresses, strict=True) if 0 <= lane - first < rules.wave_size
    }
    origin = min(wave.values()) // rules.segment_bytes * rules.segment_bytes
    shown = tuple(
        wave[lane] - origin if lane in wave else None for lane in range(first, first + rules.wave_size)
    )
    return WaveExample(shown, rules.width, rules.segment_bytes)
