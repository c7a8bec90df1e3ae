"""An instrumented replay's sites, each with its sampled requests."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyarrow as pa

from pyanalysis.fastpath.accesses import NO_REGION, I64s, Requests
from pyanalysis.profile.accesses import Place
from pyanalysis.trace.storage import arrays


@dataclass(frozen=True, eq=False)
class Site:
    """A row of `sites`, which says what the fields mean."""

    id: int
    kind: str
    file: str
    line: int
    column: int
    function: str
    text: str
    executions: int
    space: str | None = None
    variable: str | None = None
    bytes: int | None = None
    width: int | None = None
    offset: int | None = None
    alignment: int | None = None
    block: int | None = None
    epoch: int | None = None
    is_out_of_bounds: bool | None = None
    taken: int | None = None
    is_short: bool | None = None
    precision: str | None = None
    reason: str | None = None

    @property
    def place(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Place)}


@dataclass(frozen=True)
class Region:
    name: str
    argument: int | None


class Sample:
    def __init__(self, sites: list[Site], regions: dict[int, Region], requests: Requests) -> None:
        self.sites = sorted(sites, key=lambda site: (site.file, site.line, site.column, site.id))
        self.regions = regions
        self.requests = requests
        self._lengths = np.diff(requests.offsets)
        everything = np.arange(len(requests.site), dtype=np.int64)
        self._rows = {site: everything[rows] for site, rows in arrays.groups(requests.site)}

    def rows(self, site: Site) -> I64s:
        return self._rows.get(site.id, np.empty(0, np.int64))

    def records(self, site: Site) -> int:
        """A kernel that races may have done more when sampled than when counted."""
        return min(int(self._lengths[self.rows(site)].sum()), site.executions)

    def first_address(self, site: Site) -> int:
        return int(self.requests.addresses[self.requests.offsets[self.rows(site)[0]]])


def requests_of(table: pa.Table) -> Requests:
    """From the columns of `accesses`."""

    def numbers(column: pa.Array, dtype: type[np.integer[Any]], null: int = 0) -> Any:
        return np.ascontiguousarray(arrays.ints(column, null) if len(column) else [], dtype)

    columns = {name: table[name].combine_chunks() for name in table.column_names}
    lists = columns["addresses"]
    return Requests(
        **{name: numbers(columns[name], np.uint32) for name in ("site", "group", "slice", "step")},
        lanes=numbers(columns["lanes"], np.uint64),
        region=numbers(columns["region"], np.uint32, NO_REGION),
        offsets=numbers(lists.offsets, np.int64) if len(lists) else np.zeros(1, np.int64),
        addresses=numbers(lists.values, np.uint64),
    )
