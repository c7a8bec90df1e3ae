"""The replay's status and the median of its timing passes."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from pyanalysis.profile.figure import Reading, Remark
from pyanalysis.profile.profile import Profile, ReplayFigures
from pyanalysis.sections.section import Figure, Modelling
from pyanalysis.summary.families import is_far_shorter
from pyanalysis.text import duration, percent
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.results import ACCESSES, TIMING

_SCORES = {"identical": 1, "not-repeatable": 0.5, "skipped": 0.5, "pending": None}


def analyse(profile: Profile, checkpoint: Checkpoint, _: Modelling) -> Profile:
    own, instrumented, times = (
        profile.section(TIMING),
        profile.section(ACCESSES),
        checkpoint.timing_passes_ns(),
    )
    replay = ReplayFigures(
        status=own.status,
        reason=own.reason,
        instrumented_status=None if instrumented.status == "pending" else instrumented.status,
        instrumented_reason=instrumented.reason,
        device=own.device,
        same_device=own.same_device,
        passes=len(times),
    )
    return replace(profile, replay=replay, device_ns=round(median(times)) if times else None)


def _status(profile: Profile) -> Reading:
    replay = profile.replay
    elsewhere = f" on {replay.device}" if replay.same_device is False else ""
    score = _SCORES.get(replay.status, 0)
    return Reading(replay.status, score=score, before="", after=elsewhere, caption=elsewhere)


def _time(profile: Profile) -> Reading:
    own, usual = profile.application_ns, profile.shape_median_ns
    basis = f"application: {duration(own)}, median {duration(usual)}" if own and usual else ""
    return Reading(profile.device_ns, before="", basis=basis, caption=basis)


FIGURES = {
    "status": Figure(
        "Replay", "words", "replay", "Whether the replay's output was the application's.", _status, "replay"
    ),
    "device_ns": Figure(
        "Time",
        "time",
        "replay",
        "The median of warmed passes from restored inputs.",
        _time,
        "replay",
        is_noisy=True,
    ),
}


def remarks(profile: Profile) -> Iterator[Remark]:
    if profile.replay.reason:
        yield Remark("replay", profile.replay.reason, "warning")
    family = profile.family
    if family and is_far_shorter(profile.application_ns, profile.shape_median_ns):
        yield Remark(
            "family",
            "This launch was far shorter than most of its shape, so its figures may not hold for them. "
            "--launch-skip and --launch-count take another.",
            "warning",
        )
    elif family and profile.shape and family.represented_launches > profile.shape.launches:
        usual = f", whose median is {duration(family.median_ns)}" if family.median_ns else ""
        is_estimate = family.timed_launches < family.launches
        basis = (
            f" These are estimates, from the {family.timed_launches:,} with a time." if is_estimate else ""
        )
        yield Remark(
            "family",
            f"It stands for {percent(family.represented_fraction)} of the kernel's time: "
            f"{family.represented_launches:,} of the {family.launches:,} launches "
            f"with this local size{usual}.{basis}",
        )
