"""What a PTX instruction does, as its opcode tells."""

import re
from typing import NamedTuple

WAVE_SIZE, SECTOR_BYTES = 32, 32
KINDS = ("integer", "single", "double", "special", "private", "memory", "control")

_ACCESS_KINDS = {"ld": "load", "ldu": "load", "st": "store", "atom": "atomic", "red": "atomic"}
_SPACES = ("global", "const", "local", "shared", "param")
_IMAGES = ("tex", "tld4", "txq", "suld", "sust", "sured", "suq")
_CONTROL = ("bra", "brx", "call", "ret", "exit", "trap", "bar", "barrier", "membar", "fence")
_SPECIAL = ("sin", "cos", "ex2", "lg2", "rsqrt", "rcp", "sqrt", "tanh", "div")
_TYPE = re.compile(r"b?[bsuf](\d+)(?:x(\d))?")


class Access(NamedTuple):
    kind: str
    """load, store or atomic."""
    space: str
    """As PTX calls it, or `generic`. Its `local` is OpenCL's private, and its `shared` OpenCL's local."""
    width_bytes: int


def access_of(opcode: str) -> Access | None:
    name, *suffixes = (word.partition(":")[0] for word in opcode.split("."))
    if name not in _ACCESS_KINDS or not (element := _TYPE.fullmatch(suffixes[-1] if suffixes else "")):
        return None
    components = next((int(word[1:]) for word in suffixes if re.fullmatch(r"v\d", word)), 1)
    space = next((word for word in suffixes if word in _SPACES), "generic")
    return Access(_ACCESS_KINDS[name], space, components * int(element[1]) * int(element[2] or 1) // 8)


def kind_of(opcode: str) -> str | None:
    """One of `KINDS`, or None for the moves and the reads of parameters that the assembler folds away."""
    name, *suffixes = opcode.split(".")
    if access := access_of(opcode):
        return {"param": None, "local": "private"}.get(access.space, "memory")
    if name in ("mov", "cvta"):
        return None
    if name in (*_IMAGES, *_CONTROL):
        return "memory" if name in _IMAGES else "control"
    if "f64" in suffixes:
        return "double"
    if any(re.fullmatch(r"b?f\d+(x2)?", word) for word in suffixes):
        return "special" if name in _SPECIAL else "single"
    return "integer"
