"""Protocol Buffers' wire format, for many messages of one layout at once.

A field is a matrix of bytes with a row for each message, or plain bytes if it is the same in all.
"""

import numpy as np
import numpy.typing as npt

from pyanalysis.trace.storage.arrays import Ints

Matrix = npt.NDArray[np.uint8]
Field = bytes | Matrix

_VARINT, _FIXED_64, _DELIMITED = 0, 1, 2


def _varints(values: int | Ints) -> Field:
    """All as wide as the widest: the format allows leading zeros."""
    if isinstance(values, int):
        rest = values >> 7
        return bytes([values & 0x7F | 0x80]) + bytes(_varints(rest)) if rest else bytes([values])
    unsigned = values.astype(np.int64).view(np.uint64)
    width = max(-(-int(unsigned.max()).bit_length() // 7), 1)
    encoded = np.empty((len(unsigned), width), np.uint8)
    for place in range(width):
        encoded[:, place] = (unsigned >> np.uint64(7 * place)).astype(np.uint8) | 0x80
    encoded[:, -1] &= 0x7F
    return encoded


def matrix(field: Field) -> Matrix:
    return np.frombuffer(field, np.uint8).reshape(1, -1) if isinstance(field, bytes) else field


def joined(*fields: Field) -> Field:
    rows = max((len(field) for field in fields if not isinstance(field, bytes)), default=None)
    if rows is None:
        return b"".join(map(bytes, fields))
    return np.hstack([np.broadcast_to(part, (rows, part.shape[1])) for part in map(matrix, fields)])


def integer(number: int, values: int | Ints) -> Field:
    return joined(_varints(number << 3 | _VARINT), _varints(values))


def fixed_64(number: int, values: Ints) -> Field:
    return joined(_varints(number << 3 | _FIXED_64), values.astype("<i8").view(np.uint8).reshape(-1, 8))


def message(number: int, *fields: Field) -> Field:
    length = sum(len(field) if isinstance(field, bytes) else field.shape[1] for field in fields)
    return joined(_varints(number << 3 | _DELIMITED), _varints(length), *fields)


def string(number: int, text: str) -> Field:
    return message(number, text.encode())
