"""Where CUDA's libraries and programs may be installed."""

import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path


def folders(*names: str) -> Iterator[Path]:
    """The folders of these names in NVIDIA's wheels first, and then in CUDA's toolkits."""
    wheels = importlib.util.find_spec("nvidia")
    sites = (wheels.submodule_search_locations or ()) if wheels else ()
    roots = [root for site in sites for root in sorted(Path(site).glob("cu*"))]
    toolkits = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    for root in (*roots, *filter(None, toolkits), "/usr/local/cuda", "/opt/cuda"):
        yield from (Path(str(root), name) for name in names)
