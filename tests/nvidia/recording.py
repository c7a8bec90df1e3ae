"""Profiles bottlenecks.py on an NVIDIA GPU, and keeps the results for the tests that have none.

It also keeps the PTX of this folder's sources. Run it as `python -m tests.nvidia.recording`.
"""

import lzma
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


def line_with(text):
    lines = (HERE / "bottlenecks.cl").read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def record_and_replay(trace):
    record(trace, python(HERE / "bottlenecks.py"), "--checkpoint")
    clprof("replay", trace, "--all", "--sections", "occupancy,timing,compiled,counters,roofline,samples")
    for kernel in WITH_SOURCE_MODEL:
        clprof("replay", trace, "-k", kernel, "--sections", "accesses")


def save_ptx(source):
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    (binary,) = cl.Program(context, source.read_text()).build("-nv-line-info", cache_dir=False).binaries
    RECORDED.with_name(f"{source.stem}.ptx.xz").write_bytes(lzma.compress(binary))


def saved_ptx(name):
    return lzma.decompress(RECORDED.with_name(f"{name}.ptx.xz").read_bytes()).decode().rstrip("\0")


def unpack(folder):
    shutil.unpack_archive(RECORDED, folder, filter="data")
    return folder / "trace"


if __name__ == "__main__":
    os.environ |= drivers.choosing(drivers.NVIDIA)
    for source in HERE.glob("*.cl"):
        save_ptx(source)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(RECORDED, "w:xz") as archive:
        record_and_replay(Path(scratch, "trace"))
        archive.add(
            scratch,
            ".",
            filter=lambda one: None if "/blobs/" in one.name and one.size > _LARGEST_BLOB_BYTES else one,
        )
