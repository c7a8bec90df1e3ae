"""Which launches get a checkpoint, which are replayed, and what they may cost."""

import json
import re

import pytest

import pyanalysis
from pyanalysis.replay import selection
from pyanalysis.trace.schema.checkpoint import CHECKPOINT_ENDS, CHECKPOINTS
from tests import icd
from tests.replay.helper import all_checkpoints, checkpointed, replay_plainly, script
from tests.support import clprof, compile_c, record

# Each word of the command line is NAME:WORK_ITEMS:BYTES:ROUNDS:TIMES.
HOST = r"""
#include "host.h"
static const char *source =
    "#define K(name) kernel void name(global uint *a, uint rounds) {"
    "  uint x = get_global_id(0);"
    "  for (uint i = 0; i < rounds; i++) x = x * x + 1; a[get_global_id(0)] = x; }\n"
    "K(alpha) K(alps) K(beta)";

int main(int count, char **words) {
    Host host = host_open();
    cl_program program = host_program(&host, source, "");
    for (int word = 1; word < count; word++) {
        char name[32];
        size_t items, bytes, group = 16;
        unsigned rounds, times;
        sscanf(words[word], "%31[^:]:%zu:%zu:%u:%u", name, &items, &bytes, &rounds, &times);
        unsigned *content = malloc(bytes);
        for (size_t i = 0; i < bytes / 4; i++)
            content[i] = i * word;
        cl_mem buffer = host_buffer(&host, bytes, content);
        cl_kernel kernel = host_kernel(program, name);
        CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        CHECK(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
        while (times--) {
            CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
            CHECK(clFinish(host.queue));
        }
    }
}
"""
MIB = 1 << 20


def launches(name, items=64, size=4096, rounds=1, times=1):
    return f"{name}:{items}:{size}:{rounds}:{times}"


@pytest.fixture
def taken(tmp_path):
    def record(words, *flags):
        checkpointed(tmp_path / "trace", [compile_c(HOST), *words], *flags)
        return all_checkpoints(tmp_path / "trace")

    return record


def named(checkpoints):
    return [(one.kernel.name, one.launch_index) for one in checkpoints]


def stored_bytes(trace):
    return sum(path.stat().st_size for path in (trace / "blobs").iterdir())


def replay_order(trace):
    chosen = selection.hottest(selection.candidates(pyanalysis.open(trace)))
    return list(dict.fromkeys(one.checkpoint.kernel.name for one in chosen))


def test_kernel_that_is_slow_only_once_ranks_below_a_steady_one_when_launches_are_sampled(trace, tmp_path):
    # alpha does 10 million rounds in all, and beta 64 million.
    slow_once = [launches("alpha", 16, rounds=10_000_000), launches("alpha", 16, times=319)]
    steady = launches("beta", 16, rounds=200_000, times=320)
    record(trace, [compile_c(HOST), *slow_once, steady], "--checkpoint", "--time-every", "32")
    assert [kernel.name for kernel in pyanalysis.analyse(trace).kernels] == ["beta", "alpha"]
    assert replay_order(trace) == ["beta", "alpha"]
    assert "beta" in clprof("extract", trace, "-k", "*", "-o", tmp_path / "one").stdout


def test_kernels_with_no_times_rank_by_their_work_items(trace):
    words = [launches("alpha", 16, times=5), launches("beta", 1024), launches("alps", 256, times=2)]
    record(trace, [compile_c(HOST), *words], "--checkpoint", env=icd.environment("zero-times"))
    assert [kernel.name for kernel in pyanalysis.analyse(trace).kernels] == ["beta", "alps", "alpha"]
    assert replay_order(trace) == ["beta", "alps", "alpha"]


def test_first_launch_of_each_kernel_and_shape_is_taken(taken):
    words = [launches("alpha", times=3), launches("beta", times=2), launches("alpha", items=48, times=2)]
    assert named(taken(words)) == [("alpha", 0), ("beta", 0), ("alpha", 3)]


def test_skip_and_count_run_over_the_launches_that_match(taken):
    words = [launches("alpha", times=2), launches("beta", times=5), launches("alps", times=4)]
    chosen = taken(words, "-k", "alp*", "--launch-skip", "1", "--launch-count", "3")
    assert named(chosen) == [("alpha", 1), ("alps", 0), ("alps", 1)]


def test_skip_without_a_count_starts_the_default_there(taken):
    assert named(taken([launches("alpha", times=9)], "--launch-skip", "4")) == [("alpha", 4)]


def test_many_shapes_give_few_checkpoints_and_the_large_one_is_among_them(taken):
    tuning = [launches("alpha", items=512 + 16 * step, size=MIB) for step in range(20)]
    chosen = taken([*tuning, launches("alpha", items=65536, size=MIB)])
    assert [one.launch_index for one in chosen] == [0, 1, 2, 3, 20]


def test_shape_that_a_tuner_settles_on_is_taken(taken):
    tuning = [launches("alpha", items=1024 - 16 * step) for step in range(12)]
    chosen = taken([*tuning, launches("alpha", items=256, times=10)])
    assert [one.shape.global_size for one in chosen[4:]] == [(256,)]


def test_same_shape_over_much_more_memory_is_taken_again(taken):
    chosen = taken([launches("alpha", times=2), launches("alpha", size=MIB, times=2)])
    assert [one.memories[0].size_bytes for one in chosen] == [4096, MIB]


def test_same_shape_with_much_more_work_is_taken_again(taken):
    chosen = taken([launches("alpha", rounds=1), launches("alpha", rounds=1_000_000, times=8)])
    assert [int.from_bytes(one.arguments[1].value, "little") for one in chosen] == [1, 1_000_000]


def test_report_gives_the_command_that_takes_a_slow_launch_of_one_shape(taken, tmp_path):
    words = [launches("alpha", rounds=1, times=20), launches("alpha", rounds=1_000_000, times=10)]
    taken(words, "--launch-count", "1")
    skip = re.search(r"bimodal.*?--launch-skip (\d+)", clprof("report", tmp_path / "trace").stdout, re.DOTALL)
    (slow,) = taken(words, "--overwrite", "-k", "alpha", "--launch-skip", skip[1], "--launch-count", "1")
    assert int.from_bytes(slow.arguments[1].value, "little") == 1_000_000


def test_report_says_what_share_the_profiled_shapes_stand_for(taken, tmp_path):
    taken([launches("alpha", items=items, rounds=100_000) for items in (64, 80)], "--launch-count", "1")
    replay_plainly(tmp_path / "trace")
    shown = " ".join(clprof("report", tmp_path / "trace").stdout.split())
    assert re.search(r"stand for [\d.]+% of the device time of alpha.* -k alpha --launch-skip 1 ", shown)


def test_thirty_launches_over_the_same_memory_store_it_once(taken, tmp_path):
    chosen = taken([launches("alpha", size=48 * MIB, times=30)], "--launch-count", "30")
    assert [one.skipped for one in chosen] == [None] * 30
    assert 48 * MIB < stored_bytes(tmp_path / "trace") < 53 * MIB
    starts, ends = (chosen[0].process.rows(table) for table in (CHECKPOINTS, CHECKPOINT_ENDS))
    assert sum(end["stored_bytes"] for end in ends) == 52 * MIB
    assert (
        [start["enqueue_ns"] > 0 for start in starts] == [end["store_ns"] > 0 for end in ends] == [True] * 30
    )


def test_launch_that_reaches_more_than_the_budget_is_skipped_with_the_flag(taken, tmp_path):
    large, small = taken([launches("alpha", size=3 * MIB), launches("beta")], "--checkpoint-budget", "2M")
    assert "--checkpoint-budget 6M" in large.skipped
    assert small.skipped is None
    assert "--checkpoint-budget 6M" in clprof("replay", tmp_path / "trace", "--no-instrument").stdout
    profiles = json.loads(clprof("report", tmp_path / "trace", "--format", "json").stdout)["profiles"]
    statuses = {one["kernel"]: one["replay"]["status"] for one in profiles}
    assert statuses == {"alpha": "skipped", "beta": "identical"}


def test_snapshots_never_pass_the_budget_and_none_of_it_goes_on_half_a_checkpoint(taken, tmp_path):
    words = [launches("alpha", size=9 * MIB), launches("alps", size=9 * MIB), launches("beta", size=MIB)]
    first, second, third = taken(words, "--checkpoint-budget", "20M")
    assert (first.skipped, third.skipped) == (None, None)
    assert "--checkpoint-budget 26M" in second.skipped
    assert stored_bytes(tmp_path / "trace") < 16 * MIB


def test_launch_whose_copies_do_not_fit_the_device_is_skipped(tmp_path):
    host = script("""
        program = build("kernel void k(global int *a, global int *b) {}")
        buffers = [cl.Buffer(context, 0, context.devices[0].global_mem_size // 5) for _ in "ab"]
        launch(program, "k", (1,), None, *buffers)
    """)
    checkpointed(tmp_path / "trace", host, env={"POCL_MEMORY_LIMIT": "1"})
    (one,) = all_checkpoints(tmp_path / "trace")
    assert "the device has about" in one.skipped


def test_ten_hottest_builds_of_one_name_are_replayed_and_stay_apart(tmp_path):
    host = script("""
        source = "kernel void k(global uint *a) { for (uint i = 0; i < ROUNDS; i++) a[0] = a[0] * a[0] + 1; }"
        for rounds in [1, *range(20_000_000, 20_000_010)]:
            launch(build(source, f"-DROUNDS={rounds}"), "k", (1,), (1,), buffer(np.ones(1, np.uint32)))
    """)
    checkpointed(tmp_path / "trace", host)
    clprof("replay", tmp_path / "trace", "--no-instrument")
    found = all_checkpoints(tmp_path / "trace")
    assert len({one.kernel.id for one in found}) == 11
    assert [one.status().reason or one.status().status for one in found] == ["pending"] + ["identical"] * 10
    replay_plainly(tmp_path / "trace", "-k", "nothing*", status=1)
