import pytest

from tests.cases.harness import Recorded, timed, unnoticed
from tests.layer.hosts import case
from tests.support import record


@pytest.mark.parametrize("name", ["callbacks_share_a_lock", "chain_of_callbacks"])
def test_polling_never_deadlocks_with_callbacks(trace, name):
    assert len(timed(unnoticed(trace, case(name)).process.launches)) == 5000


@pytest.mark.parametrize("flags", [(), ("--launch-skip", 20)], ids=["logging", "checkpointing"])
def test_waiting_for_a_callback_puts_earlier_times_on_disk(trace, flags):
    record(trace, case("killed_after_a_callback"), *flags, status=None)
    process = Recorded(trace).process
    assert (len(timed(process.launches)), process.complete) == (21, False)


def test_kernel_made_in_a_links_callback_knows_its_build(trace):
    process = unnoticed(trace, case("kernel_from_link_callback")).process
    (link,) = [build for build in process.rows("builds") if build["step"] == "link"]
    kernel = [row for row in process.rows("objects") if row["kind"] == "kernel"][-1]
    assert (kernel["build"], kernel["parent"]) == (link["id"], link["program"])


def test_call_from_a_signal_handler_is_logged_or_counted(trace):
    made = int(record(trace, case("signals")).stdout)
    process = Recorded(trace).process
    missing = sum(note["value"] for note in process.rows("notes") if note["code"] == "interrupted")
    assert made > 500000
    assert process.call_counts["clGetMemObjectInfo"] + missing == made
