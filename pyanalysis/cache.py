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


def make_cache_folder(name: str = "") -> Path:
    """Make the cache, or that folder in it. Only its owner may read it, since it holds kernels' source."""
    root = cache_folder()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return root / name
