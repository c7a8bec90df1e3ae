"""Which launches get a checkpoint, which are replayed, and what they may cost.

On a busy CPU any launch may take milliseconds, so the times that decide here are stated to the test ICD.
"""

import json
import re
from dataclasses import replace
from statistics import median

import pytest

import pyanalysis
from pyanalysis.replay import selection
from pyanalysis.trace.schema.checkpoint import CHECKPOINT_ENDS, CHECKPOINTS
from tests import icd
from tests.replay.helper import all_checkpoints, checkpointed, replay_plainly, script, snapshot
from tests.support import clprof, compile_c, record

# Each word of the command line is NAME:WORK_ITEMS:BYTES:MICROSECONDS_PER_ITEM:TIMES:GROUP.
HOST = r"""
#include "host.h"
static const char *source =
    "#define K(name) kernel void name(global uint *a, uint item_us) {"
    "  a[get_global_id(0)] = get_global_id(0) + item_us; }\n"
    "K(alpha) K(alps) K(beta)";

int main(int count, char **words) {
    Host host = host_open();
    cl_program program = host_program(&host, source, "");
    for (int word = 1; word < count; word++) {
        char name[32];
        size_t items, bytes, group;
        unsigned item_us, times;
        sscanf(words[word], "%31[^:]:%zu:%zu:%u:%u:%zu", name, &items, &bytes, &item_us, &times, &group);
        unsigned *content = malloc(bytes);
        for (size_t i = 0; i < bytes / 4; i++)
            content[i] = i * word;
        cl_mem buffer = host_buffer(&host, bytes, content);
        cl_kernel kernel = host_kernel(program, name);
        CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        CHECK(clSetKernelArg(kernel, 1, sizeof item_us, &item_us));
        while (times--) {
            CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
            CHECK(clFinish(host.queue));
        }
    }
}
"""
MIB = 1 << 20


def launches(name, items=64, size=4096, item_us=1, times=1, group=16):
    return f"{name}:{items}:{size}:{item_us}:{times}:{group}"


@pytest.fixture
def stated():
    return icd.environment("stated-times")


@pytest.fixture
def taken(tmp_path, stated):
    def record(words, *flags):
        checkpointed(tmp_path / "trace", [compile_c(HOST), *words], *flags, env=stated)
        return all_checkpoints(tmp_path / "trace")

    return record


def named(checkpoints):
    return [(one.kernel.name, one.launch_index) for one in checkpoints]


def stored_bytes(trace):
    return sum(path.stat().st_size for path in (trace / "blobs").iterdir())


def replay_order(trace):
    chosen = selection.hottest(selection.candidates(pyanalysis.open(trace)))
    return list(dict.fromkeys(one.checkpoint.kernel.name for one in chosen))


def test_kernel_that_is_slow_only_once_ranks_below_a_steady_one_when_launches_are_sampled(
    taken, trace, tmp_path
):
    # alpha takes 165 ms in all, and beta 1,024.
    slow_once = [launches("alpha", 16, item_us=10_000), launches("alpha", 16, times=319)]
    taken([*slow_once, launches("beta", 16, item_us=200, times=320)], "--time-every", "32")
    assert [kernel.name for kernel in pyanalysis.analyse(trace).kernels] == ["beta", "alpha"]
    assert replay_order(trace) == ["beta", "alpha"]
    assert "beta" in clprof("extract", trace, "-k", "*", "-o", tmp_path / "one").stdout


def test_kernels_with_no_times_rank_by_their_work_items(trace):
    words = [launches("alpha", 16, times=5), launches("beta", 1024), launches("alps", 256, times=2)]
    record(trace, [compile_c(HOST), *words], "--checkpoint", env=icd.environment("zero-times"))
    assert [kernel.name for kernel in pyanalysis.analyse(trace).kernels] == ["beta", "alps", "alpha"]
    assert replay_order(trace) == ["beta", "alps", "alpha"]


def test_first_launch_of_each_kernel_and_local_size_is_taken(taken):
    words = [launches("alpha", times=3), launches("beta", times=2), launches("alpha", items=48, times=2)]
    assert named(taken([*words, launches("alpha", group=8)])) == [("alpha", 0), ("beta", 0), ("alpha", 5)]


def test_skip_and_count_run_over_the_launches_that_match(taken):
    words = [launches("alpha", times=2), launches("beta", times=5), launches("alps", times=4)]
    chosen = taken(words, "-k", "alp*", "--launch-skip", "1", "--launch-count", "3")
    assert named(chosen) == [("alpha", 1), ("alps", 0), ("alps", 1)]


def test_skip_without_a_count_starts_the_default_there(taken):
    assert named(taken([launches("alpha", times=9)], "--launch-skip", "4")) == [("alpha", 4)]


def test_many_shapes_give_few_checkpoints_and_the_large_one_is_among_them(taken):
    tuning = [launches("alpha", items=512 + 16 * step, size=MIB) for step in range(20)]
    chosen = taken([*tuning, launches("alpha", items=65536, size=MIB)])
    assert [one.launch_index for one in chosen] == [0, 20]


def test_shape_that_a_tuner_settles_on_is_taken(taken):
    tuning = [launches("alpha", items=1024 - 16 * step) for step in range(12)]
    chosen = taken([*tuning, launches("alpha", items=256, times=10)])
    assert [one.shape.global_size for one in chosen] == [(1024,), (256,)]


def test_few_long_launches_earn_a_checkpoint_after_a_warm_up_of_a_near_size(taken):
    work = launches("alpha", items=80, size=16 * MIB, item_us=1000, times=7)
    chosen = taken([launches("alpha", size=16 * MIB), work])
    assert [one.shape.global_size for one in chosen] == [(64,), (80,)]


def test_one_long_launch_after_a_warm_up_earns_the_next_a_checkpoint(trace, stated):
    host = script("""
        import time
        program = build("kernel void k(global uint *a, uint item_us) { *a += item_us; }")
        data = buffer(np.ones(16 << 20, np.uint32))
        for item_us in (25_000, 200_000, 200_000):
            launch(program, "k", (1,), (1,), data, np.uint32(item_us))
            time.sleep(0.5)  # The driver's callback, which gives the time, may follow the wait.
    """)
    checkpointed(trace, host, env=stated)
    assert [one.launch_index for one in all_checkpoints(trace)] == [0, 2]


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("uint", [1, 1000], [0, 1]),
        ("ulong", [2, 2, 2, 20], [0, 3]),
        ("uint", [1, 10, 100, 1000], [0, 1]),
        ("uint", [1, 2, 4, 8, 16, 32], [0]),
        ("uint", [0, 16, 32, 48], [0]),
        ("int", [1, -1], [0]),
        ("float", [0.001, 1000], [0]),
        ("double", [0.001, 1000], [0]),
    ],
)
def test_launch_with_a_far_higher_count_than_a_warm_up_is_taken_at_once(trace, kind, values, expected):
    host = script(f"""
        from pyopencl import cltypes
        program = build("kernel void k(global uint *a, {kind} value) {{ *a += 1; }}")
        data = buffer(np.ones(8 << 20, np.uint32))
        for value in {values}:
            launch(program, "k", (1,), (1,), data, cltypes.{kind}(value))
    """)
    checkpointed(trace, host, env=icd.environment("zero-times"))
    assert [one.launch_index for one in all_checkpoints(trace)] == expected


def test_local_size_that_a_tuner_settles_on_is_taken(taken):
    tuning = [launches("alpha", items=1024, group=1 << power) for power in range(6)]
    chosen = taken([*tuning, launches("alpha", items=1024, group=32, times=5)])
    assert [one.shape.local_size for one in chosen] == [(1,), (2,), (4,), (8,), (32,)]


RAMP = """
    program = build("kernel void k(global int *a) { a[get_global_id(0)] += 1; }")
    kernel, data = cl.Kernel(program, "k"), buffer(np.zeros(16 << 18, np.int32))
    kernel.set_arg(0, data)
    for groups in map(int, sys.argv[1:]):
        cl.enqueue_nd_range_kernel(queue, kernel, (16 * groups,), (16,))
    queue.finish()
"""


@pytest.mark.parametrize(
    ("sizes", "most"),
    [
        (range(1, 301), 6),
        (range(300, 0, -1), 3),
        ([side**2 for side in range(100, 0, -1)], 3),
        ([*range(1, 150), *range(150, 0, -1)], 6),
    ],
    ids=["rising", "falling", "falling-square", "both"],
)
def test_family_of_many_sizes_gets_few_checkpoints_and_one_near_its_median(trace, sizes, most):
    checkpointed(trace, [*script(RAMP), *map(str, sizes)])
    groups = [one.shape.global_size[0] // 16 for one in all_checkpoints(trace)]
    assert len(groups) <= most
    assert any(1 / 1.5 <= one / median(sizes) <= 1.5 for one in groups)


def test_launch_that_changes_memory_is_taken_and_preferred_after_one_that_does_not(trace):
    host = script("""
        program = build("kernel void k(global int *a, int step) { a[get_global_id(0)] += step; }"
                        "kernel void never(global int *a, int step) { if (step < 0) *a = 1; }")
        data = buffer(np.zeros(64, np.int32))
        for name in ("k", "never"):
            for step in range(15):
                launch(program, name, (64,), None, data, np.int32(step))
    """)
    checkpointed(trace, host, env=icd.environment("zero-times"))
    assert named(all_checkpoints(trace)) == [("k", 0), ("k", 1), ("never", 0), ("never", 1), ("never", 5)]
    assert (
        selection.hottest(selection.candidates(pyanalysis.open(trace), "k"))[0].checkpoint.launch_index == 1
    )


def test_kernel_whose_work_dwindles_in_one_shape_is_taken_again(trace, stated):
    host = script("""
        program = build("kernel void k(global uint *a, int item_us) { *a += item_us; }")
        data = buffer(np.ones(1, np.uint32))
        for step in range(40):
            launch(program, "k", (1,), (1,), data, np.int32(50_000 if step == 0 else 100 + step))
    """)
    checkpointed(trace, host, env=stated)
    assert selection.candidates(pyanalysis.open(trace))[0].checkpoint.launch_index >= 16


def test_launches_that_only_the_selection_times_stay_out_of_the_sample(taken, tmp_path):
    words = [launches("alpha", item_us=0), launches("alpha", times=15)]
    chosen = taken(words, "--time-every", "1000000000")
    assert pyanalysis.analyse(tmp_path / "trace").kernels[0].timed_launches == len(chosen)


def test_same_shape_over_much_more_memory_is_taken_again(taken):
    chosen = taken([launches("alpha", times=2), launches("alpha", size=MIB, times=2)])
    assert [one.memories[0].size_bytes for one in chosen] == [4096, MIB]


def test_same_shape_with_much_more_work_is_taken_again(taken):
    chosen = taken([launches("alpha", item_us=12), launches("alpha", item_us=100, times=8)])
    assert [int.from_bytes(one.arguments[1].value, "little") for one in chosen] == [12, 100]


def test_report_gives_the_command_that_takes_a_slow_launch_of_one_shape(taken, tmp_path):
    words = [launches("alpha", item_us=1, times=20), launches("alpha", item_us=100, times=10)]
    taken(words, "--launch-count", "1")
    skip = re.search(r"bimodal.*?--launch-skip (\d+)", clprof("report", tmp_path / "trace").stdout, re.DOTALL)
    (slow,) = taken(words, "--overwrite", "-k", "alpha", "--launch-skip", skip[1], "--launch-count", "1")
    assert int.from_bytes(slow.arguments[1].value, "little") == 100


def test_report_warns_where_a_warm_up_stands_for_the_real_work(taken, stated, tmp_path):
    taken([launches("alpha", item_us=12), launches("alpha", item_us=100, times=2)])
    replay_plainly(tmp_path / "trace", "--sections", "timing", env=stated)
    assert "far shorter than most of its shape" in " ".join(
        clprof("report", tmp_path / "trace").stdout.split()
    )


def test_report_says_what_share_the_profiled_shapes_stand_for(taken, stated, tmp_path):
    taken([launches("alpha", items=items, item_us=100) for items in (64, 800)], "--launch-count", "1")
    replay_plainly(tmp_path / "trace", "--sections", "timing", env=stated)
    shown = " ".join(clprof("report", tmp_path / "trace").stdout.split())
    assert re.search(r"stand for 7\.4% of the device time of alpha.* -k alpha --launch-skip 1 ", shown)


def test_thirty_launches_over_the_same_memory_store_it_once(taken, tmp_path):
    chosen = taken([launches("alpha", size=48 * MIB, times=30)], "--launch-count", "30")
    assert [one.skipped for one in chosen] == [None] * 30
    assert 48 * MIB < stored_bytes(tmp_path / "trace") < 53 * MIB
    starts, ends = (chosen[0].process.rows(table) for table in (CHECKPOINTS, CHECKPOINT_ENDS))
    assert sum(end["stored_bytes"] for end in ends) == 52 * MIB
    assert (
        [start["enqueue_ns"] > 0 for start in starts] == [end["store_ns"] > 0 for end in ends] == [True] * 30
    )


def test_launch_that_reaches_more_than_the_budget_is_skipped_with_the_flag(taken, stated, tmp_path):
    large, small = taken([launches("alpha", size=3 * MIB), launches("beta")], "--checkpoint-budget", "2M")
    assert "--checkpoint-budget 6M" in large.skipped
    assert small.skipped is None
    replayed = clprof("replay", tmp_path / "trace", "--sections", "timing", env=stated)
    assert "--checkpoint-budget 6M" in replayed.stdout
    profiles = json.loads(clprof("report", tmp_path / "trace", "--format", "json").stdout)["profiles"]
    statuses = {one["kernel"]: one["replay"]["status"] for one in profiles}
    assert statuses == {"alpha": "skipped", "beta": "identical"}


def test_snapshots_never_pass_the_budget_and_none_of_it_goes_on_half_a_checkpoint(taken, tmp_path):
    words = [launches("alpha", size=9 * MIB), launches("alps", size=9 * MIB), launches("beta", size=MIB)]
    first, second, third = taken(words, "--checkpoint-budget", "20M")
    assert (first.skipped, third.skipped) == (None, None)
    assert "--checkpoint-budget 26M" in second.skipped
    assert stored_bytes(tmp_path / "trace") < 16 * MIB


COLD_THEN_HOT = (launches("alpha", size=9 * MIB), launches("beta", size=9 * MIB, item_us=100))


def test_cold_kernel_gives_its_room_to_a_hot_one(taken, stated, tmp_path):
    small = launches("alps", size=MIB, item_us=100)
    cold, kept, hot = taken([COLD_THEN_HOT[0], small, COLD_THEN_HOT[1]], "--checkpoint-budget", "20M")
    assert ("--checkpoint-budget" in cold.skipped, kept.skipped, hot.skipped) == (True, None, None)
    assert 15 * MIB < stored_bytes(tmp_path / "trace") < 16 * MIB
    assert pyanalysis.analyse(tmp_path / "trace").processes[0].checkpoints.stored_bytes == 15 * MIB
    replay_plainly(tmp_path / "trace", "--sections", "timing", env=stated)
    assert [one.status().status for one in (cold, kept, hot)] == ["skipped", "identical", "identical"]


def test_checkpoint_that_meets_the_traces_size_limit_leaves_nothing_and_counts_for_nothing(taken, tmp_path):
    (one,) = taken([launches("alpha", size=24 * MIB)], "--max-size", "16M")
    assert "could not be written" in one.skipped
    assert stored_bytes(tmp_path / "trace") < MIB
    assert pyanalysis.analyse(tmp_path / "trace").processes[0].checkpoints.stored_bytes == 0


def test_launches_that_the_user_chose_keep_their_room(taken):
    cold, hot = taken(COLD_THEN_HOT, "--checkpoint-budget", "20M", "--launch-count", "2")
    assert (cold.skipped, "--checkpoint-budget" in hot.skipped) == (None, True)


def test_no_snapshot_is_removed_where_another_process_may_share_it(trace, stated):
    host = compile_c(HOST)
    command = f"{host} {launches('alps')} && {host} {' '.join(COLD_THEN_HOT)}"
    checkpointed(trace, ["sh", "-c", command], "--checkpoint-budget", "20M", env=stated)
    assert [one.kernel.name for one in all_checkpoints(trace) if one.skipped] == ["beta"]


def test_only_memory_that_the_kernel_cannot_write_goes_without_a_second_copy(trace):
    # The large buffer leaves no room on the device for its copies, so the reason gives their size.
    host = script("""
        source = "kernel void k(global int *a, QUALIFIER int *b) { *a = *b; }"
        small, flags = buffer(np.zeros(1, np.int32)), cl.mem_flags
        ballast = [cl.Buffer(context, 0, context.devices[0].global_mem_size // 4) for _ in range(4)]
        for qualifier, flag, is_aliased in [
            ("constant", 0, False),
            ("global const", flags.READ_ONLY, False),
            ("global const", 0, False),
            ("global", flags.READ_ONLY, False),
            ("global const", flags.READ_ONLY, True),
        ]:
            text = source.replace("QUALIFIER", qualifier) + f"// {flag} {is_aliased}"
            data = cl.Buffer(context, flag, (1 << 20) - 64)
            launch(build(text, "-cl-kernel-arg-info"), "k", (1,), None, data if is_aliased else small, data)
    """)
    checkpointed(trace, host, env={"POCL_MEMORY_LIMIT": "1"})
    assert [re.search(r"need (\d+) MiB", one.skipped)[1] for one in all_checkpoints(trace)] == list("11222")


def test_memory_that_is_copied_once_replays_and_a_cast_away_const_does_too(trace):
    host = script("""
        program = build("kernel void k(constant int *a, global const int *b) { *(global int *)b = *a; }",
                        "-cl-kernel-arg-info")
        launch(program, "k", (1,), None, buffer(np.int32([7])), buffer(np.int32([0])))
    """)
    checkpointed(trace, host)
    replay_plainly(trace, "--sections", "timing")
    (one,) = all_checkpoints(trace)
    assert (one.status().status, snapshot(one, "after", 0)[0], snapshot(one, "after", 1)[0]) == (
        "identical",
        7,
        7,
    )


def test_launch_whose_copies_do_not_fit_the_device_is_skipped(tmp_path):
    host = script("""
        program = build("kernel void k(global int *a, global int *b) {}")
        buffers = [cl.Buffer(context, 0, context.devices[0].global_mem_size // 5) for _ in "ab"]
        launch(program, "k", (1,), None, *buffers)
    """)
    checkpointed(tmp_path / "trace", host, env={"POCL_MEMORY_LIMIT": "1"})
    (one,) = all_checkpoints(tmp_path / "trace")
    assert "the device has about" in one.skipped


def test_ten_hottest_builds_of_one_name_are_replayed_and_stay_apart(tmp_path, stated):
    host = script("""
        source = "kernel void k(global uint *a, uint item_us) { *a += STEP; }"
        for step in range(1, 12):
            launch(build(source, f"-DSTEP={step}"), "k", (1,), (1,), buffer(np.uint32([1])), np.uint32(step))
    """)
    checkpointed(tmp_path / "trace", host, env=stated)
    clprof("replay", tmp_path / "trace", "--sections", "timing", env=stated)
    found = all_checkpoints(tmp_path / "trace")
    assert len({one.kernel.id for one in found}) == 11
    assert [one.status().reason or one.status().status for one in found] == ["pending"] + ["identical"] * 10
    replay_plainly(tmp_path / "trace", "-k", "nothing*", status=1)


@pytest.mark.parametrize(("longest_ns", "replayed"), [(140, [0]), (160, [0, 2])])
def test_longest_launch_of_a_shape_is_replayed_only_if_it_is_much_longer(
    taken, tmp_path, longest_ns, replayed
):
    taken([launches("alpha", times=3)], "--launch-count", "3")
    found = selection.candidates(pyanalysis.open(tmp_path / "trace"))
    in_order = sorted(found, key=lambda one: one.checkpoint.launch_index)
    timed = [
        replace(one, application_ns=ns) for one, ns in zip(in_order, (100, 110, longest_ns), strict=True)
    ]
    assert [one.checkpoint.launch_index for one in selection.hottest(timed)] == replayed
