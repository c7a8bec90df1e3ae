"""How much of each site to sample, and the device's records as rows of `accesses`."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from pyanalysis.fastpath.accesses import NO_REGION, RECORD_BYTES, SLICE_LANES, group_records
from pyanalysis.instrument.rewriter.plan import PlannedSite
from pyanalysis.sections.accesses.tables import ACCESSES

WHOLE = 1 << 32
"""The share of a site that is kept entirely."""

_BUDGET_RECORDS = 1 << 20
_MAX_SITE_RECORDS = 1 << 17
_MIN_SITE_RECORDS = 16 * SLICE_LANES
_SITE_WORD, _SITE_MASK = 2, (1 << 20) - 1
"""Where a record of runtime.cl has its site."""


def quota(executions: Sequence[int]) -> int:
    """The records for each site: rare sites are kept whole, and the rest share what is left equally."""
    left, sites = _BUDGET_RECORDS, len(executions)
    for count in sorted(executions):
        if count * sites > left:
            return min(max(left // sites, _MIN_SITE_RECORDS), _MAX_SITE_RECORDS)
        left, sites = left - count, sites - 1
    return _MAX_SITE_RECORDS


def share(executions: int, records: int) -> int:
    return min(WHOLE, -(-WHOLE * records // executions)) if executions else 0


def records_by_site(records: npt.NDArray[np.uint8], sites: int) -> list[int]:
    ids = records.view(np.uint32).reshape(-1, RECORD_BYTES // 4)[:, _SITE_WORD] & _SITE_MASK
    counts: list[int] = np.bincount(ids, minlength=sites).tolist()
    return counts


def accesses_table(
    records: npt.NDArray[np.uint8], sites: Sequence[PlannedSite], bases: Sequence[int]
) -> pa.Table:
    """`bases` are the addresses that regions are given."""
    requests = group_records(records, bases)
    for site in sites:
        if site.kind == "switch":
            chosen = np.repeat(requests.site == site.id, np.diff(requests.offsets))
            requests.addresses[chosen] = _ways(requests.addresses[chosen].view(np.int64), site)
    columns = {
        "site": requests.site,
        "group": requests.group,
        "slice": requests.slice,
        "step": requests.step,
        "lanes": requests.lanes,
        "region": pa.array(requests.region, mask=requests.region == NO_REGION),
        "addresses": pa.ListArray.from_arrays(requests.offsets.astype(np.int32), requests.addresses),
    }
    return pa.table(columns, ACCESSES.schema)


def _ways(values: npt.NDArray[np.int64], switch: PlannedSite) -> npt.NDArray[np.uint64]:
    ways = np.zeros(len(values), np.uint64)
    for lowest, highest, way in switch.cases:
        ways[(values >= lowest) & (values <= highest)] = way
    return ways
