"""A JSON object whose last key, `checksum`, covers the others."""

import json
from collections.abc import Mapping
from typing import Any

import xxhash


class ChecksumError(ValueError):
    """The object is sound JSON, and not the one that was written."""


def encode(fields: Mapping[str, object], indent: int | None = None) -> bytes:
    return json.dumps({**fields, "checksum": _checksum(fields)}, indent=indent).encode() + b"\n"


def decode(content: bytes) -> Any:
    """The value without its checksum. One that has none is taken as it is."""
    value = json.loads(content)
    if isinstance(value, dict) and "checksum" in value and value.pop("checksum") != _checksum(value):
        raise ChecksumError
    return value


def _checksum(fields: Mapping[str, object]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(fields).encode())
