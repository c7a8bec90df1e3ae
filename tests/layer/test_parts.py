"""Parts of the layer, compiled on their own."""

import ctypes
import random

import xxhash

from tests.support import ROOT, compile_library


def test_hash_is_xxh64_at_every_size():
    library = compile_library(ROOT / "layer/base/hash.c", flags=(f"-I{ROOT / 'layer'}",))
    hash_of = ctypes.CDLL(str(library)).hash_of
    hash_of.argtypes, hash_of.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    for size in range(200):
        data = random.Random(size).randbytes(size)
        assert hash_of(data, size) == xxhash.xxh64_intdigest(data)
