"""How many passes each set of metrics takes, kept between runs. Asking for one plan's takes 0.2 s."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import xxhash

from pyanalysis import atomic
from pyanalysis.cache import cache_folder, make_cache_folder
from pyanalysis.trace.storage import checked_json
from pyanalysis.typed_json import DAMAGE, typed


@contextmanager
def kept_passes(identity: bytes) -> Iterator[dict[str, int]]:
    """What the block adds is saved. A cache that is damaged or read-only only costs time."""
    path = cache_folder() / "counters" / f"{xxhash.xxh3_128_hexdigest(identity)}.json"
    known: dict[str, int] = {}
    with suppress(OSError, *DAMAGE):
        known = typed(dict[str, int], checked_json.decode(path.read_bytes()))
    count = len(known)
    yield known
    if len(known) > count:
        with suppress(OSError):
            make_cache_folder(path.parent.name)
            atomic.write_file(path, checked_json.encode(known))
