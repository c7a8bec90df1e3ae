"""What NVIDIA's machine instructions do, as their text tells."""

import re

_PARTS = re.compile(r"(?P<guard>@\S+\s+)?(?P<opcode>\w*)\S*\s*(?P<operands>.*)", re.DOTALL)
_UNITS = {
    "atomic": "ATOM ATOMG ATOMS RED REDG SUATOM SURED",
    "global-memory": "LDG STG LD ST LDGSTS",
    "private-memory": "LDL STL",
    "image": "TEX TLD TLD4 TXD TXQ SULD SUST",
    "local-memory": "LDS STS LDSM SHFL",
    "constant-memory": "LDC ULDC LDCU",
    "special": "MUFU F2F F2I I2F FRND POPC FLO BREV",
    "double": "DADD DMUL DFMA DSETP DMNMX",
    "single": "FADD FMUL FFMA FSETP FSET FMNMX FSEL FCHK F2FP HADD2 HMUL2 HFMA2 HSETP2 HMNMX2",
    "control": "BRA BRX JMP CALL RET EXIT BSSY BSYNC BREAK WARPSYNC YIELD BAR MEMBAR DEPBAR S2R S2UR CS2R",
}
_UNIT_OF = {opcode: unit for unit, opcodes in _UNITS.items() for opcode in opcodes.split()}


def _part(text: str | None, name: str) -> str:
    found = _PARTS.match(text or "")
    return (found and found[name]) or ""


def opcode(text: str | None) -> str:
    return _part(text, "opcode")


def unit(text: str | None) -> str:
    """The memory that it reaches, or the pipe that it runs on."""
    return _UNIT_OF.get(opcode(text), "integer")


def passes_l1(text: str | None) -> bool:
    """Waits for these are `long_scoreboard`, and those for any other instruction `short_scoreboard`."""
    return unit(text) in ("atomic", "global-memory", "private-memory", "image") and opcode(text) != "ATOMS"


def is_store(text: str | None) -> bool:
    return opcode(text).startswith(("ST", "SUST", "RED", "SURED")) and unit(text) != "integer"


def is_barrier(text: str | None) -> bool:
    return opcode(text) == "BAR"


def target(text: str | None) -> int | None:
    """The address that it may jump to."""
    found = re.search(r"\b0x[0-9a-f]+$", _part(text, "operands"))
    return int(found[0], 16) if found and opcode(text) in ("BRA", "CALL") else None


def falls_through(text: str | None) -> bool:
    """Whether the next instruction may follow it."""
    is_conditional = _part(text, "guard") or "," in _part(text, "operands")
    return bool(is_conditional) or opcode(text) not in ("BRA", "EXIT", "RET")
