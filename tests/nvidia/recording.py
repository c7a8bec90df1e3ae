"""Profiles bottlenecks.py on an NVIDIA GPU, and keeps the results for the tests that have none.

python -m tests.nvidia.recording
"""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

from tests.support import ROOT, clprof, drivers, python, record

HERE = Path(__file__).parent
RECORDED = ROOT / "tests/data/nvidia/bottlenecks.tar.xz"
WITH_SOURCE_MODEL = ("kept_in_registers", "fields", "widened", "one_bank")
_LARGEST_BLOB_BYTES = 16_384


def profile(trace):
    record(trace, python(HERE / "bottlenecks.py"), "--checkpoint")
    clprof("replay", trace, "--all", "--sections", "occupancy,timing,compiled,counters,roofline,samples")
    for kernel in WITH_SOURCE_MODEL:
        clprof("replay", trace, "-k", kernel, "--sections", "accesses")
    return trace


def unpack(folder):
    shutil.unpack_archive(RECORDED, folder, filter="data")
    return folder / "trace"


if __name__ == "__main__":
    os.environ |= drivers.choosing(drivers.NVIDIA)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(RECORDED, "w:xz") as archive:
        archive.add(
            profile(Path(scratch, "trace")),
            "trace",
            filter=lambda one: None if "/blobs/" in one.name and one.size > _LARGEST_BLOB_BYTES else one,
        )
