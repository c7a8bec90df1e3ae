"""Parts of the layer, compiled on their own."""

import ctypes
import random

import pytest
import xxhash

from tests.support import ROOT, compile_c, compile_library, run


def test_hash_is_xxh64_at_every_size():
    library = compile_library(ROOT / "layer/base/hash.c", flags=(f"-I{ROOT / 'layer'}",))
    hash_of = ctypes.CDLL(str(library)).hash_of
    hash_of.argtypes, hash_of.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    for size in range(200):
        data = random.Random(size).randbytes(size)
        assert hash_of(data, size) == xxhash.xxh64_intdigest(data)


class Room(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_uint64), ("limit", ctypes.c_char_p))


VERSION_2 = {
    "proc/self/cgroup": "0::/job/step\n",
    "sys/fs/cgroup/job/step/memory.max": "max\n",
    "sys/fs/cgroup/job/memory.max": "9000\n",
    "sys/fs/cgroup/job/memory.current": "8000\n",
    "sys/fs/cgroup/job/memory.stat": "anon 7700\ninactive_file 100\nactive_file 200\n",
}
VERSION_1_IN_A_CONTAINER = {
    "proc/self/cgroup": "5:cpu:/other\n4:memory:/docker/1f\n0::/\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "9000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "5000\n",
    "sys/fs/cgroup/memory/memory.stat": "cache 70\ntotal_inactive_file 30\ntotal_active_file 40\n",
}
UNLIMITED = {"sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n"}


@pytest.mark.parametrize(
    ("files", "room", "word"),
    [
        (VERSION_2, 1300, b"cgroup"),
        (VERSION_2 | {"sys/fs/cgroup/job/memory.current": "9500\n"}, 0, b"cgroup"),
        (VERSION_1_IN_A_CONTAINER, 4070, b"cgroup"),
        (VERSION_1_IN_A_CONTAINER | UNLIMITED, 51200, b"machine"),
    ],
)
def test_room_in_host_memory_is_what_the_tightest_limit_leaves(tmp_path, files, room, word):
    for name, text in (files | {"proc/meminfo": "MemTotal: 99 kB\nMemAvailable:   50 kB\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    sources = (ROOT / "layer/checkpoint/host_memory.c", ROOT / "layer/base/files.c")
    library = compile_library(*sources, flags=(f"-I{ROOT / 'layer'}", "-D_GNU_SOURCE"))
    room_of = ctypes.CDLL(str(library)).host_memory_room
    room_of.restype = Room
    found = room_of(bytes(tmp_path))
    assert (found.bytes, word in found.limit) == (room, True)


@pytest.mark.parametrize(
    ("device_gib", "launch_gib", "budget", "taken"),
    [(80, 1, "", 6), (16, 1, "", 4), (8, 1, "", 3), (80, 1, "4G", 4), (80, 5, "", 0)],
)
def test_six_waiting_launches_pass_the_default_budget_only_on_a_device_with_room(
    device_gib, launch_gib, budget, taken
):
    parts = (
        "checkpoint/budget",
        "checkpoint/capture",
        "checkpoint/host_memory",
        "base/files",
        "base/options",
    )
    flags = (
        f"-I{ROOT}/layer",
        f"-I{ROOT}/_build",
        "-D_GNU_SOURCE",
        "-ffunction-sections",
        "-Wl,--gc-sections",
    )
    sources = (ROOT / "tests/layer/budget.c", *(ROOT / f"layer/{part}.c" for part in parts))
    command = [compile_c(*sources, flags=flags, libraries=()), str(device_gib), str(launch_gib), "6"]
    assert run(command, env={"CLPROF_CHECKPOINT_BUDGET": budget}).stdout == str(taken)
