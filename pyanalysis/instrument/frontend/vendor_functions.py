"""The vendors' built-in functions, of which libclang declares only some by itself."""

import re
from collections.abc import Iterator
from itertools import pairwise, product

EXTENSIONS = """
    cl_amd_media_ops cl_amd_media_ops2 cl_arm_integer_dot_product_int8
    cl_arm_integer_dot_product_accumulate_int8 cl_arm_integer_dot_product_accumulate_int16
    cl_arm_integer_dot_product_accumulate_saturate_int8 cl_intel_bfloat16_conversions
    cl_intel_subgroup_buffer_prefetch cl_intel_subgroup_local_block_io cl_intel_subgroups
    cl_intel_subgroups_char cl_intel_subgroups_long cl_intel_subgroups_short
""".split()  # noqa: SIM905
"""With these defined, libclang's opencl-c.h declares their functions."""

_MATRIX_MAD = re.compile(rb"\bintel_sub_group_\w+_matrix_mad_k\d+\b")
_WIDTHS = ("", "2", "4", "8")
_FIXED = (
    "int qcom_dot8_acc(uint, uint, int)",
    "int qcom_udot8_acc(uint, uint, int)",
    "int arm_matrix_multiply(char4, char4, int)",
    "uint arm_matrix_multiply(uchar4, uchar4, uint)",
    "float arm_matrix_multiply(float, float, float)",
    "half arm_matrix_multiply(half, half, half)",
)


def declarations(text: bytes) -> Iterator[str]:
    """The declarations that opencl-c.h lacks.

    The driver has accepted `text`, so too many overloads do no harm.
    """
    names = sorted({name.decode() for name in _MATRIX_MAD.findall(text)})
    for signature in (*_FIXED, *(one for name in names for one in _matrix_mad(name))):
        yield f"__attribute__((overloadable)) {signature};"


def _matrix_mad(name: str) -> Iterator[str]:
    """It returns its accumulator, which has as many rows as its first matrix or twice as many."""
    rows = [*zip(_WIDTHS, _WIDTHS, strict=True), *pairwise(_WIDTHS)]
    firsts = ("short", "ushort", "int", "uint", "float")
    seconds = ("int4", "uint4", "int8", "uint8", "float8")
    for (own, total), first, second, result in product(
        rows, firsts, seconds, ("int", "float", "half", "short")
    ):
        yield f"{result}{total} {name}({first}{own}, {second}, {result}{total})"
