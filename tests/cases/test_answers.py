"""The application gets the answers that it would get without clprof."""

from tests.cases.harness import case, timed, unnoticed


def test_queues_and_events_hide_the_profiling_that_the_layer_added(trace, flags, each_platform):
    recorded = unnoticed(trace, case("answers", "queues"), *flags)
    assert len(timed(recorded.process.launches)) == 7


def test_reference_counts_leave_out_the_layers_own(trace, flags, each_platform):
    # A checkpointed launch hands out a proxy event, to which the driver holds other references meanwhile.
    recorded = unnoticed(trace, case("answers", "references", *flags), *flags)
    assert len(timed(recorded.process.launches)) == 4


def test_invalid_calls_get_the_same_errors_and_are_logged_with_them(trace, flags):
    recorded = unnoticed(trace, case("answers", "invalid"), *flags)
    printed = [
        (name, int(code)) for name, code in map(str.split, recorded.stdout.splitlines()) if code != "0"
    ]
    logged = [(call["function"], call["result"]) for call in recorded.process.calls if call["result"]]
    assert len(printed) > 25
    assert logged == printed
    assert [launch["outcome"] for launch in recorded.process.launches] == ["rejected"] * 4 + ["completed"]
