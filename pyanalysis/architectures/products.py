"""The names under which GPUs are sold, and NVIDIA's compute capabilities."""

import re

_RADEON = r"( ?(xtx?|gre))?"
"""A letter after the number marks a laptop's part, which is often another chip."""

_PRODUCTS = {
    "sm_35": "k20[cmx]?|k40[cm]?",
    "sm_37": "k80",
    "sm_52": "m40|m60|gtx ?9[5-8]0( ?ti)?",
    "sm_60": "p100",
    "sm_61": "p40?|gtx ?10[5-8]0( ?ti)?|titan xp",
    "sm_70": "v100s?|titan v",
    "sm_72": "xavier",
    "sm_75": "t4|gtx ?16[3-6]0( ?ti)?|rtx ?20[6-8]0( ?ti)?|titan rtx|quadro rtx ?[4-8]000",
    "sm_80": "a100|a800|a30",
    "sm_86": "a10g?|a16|a40|rtx ?30[5-9]0( ?ti)?|rtx ?a[2-6][05]00",
    "sm_87": "orin",
    "sm_89": "l4|l40s?|rtx ?40[5-9]0( ?ti)?|rtx ?[2-6][05]00 ada",
    "sm_90": "g?h200|h100|h800|h20",
    "sm_100": "g?b200|b100",
    "sm_103": "g?b300",
    "sm_110": "thor",
    "sm_120": "rtx ?50[5-9]0( ?ti)?|rtx pro [2-6][05]00",
    "sm_121": "gb10|dgx spark",
    "polaris10": "rx ?[45][78]0|rx ?590",
    "gfx900": "mi ?25|vega ?(56|64)",
    "gfx906": "mi ?[56]0|radeon vii",
    "gfx908": "mi ?100",
    "gfx90a": "mi ?2[15]0x?",
    "gfx942": "mi ?(300[ax]?|308x|325x?)",
    "gfx950": "mi ?35[05]x?",
    "gfx1010": f"rx ?5[67]00{_RADEON}",
    "gfx1012": f"rx ?5[35]00{_RADEON}",
    "gfx1030": f"rx ?6(800|9[05]0){_RADEON}|w6800",
    "gfx1031": f"rx ?67[05]0{_RADEON}",
    "gfx1032": f"rx ?66[05]0{_RADEON}|w6600",
    "gfx1033": "steam deck",
    "gfx1034": f"rx ?6[45]00{_RADEON}",
    "gfx1035": "radeon 6[68]0m",
    "gfx1100": f"rx ?7900{_RADEON}|w7[89]00",
    "gfx1101": f"rx ?7[78]00{_RADEON}|w7700",
    "gfx1102": f"rx ?7600{_RADEON}|w7[56]00",
    "gfx1103": "radeon 7[468]0m",
    "gfx1150": "radeon 8[89]0m",
    "gfx1151": "radeon 80[456]0s",
    "gfx1200": f"rx ?9060{_RADEON}",
    "gfx1201": f"rx ?9070{_RADEON}|r9700",
    "gen9": "u?hd (graphics )?[56][23]0",
    "xe-lp": "iris xe|uhd (graphics )?7[357]0",
    "dg2": "a(580|7[357]0)m?|arc pro a60m?|flex 170",
    "dg2-g11": "a3[1578]0m?|arc pro a(30m|[45]0)|flex 140",
    "mtl": "meteor lake",
    "pvc": "max 1(100|550)|ponte vecchio",
    "lnl": "lunar lake|arc 1[34]0v",
    "bmg": "battlemage|b5[78]0|arc pro b[56]0",
    "ptl": "panther lake|arc b3[79]0",
}
"""By architecture. A pattern matches whole words, so a device's full name will do."""

_NOT_NVIDIA = re.compile(r"\b(amd|radeon|intel|arc|apple|mali|adreno)\b")
"""Others use NVIDIA's short names too: Arc Pro A40, Apple A16, AMD A10."""
_SERIES = {r"\d{4}( ?(ti|super))*": "rtx", r"\d{4} ?(xtx?|gre)": "rx"}
"""What a name such as `4090` or `7900 XTX` leaves out."""


def architecture_of(typed: str) -> str | None:
    """The name of the architecture of a product such as `RTX 4090`, or of a capability such as `9.0`."""
    words = " ".join(re.sub(r"\((r|tm)\)|[_-]", " ", typed.lower()).split())
    if capability := re.fullmatch(r"(?:(?:sm|cc|compute(?: capability)?) ?)?(\d\d?)\.(\d)", words):
        return f"sm_{capability[1]}{capability[2]}"
    words = next(
        (f"{series} {words}" for bare, series in _SERIES.items() if re.fullmatch(bare, words)), words
    )
    found = (name for name, pattern in _PRODUCTS.items() if re.search(rf"\b({pattern})\b", words))
    return next((name for name in found if not (name.startswith("sm_") and _NOT_NVIDIA.search(words))), None)
