"""Where clprof keeps things between runs."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """It may not exist yet. A relative XDG_CACHE_HOME is ignored, as its specification asks."""
    root = os.environ.get("XDG_CACHE_HOME", "")
    return Path(root if root.startswith("/") else os.path.expanduser("~/.cache"), "clprof")  # noqa: PTH111 (never raises)
