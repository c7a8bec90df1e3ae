"""The finding about a launch that is too small to measure."""

from collections.abc import Iterator

from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.roofline.bounds import is_too_small_to_measure


def too_small_to_measure(profile: Profile) -> Iterator[Finding]:
    if profile.size and is_too_small_to_measure(profile.size):
        change = f"Profile it with about {profile.size.suggested_work_items:,} work-items before tuning it."
        yield about(profile, "too-small-to-measure", profile.size.evidence, change, None, is_of_device=True)


RULES = (too_small_to_measure,)
