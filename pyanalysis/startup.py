"""Load modules quickly."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_FRUGAL_LIBRARIES = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
"""Arrow's own allocator reserves 1 GiB and OpenBLAS a buffer a core, which a `ulimit` counts as used."""


def make_libraries_frugal() -> None:
    """Call it only where no application will be started, since that would inherit the variables."""
    if "numpy" not in sys.modules:
        os.environ.update(_FRUGAL_LIBRARIES | dict(os.environ))


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("clprof runs without pandas", name=name)


def hide_pandas() -> None:
    """pyarrow imports it wherever it is installed, which takes a fifth of a second. clprof never uses it."""
    sys.meta_path.insert(0, _NoPandas())


@contextmanager
def importing() -> Iterator[None]:
    """Imports leave no garbage, and looking for some takes a tenth of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
