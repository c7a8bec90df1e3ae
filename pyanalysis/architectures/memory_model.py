"""How each family of GPUs turns a wave's addresses into transactions and bank cycles."""

from dataclasses import dataclass, replace
from enum import IntEnum


class Rule(IntEnum):
    SEGMENTS = 0
    """One transaction for each aligned segment touched."""
    IN_ORDER = 1
    """Lane k must be on word k of an aligned block, or each lane gets a transaction of its own."""
    SHRINKING = 2
    """Segments sized by the word, each halved while only one half is used."""


class Sharing(IntEnum):
    """Which lanes on one word of local memory are served together."""

    NONE = 0
    ONE_WORD = 1
    ALL = 2


@dataclass(frozen=True)
class Coalescing:
    load_bytes: int
    store_bytes: int
    unit: str
    """The vendor's word for one transaction."""
    rule: Rule = Rule.SEGMENTS
    lanes: int = 64
    """The most lanes that are served together."""
    request_bytes: int = 1024
    """Wide words are served in fewer lanes, so that together they ask for no more than this."""
    needs_alignment: bool = False
    """Whether a request may be no wider than its known alignment, so that `vload4` of floats is four."""
    serves_constant_memory: bool = False
    """Whether `__constant` memory is read like global memory."""


@dataclass(frozen=True)
class Banks:
    count: int
    lanes: int
    """The most lanes that are served together."""
    bank_bytes: int = 4
    """What a bank gives in one cycle. Neighbouring 4-byte words always lie in neighbouring banks."""
    widest_bytes: int = 16
    """A wider access is several requests."""
    reads: Sharing = Sharing.ALL
    writes: Sharing = Sharing.ALL


@dataclass(frozen=True)
class MemoryModel:
    wave_size: int
    coalescing: Coalescing
    banks: Banks
    approximate: bool = False
    """Whether the rules rest on less than the vendor's own documents."""


_NVIDIA = Coalescing(32, 32, "transaction", needs_alignment=True)
_SECTORS = replace(_NVIDIA, unit="sector", serves_constant_memory=True)
_SPLIT_SECTORS = replace(_NVIDIA, unit="sector", request_bytes=128)
_LINES_64 = Coalescing(64, 64, "cache line")
_LINES_128 = Coalescing(128, 128, "cache line")
_BANKS_32 = Banks(32, 32)
_TESLA_BANKS = Banks(16, 16, widest_bytes=4, reads=Sharing.ONE_WORD)

NVIDIA_SM_10 = MemoryModel(32, replace(_NVIDIA, rule=Rule.IN_ORDER, lanes=16), _TESLA_BANKS)
NVIDIA_SM_12 = MemoryModel(32, replace(_NVIDIA, rule=Rule.SHRINKING, lanes=16), _TESLA_BANKS)
NVIDIA_SM_20 = MemoryModel(32, replace(_NVIDIA, load_bytes=128, request_bytes=128), _BANKS_32)
NVIDIA_SM_30 = MemoryModel(32, _SPLIT_SECTORS, Banks(32, 32, bank_bytes=8), approximate=True)
NVIDIA_SM_50 = MemoryModel(32, _SPLIT_SECTORS, _BANKS_32, approximate=True)
NVIDIA_SM_60 = MemoryModel(32, _SECTORS, _BANKS_32)
"""The model of sm_60 and of every later NVIDIA GPU."""

AMD_VLIW = MemoryModel(64, replace(_LINES_64, lanes=16), Banks(32, 16), approximate=True)
AMD_GCN = MemoryModel(64, _LINES_64, _BANKS_32)
"""The model of GCN, CDNA 1 and CDNA 2."""
AMD_CDNA3 = MemoryModel(64, _LINES_128, _BANKS_32, approximate=True)
AMD_CDNA4 = MemoryModel(64, _LINES_128, Banks(64, 64), approximate=True)
AMD_RDNA = MemoryModel(32, _LINES_128, _BANKS_32, approximate=True)

INTEL_GEN = MemoryModel(16, _LINES_64, Banks(16, 32, writes=Sharing.NONE))
INTEL_XE = replace(INTEL_GEN, approximate=True)
