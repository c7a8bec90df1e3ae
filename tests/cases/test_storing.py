"""The thread that stores checkpoints neither holds the application up nor shows in its answers."""

from tests.cases.harness import Recorded, case, unnoticed
from tests.support import record


def outcomes(process):
    return [end["outcome"] for end in process.rows("checkpoint_ends")]


def test_thread_is_not_cancelled_while_it_waits_for_a_checkpoint(trace):
    recorded = unnoticed(trace, case("storing", "cancelled"), "--checkpoint")
    assert (recorded.stdout, outcomes(recorded.process)) == ("has_waited = 1\n", ["stored"])


def test_checkpoint_of_an_ended_launch_is_released_before_a_reference_count_is_given(trace):
    record(trace, case("storing", "counts_after_polling"), "--checkpoint", status=None)
    assert outcomes(Recorded(trace).process) == ["stored"]
