"""Kernels that misbehave in replay get a true status, and the others go on."""

import json
import shutil
from collections import Counter

import pyarrow as pa
import pytest

import pyanalysis
from pyanalysis.trace.schema.checkpoint import SNAPSHOTS
from pyanalysis.trace.storage.writer import write_table
from tests.replay.helper import by_name, checkpointed, passes_of, replay_plainly, script
from tests.support import clprof, drivers

# A buffer's address is the one thing that these kernels can tell a replay by.
HOST = """
    program = build('''
        kernel void note(global ulong *a) { a[0] = (ulong)a; }
        kernel void hangs(volatile global ulong *a) { while (a[0] != (ulong)a) a[1]++; }
        kernel void crashes(global ulong *a) { if (a[0] != (ulong)a) *(volatile global int *)a[2] = 1; }
        kernel void differs(global ulong *a) { a[3] = a[0] == (ulong)a; }
        kernel void fine(global ulong *a) { a[4] += 1; }
        // Counts how long the first work-item waits for the last, which varies even on a busy CPU.
        kernel void races(global int *done, global int *polls) {
            if (get_global_id(0) == get_global_size(0) - 1) atomic_inc(done);
            if (get_global_id(0) == 0) while (!atomic_or(done, 0) && ++*polls < 1 << 26);
        }
    ''')
    words = buffer(np.zeros(8, np.uint64))
    for name in ["note", "hangs", "crashes", "differs", "fine"]:
        launch(program, name, (1,), (1,), words)
    launch(program, "races", (4096,), (1,), buffer(np.zeros(1, np.int32)), buffer(np.zeros(1, np.int32)))
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    trace = tmp_path_factory.mktemp("statuses") / "trace"
    checkpointed(trace, script(HOST))
    return trace


@pytest.fixture(scope="module")
def replayed(recorded, tmp_path_factory):
    trace = shutil.copytree(recorded, tmp_path_factory.mktemp("moved") / "trace")
    replay_plainly(trace, "--all", "--time-limit", "4", env={"POCL_MAX_PTHREAD_COUNT": "4"})
    return trace


@pytest.fixture
def trace(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "trace")


def status_of(trace, name):
    found = by_name(trace)[name].status()
    return found.status, found.reason


def test_kernel_that_hangs_fails_after_the_time_limit(replayed):
    assert status_of(replayed, "hangs") == ("failed", "the kernel did not end within 4 s (see --time-limit)")


def test_kernel_that_crashes_fails_with_the_signal(replayed):
    status, reason = status_of(replayed, "crashes")
    assert status == "failed"
    assert "SIGSEGV" in reason


def test_other_kernels_go_on_after_a_hang_and_a_crash(replayed):
    assert status_of(replayed, "fine") == ("identical", None)


def test_steady_but_other_output_differs_and_says_where(replayed):
    assert status_of(replayed, "differs") == (
        "differs",
        "argument 0 differs from the application's output in 1 byte of 64, the first at byte 24",
    )


def test_race_is_not_repeatable_and_names_the_argument(replayed):
    status, reason = status_of(replayed, "races")
    assert status == "not-repeatable"
    assert "outputs in argument 1 (`polls`), as" in reason
    assert "`clprof check`" in reason


def test_failed_kernel_has_no_time_in_the_report(replayed):
    profiles = json.loads(clprof("report", replayed, "--format", "json").stdout)["profiles"]
    times = {one["kernel"]: one["device_ns"] for one in profiles}
    assert (times["hangs"], times["crashes"]) == (None, None)
    assert times["fine"] > 0


def test_time_is_the_median_of_the_passes_after_the_first(replayed):
    checkpoint = by_name(replayed)["fine"]
    first, *later = passes_of(checkpoint)
    times = sorted(one.device_ns for one in later)
    assert first.kind == "warm-up"
    assert times[(len(times) - 1) // 2] <= profile_of(replayed, "fine").device_ns <= times[len(times) // 2]


def profile_of(trace, name):
    return next(one for one in pyanalysis.analyse(trace).profiles if one.kernel == name)


def test_runs_that_look_for_a_race_are_no_timing_passes(replayed):
    kinds = Counter(one.kind for one in passes_of(by_name(replayed)["differs"]))
    assert kinds["race-check"] > 0
    assert profile_of(replayed, "differs").replay.passes == kinds["plain"] <= 25


def test_replay_exits_with_1_only_if_every_launch_that_it_tried_failed(trace):
    result = clprof("replay", trace, "-k", "crashes", status=1)
    assert "SIGSEGV" in result.stdout
    assert result.stderr == "clprof: every launch that was tried failed, for the reasons above.\n"
    replay_plainly(trace, "-k", "[cf]*")


def test_launch_that_hangs_keeps_its_occupancy(replayed):
    assert profile_of(replayed, "hangs").occupancy.work_group_size == 1


def test_no_draft_is_left_in_the_trace(replayed):
    assert list(replayed.rglob(".*")) == []


def refusal(trace, verb="replay"):
    result = clprof(verb, trace, "-k", "fine", status=1)
    assert result.stderr.count("\n") == 1
    assert status_of(trace, "fine")[0] == "pending"
    return result.stderr


@pytest.mark.parametrize(
    ("verb", "moment", "content", "word"),
    [
        ("replay", "before", b"x" * 10, "truncated"),
        ("replay", "after", b"x" * 64, "altered"),
        ("try", "before", b"x" * 64, "altered"),
    ],
)
def test_damaged_snapshot_is_refused_by_name(trace, verb, moment, content, word):
    name = getattr(by_name(trace)["fine"].memories[0].pieces[0], moment)
    (trace / "blobs" / name).write_bytes(content)
    assert f"{name} was {word}" in refusal(trace, verb)


def test_snapshot_that_is_a_link_is_refused(trace, tmp_path):
    blob = trace / "blobs" / by_name(trace)["fine"].memories[0].pieces[0].before
    blob.rename(tmp_path / "outside")
    blob.symlink_to(tmp_path / "outside")
    assert "may lead outside the trace" in refusal(trace)


def rewrite_snapshots(trace, column, value):
    process = by_name(trace)["fine"].process
    table = process.table(SNAPSHOTS)
    index = table.schema.get_field_index(column)
    table = table.set_column(index, table.field(index), pa.array([value] * table.num_rows))
    for path in process.files(SNAPSHOTS):
        path.unlink()
    write_table(process.path, SNAPSHOTS, table)


def test_snapshot_whose_name_leads_outside_the_trace_is_refused(trace):
    rewrite_snapshots(trace, "before", "../../outside")
    assert "may lie outside it" in refusal(trace)


def test_snapshot_that_would_be_restored_outside_its_memory_is_refused(trace):
    rewrite_snapshots(trace, "offset", 4096)
    assert "`snapshots` table is damaged" in refusal(trace)


def test_results_folder_that_is_a_link_is_not_written_through(trace, tmp_path):
    (tmp_path / "outside").mkdir()
    (by_name(trace)["fine"].process.path / "replays").symlink_to(tmp_path / "outside")
    assert "may lead outside the trace" in clprof("replay", trace, status=1).stderr
    assert list((tmp_path / "outside").iterdir()) == []


def test_machine_without_a_device_keeps_the_earlier_results(replayed):
    assert "there is none" in clprof("replay", replayed, env=drivers.only("none"), status=1).stderr
    assert status_of(replayed, "fine") == ("identical", None)


def test_unknown_device_gets_the_choices(trace):
    assert "Choose from 0:0 (" in clprof("replay", trace, "--device", "abacus", status=2).stderr


def test_pattern_that_matches_nothing_gets_the_names(trace):
    assert "hangs" in clprof("replay", trace, "-k", "absent", status=1).stderr
