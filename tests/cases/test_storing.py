"""The thread that stores checkpoints neither holds the application up nor shows in its answers."""

from pathlib import Path

import pytest

from tests.cases.harness import Recorded, case, unnoticed
from tests.support import drivers, record, run


def outcomes(process):
    return [end["outcome"] for end in process.rows("checkpoint_ends")]


def test_thread_is_not_cancelled_while_it_waits_for_a_checkpoint(trace):
    recorded = unnoticed(trace, case("storing", "cancelled"), "--checkpoint")
    assert (recorded.stdout, outcomes(recorded.process)) == ("has_waited = 1\n", ["stored"])


@pytest.mark.parametrize("name", ["counts_after_polling", "event_count_after_polling"])
def test_checkpoint_of_an_ended_launch_is_released_before_a_reference_count_is_given(trace, name):
    record(trace, case("storing", name), "--checkpoint", status=None)
    assert outcomes(Recorded(trace).process) == ["stored"]


def test_two_launches_behind_a_gate_that_fails_end_as_they_do_alone(trace):
    recorded = unnoticed(trace, case("storing", "gate_fails_before_two"), "--checkpoint")
    assert outcomes(recorded.process) == ["skipped", "skipped"]


@pytest.mark.parametrize("driver", ["system", "current"])
def test_launch_on_an_out_of_order_queue_still_overtakes_one_that_waits(trace, driver, request):
    env = request.getfixturevalue("current_pocl") if driver == "current" else None
    recorded = unnoticed(trace, case("storing", "overtakes"), "--checkpoint", env=env)
    assert outcomes(recorded.process) == ["stored", "stored"]


def test_a_driver_without_locks_is_called_only_while_the_application_waits(trace):
    simulator = next(Path("/usr/lib").glob("*/liboclgrind-rt-icd.so"))
    variables = drivers.only("oclgrind", simulator) | drivers.choosing("Oclgrind")
    recorded = record(trace, case("storing", "busy_after_launch"), "--checkpoint", env=variables)
    assert (recorded.stdout, outcomes(Recorded(trace).process)) == (
        "early: 0\nfirst_of(buffer) = 1\n",
        ["stored"],
    )


@pytest.mark.parametrize("limit", ["v", "d"])
def test_copies_that_would_take_the_applications_memory_are_skipped_with_the_limit(trace, limit):
    (end,) = unnoticed(trace, case("storing", "limited", f"{limit}200"), "--checkpoint").process.rows(
        "checkpoint_ends"
    )
    assert f"`ulimit -{limit}` leaves" in end["reason"]


def test_a_limit_with_room_costs_no_checkpoint(trace):
    recorded = unnoticed(trace, case("storing", "limited", "v700"), "--checkpoint")
    assert outcomes(recorded.process) == ["stored"]


@pytest.mark.parametrize(
    ("limits", "key", "allowed_bytes"),
    [
        ([f"--as={4 << 30}"], "VmSize:", 0),
        ([f"--as={15 << 30}", f"--stack={256 << 20}"], "VmSize:", 0),
        ([f"--data={4 << 30}"], "VmData:", 2 << 20),
    ],
)
def test_under_a_limit_a_stored_checkpoint_leaves_the_application_its_memory(
    trace, limits, key, allowed_bytes
):
    command = ["prlimit", *limits, *case("storing", "mapped_after_waiting", key)]
    run(command)  # The driver's cache is then warm for both.
    alone, recorded = run(command), record(trace, command, "--checkpoint")
    process = Recorded(trace).process
    assert outcomes(process) == ["stored"]
    assert int(recorded.stdout) <= int(alone.stdout) + allowed_bytes
    assert ("shared-arena" in [note["code"] for note in process.rows("notes")]) == (key == "VmSize:")


@pytest.mark.parametrize(
    ("limit_bytes", "variables"),
    [
        (64 << 30, []),
        (8 << 30, ["MALLOC_ARENA_MAX=4"]),
        (8 << 30, ["GLIBC_TUNABLES=glibc.malloc.arena_max=4"]),
    ],
)
def test_a_generous_limit_or_the_users_own_choice_leaves_the_threads_their_arenas(
    trace, limit_bytes, variables
):
    limited = ["prlimit", f"--as={limit_bytes}", *case("storing", "mapped_after_waiting", "VmSize:")]
    record(trace, ["env", *variables, *limited], "--checkpoint")
    process = Recorded(trace).process
    assert outcomes(process) == ["stored"]
    assert "shared-arena" not in [note["code"] for note in process.rows("notes")]
