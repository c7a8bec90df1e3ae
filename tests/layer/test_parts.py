"""Parts of the layer, compiled on their own."""

import ctypes
import random

import pytest
import xxhash

from tests.support import ROOT, compile_library

PIECEWISE = """
#include "base/hash.h"
uint64_t in_pieces(const char *data, size_t size, size_t step) {
    struct hash hash;
    hash_begin(&hash);
    for (size_t at = 0; at < size; at += step)
        hash_add(&hash, data + at, size - at < step ? size - at : step);
    return hash_end(&hash);
}
"""


@pytest.mark.parametrize("step", [1, 7, 32, 45, 1000])
def test_hash_is_xxh64_however_the_data_is_divided(step):
    library = compile_library(ROOT / "layer/base/hash.c", PIECEWISE, flags=(f"-I{ROOT / 'layer'}",))
    in_pieces = ctypes.CDLL(str(library)).in_pieces
    in_pieces.argtypes, in_pieces.restype = (
        [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_size_t],
        ctypes.c_uint64,
    )
    for size in range(200):
        data = random.Random(size).randbytes(size)
        assert in_pieces(data, size, step) == xxhash.xxh64_intdigest(data)
