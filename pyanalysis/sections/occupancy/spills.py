"""The finding about registers that a GPU's compiler has moved to memory."""

from collections import Counter
from collections.abc import Iterator

from pyanalysis.profile.accesses import Place
from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.occupancy import ListedInstruction
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.occupancy.offline import with_code
from pyanalysis.text import count


def register_spill(profile: Profile) -> Iterator[Finding]:
    resources, arch = profile.resources, profile.architecture
    if not (arch and resources.spill_bytes and resources.target == arch.target):
        return
    if profile.time_by_line and not resources.compiler:
        # That code was sampled, so what its spills cost is measured.
        return
    owner = f"wave of {arch.wave_size}" if arch.vendor == "Intel" else "work-item"
    evidence = (
        f"It has too few registers on {arch.name}, and {resources.compiler or 'the compiler'} spills "
        f"{count(resources.spill_bytes, 'byte')} to memory for each {owner}."
    )
    listed = with_code(profile) or profile
    spills = [one for one in listed.machine_code if isinstance(one, ListedInstruction) and one.is_spill]
    if spills:
        evidence += f" {len(spills):,} of its {len(listed.machine_code):,} instructions store or reload them."
    change = "Keep fewer values live at once: unroll less, shrink private arrays, or split the kernel."
    share = len(spills) / len(listed.machine_code) if spills else 0
    yield about(
        profile, "register-spill", evidence, change, None, _commonest_line(listed, spills), weight=share
    )


def _commonest_line(profile: Profile, spills: list[ListedInstruction]) -> Place | None:
    lines = Counter((one.file, one.line) for one in spills if one.file and one.line)
    for (file, line), _ in lines.most_common(1):
        return Place(file, line, 1, profile.kernel, (profile.source_line(file, line) or "").strip())
    return None
