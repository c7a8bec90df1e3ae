import pytest

from tests.cases.harness import Recorded, timed, unnoticed
from tests.layer.hosts import case
from tests.support import record


@pytest.mark.parametrize("name", ["callbacks_share_a_lock", "chain_of_callbacks"])
def test_polling_never_deadlocks_with_callbacks(trace, name):
    assert len(timed(unnoticed(trace, case(name)).process.launches)) == 5000


def test_waiting_for_a_callback_puts_earlier_times_on_disk(trace):
    record(trace, case("killed_after_a_callback"), status=None)
    process = Recorded(trace).process
    assert (len(timed(process.launches)), process.complete) == (21, False)


def test_kernel_made_in_a_links_callback_knows_its_build(trace):
    process = unnoticed(trace, case("kernel_from_link_callback")).process
    (link,) = [build for build in process.rows("builds") if build["step"] == "link"]
    kernel = [row for row in process.rows("objects") if row["kind"] == "kernel"][-1]
    assert (kernel["build"], kernel["parent"]) == (link["id"], link["program"])
