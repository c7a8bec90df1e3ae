"""The whole kernel's instructions by kind, as reports show them."""

from pyanalysis.profile.figure import Reading
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.section import Figure

_KINDS = {
    "integer": "Integer and logical instructions, address arithmetic among them",
    "single": "Instructions on float and half",
    "double": "Instructions on double",
    "special": "Divisions, roots and transcendental functions on float",
    "private": "Loads and stores of private arrays that are not kept in registers",
}


def _figure(kind: str, meaning: str) -> Figure:
    def compute(profile: Profile) -> Reading | None:
        counts = profile.instructions
        return Reading(counts.by_kind[kind], before=f"{kind} ", basis="PTX instructions") if counts else None

    label = f"{kind.capitalize()} instructions"
    return Figure(label, "number", "replay", f"{meaning}, once a wave.", compute, "code", is_detail=True)


FIGURES = {f"{kind}_instructions": _figure(kind, meaning) for kind, meaning in _KINDS.items()}
