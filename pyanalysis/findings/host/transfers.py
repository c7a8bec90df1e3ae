"""Findings about data that crosses between host and device."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pyanalysis.analysis.trace import Analysis
from pyanalysis.findings.host.launches import stalling_reads
from pyanalysis.findings.host.sites import at_stack, host_finding
from pyanalysis.profile.finding import Finding
from pyanalysis.sections.roofline.analysis import peaks_of
from pyanalysis.sections.roofline.tables import Peaks
from pyanalysis.summary.host.transfers import AT_CREATION, DOWNLOAD, SMALL_BYTES, UPLOAD, Transfers
from pyanalysis.text import count, duration, rate, size

_MIN_REPEATS = 4
_MIN_SAVING_NS = 1_000_000
_MIN_PINNED_BYTES = 1 << 20
"""The time of a smaller transfer is largely latency, which a rate does not predict."""
_MIN_PINNED_GAIN = 1.25
_FUNCTIONS = {UPLOAD: "clEnqueueWrite", DOWNLOAD: "clEnqueueRead", AT_CREATION: "clCreate"}


def _all(analysis: Analysis) -> list[Transfers]:
    return [one for usage in analysis.api_usage for one in usage.transfers]


def _peaks(analysis: Analysis) -> dict[str | None, Peaks]:
    found = filter(None, (peaks_of(one.tables) for one in analysis.profiles if one.is_replayed))
    return {peaks.device: peaks for peaks in found if peaks.pinning_bytes_per_second}


class _Pinned(NamedTuple):
    """Some transfers, if their host memory were pinned."""

    mean_ns: int
    saving_ns: int
    """Less the time that pinning takes."""


def _if_pinned(one: Transfers, peaks: Peaks | None) -> _Pinned | None:
    """None unless that is clearly faster."""
    if one.is_pinned or one.mean_bytes < _MIN_PINNED_BYTES or not peaks or not peaks.pinning_bytes_per_second:
        return None
    rates = {UPLOAD: peaks.pinned_upload_bytes_per_second, DOWNLOAD: peaks.pinned_download_bytes_per_second}
    if not (pinned_rate := rates.get(one.kind)):
        return None
    mean_ns = max(round(one.mean_bytes * 1e9 / pinned_rate), 1)
    pinning_ns = round(one.host_blocks * one.mean_bytes * 1e9 / peaks.pinning_bytes_per_second)
    total_ns = one.count * mean_ns + pinning_ns
    return _Pinned(mean_ns, one.total_ns - total_ns) if one.total_ns >= _MIN_PINNED_GAIN * total_ns else None


def pageable_transfer(analysis: Analysis) -> Iterator[Finding]:
    peaks = _peaks(analysis)
    slow = [(one, pinned) for one in _all(analysis) if (pinned := _if_pinned(one, peaks.get(one.device)))]
    if (saving_ns := sum(pinned.saving_ns for _, pinned in slow)) < _MIN_SAVING_NS:
        return
    worst = max(slow, key=lambda pair: pair[1].saving_ns)[0]
    moved, total_ns = sum(one.total_bytes for one, _ in slow), sum(one.total_ns for one, _ in slow)
    pinned_ns = sum(one.count * pinned.mean_ns for one, pinned in slow)
    copies = sum(one.count for one, _ in slow)
    finding = host_finding(
        id="pageable-transfer",
        function=_FUNCTIONS[worst.kind],
        evidence=(
            f"{count(copies, 'transfer')} move{'s' * (copies == 1)} {size(moved)} through pageable "
            f"host memory at {rate(moved * 1e9 / total_ns)}. With pinned memory, replay measured "
            f"{rate(moved * 1e9 / pinned_ns)} on this device. Pinning it takes about "
            f"{duration(total_ns - pinned_ns - saving_ns)}."
        ),
        change="Make a buffer with `CL_MEM_ALLOC_HOST_PTR`, map it once, and keep the host's data there.",
        estimated_saving_ns=saving_ns,
    )
    yield at_stack(finding, worst.stack, analysis)


def _for_new_data(transfers: Transfers) -> str:
    if transfers.is_on_cpu:
        return "map the buffer and work in place: this device shares the host's memory"
    return "overlap its transfer with the kernels, on a second queue"


def transfer_bound(analysis: Analysis) -> Iterator[Finding]:
    """It claims none of the time that `pageable_transfer` or `blocking_read` does."""
    peaks, has_stalls = _peaks(analysis), bool(stalling_reads(analysis))
    crossing = [
        one
        for one in _all(analysis)
        if not (has_stalls and one.kind == DOWNLOAD and one.mean_bytes <= SMALL_BYTES)
    ]
    left = [replace(one, mean_ns=(_if_pinned(one, peaks.get(one.device)) or one).mean_ns) for one in crossing]
    repeated = [one for one in left if one.repeats >= _MIN_REPEATS]
    left_ns, saving_ns = sum(one.total_ns for one in left), sum(one.repeated_ns for one in repeated)
    if not 0 < analysis.kernel_ns < left_ns or saving_ns < max(_MIN_SAVING_NS, left_ns / 3):
        return
    worst = max(repeated, key=lambda one: one.repeated_ns)
    created = sum(one.count for one in crossing if one.kind == AT_CREATION)
    finding = host_finding(
        id="transfer-bound",
        function=_FUNCTIONS.get(worst.kind, "clEnqueueMap"),
        evidence=(
            f"{count(sum(one.count for one in crossing), 'transfer')} between host and device"
            + (f", {created:,} of them by `CL_MEM_COPY_HOST_PTR`," if created else "")
            + f" move {size(sum(one.total_bytes for one in crossing))} in "
            f"{duration(sum(one.total_ns for one in crossing))}, and the kernels take only "
            f"{duration(analysis.kernel_ns)}. {sum(one.repeats for one in repeated):,} of them use the same "
            "memory as an earlier one."
        ),
        change=(
            "Keep data that has not changed on the device, and read back only what the host needs. "
            f"If it is new each time, {_for_new_data(worst)}."
        ),
        estimated_saving_ns=saving_ns,
    )
    yield at_stack(finding, worst.stack, analysis)
