"""What a driver is slow to answer, and always answers alike, kept between runs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import xxhash

from pyanalysis import atomic
from pyanalysis.cache import cache_folder, make_cache_folder
from pyanalysis.trace.storage import checked_json
from pyanalysis.typed_json import DAMAGE, typed

_Answer = TypeVar("_Answer")
MAX_FILES = 1000
"""Of a subject. Each edit of a kernel can add one, so the oldest go."""


@contextmanager
def kept_answers(
    subject: str, identity: bytes, form: type[dict[str, _Answer]]
) -> Iterator[dict[str, _Answer]]:
    """Those of the driver that `identity` describes. What the block adds is saved.

    A cache that is damaged or read-only only costs time.
    """
    path = cache_folder() / subject / f"{xxhash.xxh3_128_hexdigest(identity)}.json"
    known: dict[str, _Answer] = {}
    with suppress(OSError, *DAMAGE):
        known = typed(form, checked_json.decode(path.read_bytes()))
    count = len(known)
    yield known
    if len(known) > count:
        with suppress(OSError):
            make_cache_folder(subject)
            atomic.write_file(path, checked_json.encode(known))
            files = sorted(path.parent.glob("*.json"), key=lambda one: one.stat().st_mtime_ns)
            for old in files[:-MAX_FILES]:
                old.unlink()
