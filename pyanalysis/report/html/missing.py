"""Why a profile, a dot of the roofline or a picture is not on the page, and the command that adds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyanalysis.grouping import grouped
from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.replay.selection import HOTTEST_KERNELS
from pyanalysis.report.html.roofline import has_dot
from pyanalysis.report.suggestions import Commands
from pyanalysis.sections.accesses.figures import why_no_lines
from pyanalysis.trace.results import ACCESSES, TIMING

_ROOFLINE = "roofline"

_Cause = tuple[str, tuple[str, ...]]
"""A reason, and the sections whose passes would remove it."""


@dataclass(frozen=True)
class Missing:
    reason: str
    command: str | None = None
    profiles: Sequence[Profile] = ()


def pending(profiles: Sequence[Profile], commands: Commands) -> Missing | None:
    waiting = [one for one in profiles if one.replay.status == "pending"]
    if not waiting:
        return None
    reason = (
        f"by default, replay takes only the main launches of the {HOTTEST_KERNELS} hottest kernels"
        if len(waiting) < len(profiles) and any(one.is_replayed for one in profiles)
        else "the trace has not been replayed"
    )
    return Missing(reason, _replay(waiting, commands), waiting)


def dots(profiles: Sequence[Profile], commands: Commands) -> Iterator[Missing]:
    """One for each reason that keeps some of these replayed launches off the roofline."""
    by_cause = grouped((_why_no_dot(one), one) for one in profiles if not has_dot(one))
    for (reason, sections), same in by_cause.items():
        yield Missing(reason, _replay(same, commands, sections) if sections else None, same)


def pictures(profile: Profile, commands: Commands) -> Missing | None:
    """Why none of its accesses is drawn."""
    if profile.lines or profile.totals:
        return None
    reason, sections = _why_no_counts(profile)
    return Missing(reason, _replay([profile], commands, sections) if sections else None)


def picture(profile: Profile, site: LineFigures, commands: Commands, *, has_more_room_alone: bool) -> Missing:
    """Why this access is not drawn, where others may be."""
    if site.space == "constant":
        return Missing("only global and local memory are drawn")
    if site.example and has_more_room_alone:
        alone = commands.report(profile.kernel, "--format", "html")
        return Missing("the page has room only for the most wasteful and the busiest accesses", alone)
    if site.example:
        return Missing(
            "only the most wasteful and the busiest accesses are drawn", commands.annotate(profile.kernel)
        )
    if profile.section(ACCESSES).status == "pending":
        return Missing("its addresses have not been sampled", _replay([profile], commands, [ACCESSES]))
    if site.basis == "compiled" and site.requests == 0:
        return Missing("it makes no request of its own")
    return Missing("no sampled wave made this access" if site.width_bytes else "it has no fixed width")


def _replay(profiles: Sequence[Profile], commands: Commands, sections: Sequence[str] = ()) -> str:
    words = ["--sections", ",".join(sections)] if sections else []
    first, *others = dict.fromkeys(one.kernel for one in profiles)
    return commands.on_trace("replay", *["--all"] * bool(others), *words, kernel=None if others else first)


def _why_no_counts(profile: Profile) -> _Cause:
    if profile.section(ACCESSES).status == "pending":
        return "its accesses and arithmetic have not been counted", (ACCESSES,)
    return why_no_lines(profile).rstrip("."), ()


def _why_no_dot(profile: Profile) -> _Cause:
    if not profile.device_ns:
        return "the device gave no valid time", ()
    causes = [] if profile.totals else [_why_no_counts(profile)]
    peaks = profile.section(_ROOFLINE)
    if peaks.status == "pending":
        causes.append(("the device's peaks have not been measured", (_ROOFLINE,)))
    elif peaks.reason or not peaks.has_results:
        causes.append((f"the device's peaks are unknown: {peaks.reason or peaks.status}", (_ROOFLINE,)))
    elif peaks.device != profile.replay.device:
        causes.append(("its time and the peaks are of different devices", (TIMING, _ROOFLINE)))
    if hopeless := next((cause for cause in causes if not cause[1]), None):
        return hopeless
    if causes:
        return ", and ".join(reason for reason, _ in causes), tuple(name for _, own in causes for name in own)
    if profile.throughput.memory_bytes is None:
        return "its distinct bytes could not be counted", ()
    if not profile.throughput.memory_bytes:
        return "it moves no bytes to or from memory", ()
    return "the device's peak for its arithmetic is unknown", ()
