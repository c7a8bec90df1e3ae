"""Kinds of argument, memory and ordering: the application notices nothing, and replay gets its output."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

import pyanalysis
from tests.replay.helper import (
    HOSTS,
    all_checkpoints,
    by_name,
    checkpointed,
    passes_of,
    recorded_unnoticed,
    replay_plainly,
    scenarios,
    snapshot,
)
from tests.support import clprof, python, run

IN_PLACE = [
    "declared_read_only",
    "no_access",
    "write_only_host",
    "other_queue",
    "out_of_order",
    "overwritten",
    "gated",
]
ALIASED = ["same_twice", "overlapping_parts", "part_and_parent"]
OTHERS = ["prints", "host_pointer", "null_buffer", "separate_parts", "cloned", "rejected", "values"]
REPLAYABLE = [*IN_PLACE, *ALIASED, *OTHERS, "offset_range", "no_arguments", "svm_middle"]
IMAGES = ["image1d", "image1d_buffer", "image1d_array", "image2d", "image2d_array", "image3d"]
NUMBERS = np.arange(1024, dtype=np.int32) * 7 + 1


@pytest.fixture(scope="module")
def cases(each_platform, tmp_path_factory):
    trace = tmp_path_factory.mktemp("cases") / "trace"
    command = scenarios(*REPLAYABLE, "svm_chain")
    alone, recorded = run(command), checkpointed(trace, command)
    replayed = replay_plainly(trace)
    return SimpleNamespace(trace=trace, alone=alone, recorded=recorded, replayed=replayed, of=by_name(trace))


@pytest.fixture(scope="module")
def images(each_platform, tmp_path_factory):
    trace = tmp_path_factory.mktemp("images") / "trace"
    recorded_unnoticed(trace, python(HOSTS / "images.py"))
    replay_plainly(trace)
    return by_name(trace)


def test_application_sees_what_it_sees_without_clprof(cases):
    assert cases.recorded.stdout.splitlines() == cases.alone.stdout.splitlines()


@pytest.mark.parametrize("name", REPLAYABLE)
def test_launch_replays_identical_on_every_pass(cases, name):
    timing, passes = cases.of[name].status(), passes_of(cases.of[name])
    assert (timing.status, timing.reason) == ("identical", None)
    assert len(passes) > 2
    assert all(one.matches for one in passes)


@pytest.mark.parametrize("name", IN_PLACE)
def test_snapshots_hold_what_the_kernel_saw_and_what_it_left(cases, name):
    assert snapshot(cases.of[name], "before") == NUMBERS.tobytes()
    assert snapshot(cases.of[name], "after") == (NUMBERS * 3 + 1).tobytes()


@pytest.mark.parametrize("name", ALIASED)
def test_arguments_that_overlap_share_one_memory(cases, name):
    assert [argument.memory for argument in cases.of[name].arguments] == [0, 0]


def test_only_the_sub_buffers_of_a_buffer_are_kept(cases):
    memories = cases.of["separate_parts"].memories
    assert [(one.origin, one.size_bytes) for one in memories] == [(512, 1024), (3072, 1024)]


def test_printf_reaches_the_application_once_and_replay_never(cases):
    assert cases.recorded.stdout.count("kernel says 2\n") == 1
    assert "kernel says" not in cases.replayed.stdout + cases.replayed.stderr


def test_application_reads_the_kernels_times_from_its_event(cases):
    trace, command = pyanalysis.open(cases.trace), cases.of["gated"].command
    (row,) = [row for row in trace.completions.to_pylist() if row["command"] == command]
    assert int(re.search(r"gated_ns (\d+)", cases.recorded.stderr)[1]) == row["end_ns"] - row["start_ns"]


def test_rejected_launch_leaves_no_checkpoint_and_is_not_counted(cases):
    (one,) = [one for one in all_checkpoints(cases.trace) if one.kernel.name == "rejected"]
    assert (one.launch_index, one.shape.global_size) == (0, (1024,))


def test_launches_with_illegal_groups_leave_nothing_waiting_in_the_queue(trace):
    recorded = recorded_unnoticed(trace, scenarios("illegal_groups"))
    assert recorded.stdout.count("illegal: -5") == 3
    assert [(one.launch_index, one.skipped) for one in all_checkpoints(trace)] == [(0, None)]


def test_host_memory_of_a_rejected_launch_is_not_read_after_its_release(trace):
    assert recorded_unnoticed(trace, scenarios("rejected_late")).stdout == "rejected_late: -34\n"


def test_later_passes_restore_only_what_a_pass_changed(cases):
    first, *later = (one for one in passes_of(cases.of["host_pointer"]) if one.section == "timing")
    assert first.restored_bytes == 32 << 20
    assert {one.restored_bytes for one in later} == {4 << 20}


def test_kernel_that_follows_stored_pointers_is_skipped(cases):
    timing = cases.of["svm_chain"].status()
    assert timing.status == "skipped"
    assert "argument 0 holds pointers" in timing.reason
    assert cases.of["svm_chain"].timing_passes_ns() == []


def test_local_size_left_to_the_driver_is_pinned_at_the_drivers_choice(cases):
    checkpoint = cases.of["offset_range"]
    added = np.frombuffer(snapshot(checkpoint, "after"), np.int32) - NUMBERS
    timing = checkpoint.status()
    assert timing.local_size == divmod(added[4 * 32 + 8], 100)
    assert timing.local_size_source == "probed"


@pytest.mark.parametrize("name", ["prints", "svm_middle"])
def test_instrumented_passes_start_from_the_checkpoint_too(cases, name):
    replayed = clprof("replay", cases.trace, "-k", name)
    assert cases.of[name].status("accesses").status == "identical"
    assert [one.matches for one in passes_of(cases.of[name]) if one.section == "accesses"] == [True, True]
    assert "kernel says" not in replayed.stdout + replayed.stderr


def test_indexing_backwards_from_an_svm_pointer_is_not_out_of_bounds(cases):
    clprof("replay", cases.trace, "-k", "svm_middle")
    (profile,) = (one for one in pyanalysis.analyse(cases.trace).profiles if one.kernel == "svm_middle")
    assert profile.totals.outside_accesses == 2 * 5
    assert [line.is_out_of_bounds for line in profile.lines] == [None, None]


def test_write_to_a_read_only_buffer_is_restored_and_a_finding_names_the_line(cases):
    clprof("replay", cases.trace, "-k", "declared_read_only")
    findings = json.loads(clprof("report", cases.trace, "--format", "json").stdout)["findings"]
    (finding,) = [one for one in findings if "CL_MEM_READ_ONLY" in one["message"]]
    lines = (HOSTS / "cases.cl").read_text().splitlines()
    assert lines[finding["line"] - 1] == "IN_PLACE(declared_read_only)"
    assert all(one.restored_bytes == NUMBERS.nbytes for one in passes_of(cases.of["declared_read_only"]))


@pytest.mark.parametrize("name", IMAGES)
def test_image_and_sampler_replay_identical(images, name):
    assert (images[name].status().status, images[name].status().reason) == ("identical", None)
    assert snapshot(images[name], "before", 1) != snapshot(images[name], "after", 1)


def test_application_that_exits_with_a_gated_launch_ends_promptly(tmp_path):
    checkpointed(tmp_path / "trace", scenarios("declared_read_only", "never_released"))
    found = by_name(tmp_path / "trace")
    assert found["declared_read_only"].skipped is None
    assert found["gated"].skipped == "the application ended before the launch did"


@pytest.mark.usefixtures("each_platform")
def test_launch_whose_gate_fails_is_skipped_and_the_application_sees_the_failure(tmp_path):
    recorded = recorded_unnoticed(tmp_path / "trace", scenarios("gate_fails", "no_access"))
    found = by_name(tmp_path / "trace")
    assert "failed: 1" in recorded.stdout
    assert "the launch failed in the application" in found["gated"].skipped
    assert found["no_access"].skipped is None


def test_checkpoint_that_was_waited_for_outlives_an_abrupt_exit(tmp_path):
    checkpointed(tmp_path / "trace", scenarios("host_pointer", "exits_at_once"))
    assert by_name(tmp_path / "trace")["host_pointer"].skipped is None
