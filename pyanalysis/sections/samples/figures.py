"""The bottleneck and the whole launch's samples, as reports show them."""

from collections.abc import Iterator

from pyanalysis.profile.figure import Reading, Remark
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.section import Figure
from pyanalysis.text import count, share

_NOTABLE_STALL = 0.02


def _bottleneck(profile: Profile) -> Reading | None:
    if (found := profile.bottleneck) is None:
        return None
    return Reading(found.cause, "hardware" if found.origin == "hardware" else None, caption=found.message)


FIGURES = {
    "bottleneck": Figure(
        "Bottleneck",
        "words",
        "replay",
        "What holds the launch back most, as measured.",
        _bottleneck,
        "samples",
        is_detail=True,
        is_noisy=True,
    ),
    "vector_fraction": Figure(
        "Vector instructions",
        "percent",
        "replay",
        "On a CPU, the share of the kernel's time that goes to instructions on several values at once.",
        lambda profile: profile.sampling.vector_fraction if profile.sampling else None,
        "samples",
        is_detail=True,
        is_noisy=True,
    ),
}


def remarks(profile: Profile) -> Iterator[Remark]:
    if profile.bottleneck:
        yield Remark("bottleneck", profile.bottleneck.message)
    if (sampling := profile.sampling) is None:
        return
    taken = f"{count(sampling.samples, 'sample')} of {count(sampling.launches, 'launch')}"
    yield Remark("samples", f"{taken}; {share(sampling.located_fraction, 1)} reach a line", "detail")
    if stalls := [
        f"{name} {share(part, 1)}" for name, part in sampling.stalls.items() if part >= _NOTABLE_STALL
    ]:
        yield Remark("samples", ", ".join(stalls), "detail")
    if doubt := profile.section("samples").reason:
        yield Remark("samples", doubt, "warning")
    if sampling.why_no_lines not in (None, profile.failure and profile.failure.reason):
        yield Remark("samples", f"They have no lines, since {sampling.why_no_lines}.")
