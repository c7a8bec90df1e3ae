"""What OpenCL C's built-in functions do to memory, and how much arithmetic they stand for."""

import re
from dataclasses import dataclass

_VECTOR_ACCESS = re.compile(r"v(load|store)(a?)(?:_half)?(\d*)(?:_rt[ezpn])?")
_ATOMIC = re.compile(r"atom(?:ic)?_(?!work_item_fence)(\w+?)(?:_explicit)?")
_IMAGE_ACCESS = re.compile(r"(read|write)_image(?:f|i|ui|h)")
_BLOCK_ACCESS = re.compile(r"intel_sub_group_block_(read|write)(?:_u[csil])?(\d*)")
_ATOMIC_KINDS = {"load": "load", "store": "store", "init": "store", "flag_clear": "store"}

GROUP_COPIES = frozenset({"async_work_group_copy", "async_work_group_strided_copy"})
BARRIERS = frozenset({"barrier", "work_group_barrier", "sub_group_barrier", "wait_group_events"})
WAIT_FOR_THE_GROUP = re.compile(r"barrier|wait_group_events|(work|sub)_group_\w+")
WRITE_THROUGH_LAST = frozenset({"fract", "frexp", "lgamma_r", "modf", "remquo", "sincos"})
LEAVE_MEMORY_ALONE = re.compile(
    r"printf|prefetch|to_(global|local|private)|get_fence|wait_group_events|as_\w+"
    r"|__builtin_(prefetch|assume\w*|expect)|intel_sub_group_block_prefetch\w*"
)

_ONE_OPERATION = """
    acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt cos cosh cospi degrees divide erf
    erfc exp exp2 exp10 expm1 fdim fmod fract hypot lgamma lgamma_r log log2 log10 log1p pow pown powr radians
    recip remainder remquo rootn rsqrt sin sinh sinpi sqrt tan tanh tanpi tgamma
"""
# Operations for each component of the first argument, and for the call.
_FLOPS = dict.fromkeys(_ONE_OPERATION.split(), (1, 0)) | {
    "fma": (2, 0),
    "mad": (2, 0),
    "sincos": (2, 0),
    "mix": (3, 0),
    "dot": (2, -1),
    "length": (2, 0),
    "distance": (3, 0),
    "normalize": (3, 0),
    "cross": (0, 9),
}


@dataclass(frozen=True)
class VectorAccess:
    kind: str
    elements: int
    stride: int
    """Elements for each step of the offset."""
    is_aligned: bool


def vector_access(name: str) -> VectorAccess | None:
    if not (found := _VECTOR_ACCESS.fullmatch(name)):
        return None
    elements = int(found[3] or 1)
    return VectorAccess(found[1], elements, 4 if found[2] and elements == 3 else elements, bool(found[2]))


def block_access(name: str) -> tuple[str, int] | None:
    """The kind of one of Intel's block reads and writes, and its elements for each work-item."""
    found = _BLOCK_ACCESS.fullmatch(name)
    return ("load" if found[1] == "read" else "store", int(found[2] or 1)) if found else None


def atomic_kind(name: str) -> str | None:
    found = _ATOMIC.fullmatch(name)
    return _ATOMIC_KINDS.get(found[1], "atomic") if found else None


def image_kind(name: str) -> str | None:
    found = _IMAGE_ACCESS.fullmatch(name)
    return ("load" if found[1] == "read" else "store") if found else None


def flops(name: str, components: int) -> int:
    each, once = _FLOPS.get(name.removeprefix("native_").removeprefix("half_").removeprefix("fast_"), (0, 0))
    return each * components + once
