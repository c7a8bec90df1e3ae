"""The measured shares of a launch's time from which findings take their savings."""

from collections.abc import Collection

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Sampling

Where = tuple[str, int]
"""A file and a line."""

GLOBAL_STALLS = ("global-memory", "busy-global-memory")
LOCAL_STALLS = ("local-memory", "busy-local-memory")
ARITHMETIC_STALLS = ("issuing", "ready", "busy-arithmetic", "dependency", "branch")


def gpu_samples(profile: Profile) -> Sampling | None:
    """None unless they are of the GPU that ran the application."""
    return _own_samples(profile, "hardware")


def cpu_samples(profile: Profile) -> Sampling | None:
    """None unless they are of the CPU that ran the application."""
    return _own_samples(profile, "replay")


def _own_samples(profile: Profile, origin: str) -> Sampling | None:
    sampling = profile.sampling
    return (
        sampling
        if sampling and sampling.origin == origin and profile.section("samples").same_device
        else None
    )


def stalls_by_line(profile: Profile, reasons: Collection[str]) -> dict[Where, float]:
    """The share of the time that each line loses for these reasons. Empty without a GPU's samples."""
    return {
        (one.file, one.line): one.fraction * sum(one.stalls.get(reason, 0) for reason in reasons)
        for one in (profile.time_by_line if gpu_samples(profile) else ())
    }


def headroom(profile: Profile) -> float:
    """The share of the time that could go before the launch meets a measured peak of the device."""
    roof = profile.roofline
    return 1 if roof is None or roof.stays_in_cache else max(1 - roof.fraction_of_roof, 0)


def idle_load_store_share(profile: Profile) -> float | None:
    """The share of the time in which the busy compute units move no data. None without that counter.

    Hiding latency saves no more than this, since the same data still have to pass.
    """
    hardware, rounds = profile.hardware, profile.rounds
    if hardware is None or hardware.disturbed or "load-store" not in hardware.pipes:
        return None
    busy_units = min(rounds.work_groups / rounds.units, 1) if rounds else 1
    return max(1 - hardware.pipes["load-store"] / busy_units, 0)


def sampled_share(profile: Profile) -> float:
    """The share of a launch that its samples divide up. A GPU's miss the part that an empty launch takes."""
    return max(1 - profile.size.launching_fraction, 0) if profile.size and gpu_samples(profile) else 1
