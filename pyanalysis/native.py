"""Where the compiled libraries are. `clprof record` imports this, so it needs only the standard library."""

import os
from pathlib import Path

from pyanalysis.errors import ClprofError

LAYER = "libclprof.so"
PRELOAD = "libclprof-preload.so"
ANALYSIS = "libclprof-analysis.so"

FOLDER = Path(__file__).resolve().with_name("_native")


def _library(name: str) -> Path:
    path = Path(os.environ.get("CLPROF_NATIVE") or FOLDER).absolute() / name
    if not path.is_file():
        raise ClprofError(f"{path} is missing. Reinstall clprof, or in a checkout run `python build.py`.")
    return path


def layer_library() -> Path:
    """The loader layer, which is also the ICD."""
    return _library(LAYER)


def preload_library() -> Path:
    return _library(PRELOAD)


def analysis_library() -> Path:
    return _library(ANALYSIS)
