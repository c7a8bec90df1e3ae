"""Intel's real GPU driver without hardware. Its answers and its compiler are real, and no kernel runs."""

import json
from types import SimpleNamespace

import pytest

from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.instrument.program import instrument
from pyanalysis.opencl import queries
from tests.cases.harness import case
from tests.instrument.launches import Launch, floats, in_another_process
from tests.replay.helper import by_name, checkpointed, snapshot
from tests.support import clprof, drivers

SOURCE = """
kernel void tile(global float *a) {
    local float t[1024];
    size_t l = get_local_id(1) * get_local_size(0) + get_local_id(0);
    t[l] = a[get_global_id(1) * 512 + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(1) * 512 + get_global_id(0)] = t[l ^ 1];
}
"""


def replay(trace, **variables):
    clprof("replay", trace, "--all", "--sections", "occupancy", env=drivers.intel() | variables)
    (profile,) = json.loads(clprof("report", trace, "--format", "json").stdout)["profiles"]
    return profile


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    trace = tmp_path_factory.mktemp("intel") / "trace"
    recorded = checkpointed(trace, case("vendors", "size_left_to_intel", SOURCE), env=drivers.intel())
    return SimpleNamespace(trace=trace, printed=recorded.stdout, profile=replay(trace))


def test_a_launch_is_recorded_checkpointed_and_rebuilt(replayed):
    checkpoint = by_name(replayed.trace)["tile"]
    assert checkpoint.kernel.device.intel_device_id == 0x9A49
    # No copy on the device runs either, so only the size means anything.
    assert len(snapshot(checkpoint, "before")) == 512 * 64 * 4
    assert checkpoint.status("occupancy").same_device


def test_the_local_size_is_the_one_that_the_driver_suggests_for_this_kernel(replayed):
    assert replayed.profile["local_size"] == json.loads(replayed.printed) != [512, 1]


def test_the_driver_is_asked_for_what_its_older_binaries_do_not_show(replayed):
    occupancy = replayed.profile["occupancy"]
    assert (occupancy["arch"], occupancy["wave_size"], occupancy["local_bytes"]) == ("xe-lp", 32, 4096)
    assert (replayed.profile["resources"]["spill_bytes"], occupancy["registers"]) == (0, None)


def test_its_zebin_gives_the_registers(replayed):
    resources = replay(replayed.trace, IGC_EnableZEBinary="1")["resources"]
    assert (resources["registers"], resources["wave_size"], resources["barriers"]) == (128, 32, 1)


def keeps_sub_group_sizes(device):
    summing = "kernel void tile(global float *a) { a[0] = sub_group_reduce_add(a[get_global_id(0)]); }"
    required = "__attribute__((intel_reqd_sub_group_size(16))) " + summing
    for source, size in ((SOURCE, 32), (required, 16)):
        launch = Launch(source, [floats(512)], 64, 64, name="tile", device=device)
        assert launch.sub_group_size == size
        built = instrument(Compiler(launch.queue), launch.units, "tile", 64, sub_group_size=size)
        assert queries.sub_group_size(built.kernel, device, (64,)) == size

    # As if the compiler had given the plain kernel another size than it gives the instrumented one.
    launch.sub_group_size = 8
    failure = launch.measure().figures().failure
    assert "sub-groups of 8, and the driver built the instrumented kernel for 16" in failure.reason


def test_instrumented_kernels_keep_their_sub_group_size_or_give_no_figures():
    in_another_process(keeps_sub_group_sizes, drivers.intel())
