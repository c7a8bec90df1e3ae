"""Set the launch's work against the peaks. Times, peaks and counters go together only if of one device."""

import math
from dataclasses import replace

from pyanalysis.profile.accesses import Totals
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.roofline.bounds import roofline, size_warning
from pyanalysis.sections.roofline.tables import PEAKS, Peaks
from pyanalysis.sections.roofline.throughput import Work, throughput
from pyanalysis.sections.section import Modelling
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.storage.streams import TableFolder


def analyse(profile: Profile, *_: Checkpoint | Modelling) -> Profile:
    timed_on, device_ns = profile.replay.device, profile.device_ns
    peaks = peaks_of(profile.tables) if profile.section("roofline").device == timed_on else None
    hardware = profile.hardware if profile.section("counters").device == timed_on else None
    work = _work(profile.totals) if profile.totals else Work()
    if hardware:
        work = replace(work, dram_bytes=hardware.dram_bytes, dram_ns=hardware.device_ns)
    issue_fraction = hardware.issue_fraction if hardware else None
    roof = roofline(work, device_ns, peaks, issue_fraction)
    size = size_warning(math.prod(profile.global_size), device_ns, peaks, profile.rounds, roof)
    return replace(profile, throughput=throughput(work, device_ns, peaks), roofline=roof, size=size)


def peaks_of(replay: TableFolder) -> Peaks | None:
    return next((Peaks(**row) for row in replay.rows(PEAKS)), None)


def _work(totals: Totals) -> Work:
    read, written, flops = (
        totals.distinct_bytes_read,
        totals.distinct_bytes_written,
        totals.flops_by_precision,
    )
    distinct = None if read is None or written is None else read + written
    return Work(
        totals.bytes_read, totals.bytes_written, distinct, flops["half"], flops["single"], flops["double"]
    )
