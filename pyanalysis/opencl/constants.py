"""OpenCL's constants, and the names for values."""

from functools import cache
from pathlib import Path


@cache
def families() -> dict[str, dict[str, int]]:
    """Each family's constants by name."""
    found: dict[str, dict[str, int]] = {}
    family: dict[str, int] = {}
    for line in Path(__file__).with_name("constants.txt").read_text().splitlines():
        if line.startswith("["):
            family = found.setdefault(line.strip("[]"), {})
        elif not line.startswith("#"):
            pairs = (word.split("=") for word in line.split())
            family.update((f"CL_{name}", int(value, 0)) for name, value in pairs)
    return found


@cache
def _names(family: str) -> dict[int, str]:
    return {value: name for name, value in reversed(families()[family].items())}


def name_of(family: str, value: int) -> str | None:
    return _names(family).get(value)


def error_name(code: int) -> str:
    """`CL_INVALID_VALUE` for -30; the number itself for a code that has no name."""
    return name_of("error", code) or str(code)


def flag_names(family: str, bits: int) -> str:
    """`CL_MEM_READ_ONLY|CL_MEM_COPY_HOST_PTR`, with any bits that have no name in hexadecimal."""
    if whole := name_of(family, bits):
        return whole
    named = [
        (bit, name) for bit, name in sorted(_names(family).items()) if bit.bit_count() == 1 and bits & bit
    ]
    rest = bits & ~sum(bit for bit, _ in named)
    return "|".join([name for _, name in named] + ([hex(rest)] if rest else [])) or "0"
