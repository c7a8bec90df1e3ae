"""Where clprof keeps things between runs."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """The cache's folder, which may not exist yet and may not be writable.

    It never depends on the current folder. A relative XDG_CACHE_HOME is ignored, as its specification asks,
    and a user with no home folder has `/` for one, as in a container.
    """
    home = os.path.expanduser("~")  # noqa: PTH111 (Path's own raises)
    roots = (Path(os.environ.get("XDG_CACHE_HOME", "")), Path(home, ".cache"))
    return next(filter(Path.is_absolute, roots), Path("/.cache")) / "clprof"
