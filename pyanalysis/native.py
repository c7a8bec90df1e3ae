"""Where the compiled libraries are. `clprof record` imports this, so it needs only the standard library."""

import os
from pathlib import Path

from pyanalysis.errors import ClprofError

LAYER = "libclprof.so"
"""The loader layer, which is also the ICD."""
PRELOAD = "libclprof-preload.so"
ANALYSIS = "libclprof-analysis.so"

FOLDER = Path(__file__).resolve().with_name("_native")


def library(name: str) -> Path:
    path = Path(os.environ.get("CLPROF_NATIVE") or FOLDER).absolute() / name
    if not path.is_file():
        raise ClprofError(f"{path} is missing. Reinstall clprof, or in a checkout run `python build.py`.")
    return path
