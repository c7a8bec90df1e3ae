"""A pass that went wrong gives no figure and no finding."""

from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

from pyanalysis.trace import results
from tests.instrument.launches import Launch, ints, line
from tests.released.interface import unpack_format_1
from tests.replay.helper import by_name, checkpointed, script
from tests.support import clprof, json_report

# The extra parameters make an instrumented kernel's signature longer. Only an optimiser knows `length`.
HOST = """
    program = build('''
        kernel void notices(global float *a) { a[32 * get_global_id(0)] += sizeof(__PRETTY_FUNCTION__); }
        kernel void waits(global float *a) {
            if (a[1] != 9) barrier(CLK_GLOBAL_MEM_FENCE);
            a[32 * get_global_id(0)] += sizeof(__PRETTY_FUNCTION__);
        }
        kernel void folds(global int *a) {
            int length = sizeof(__PRETTY_FUNCTION__);
            a[0] = __builtin_constant_p(length) && length < 60;
        }
        kernel void sums(global float *out, global const float *a, int n) {
            float sum = 0;
            for (int j = 0; j < n; j++) sum += a[j] * a[j + get_global_id(0)];
            out[get_global_id(0)] = sum;
        }
    ''', "-cl-fast-relaxed-math")
    values = np.random.default_rng(0).normal(size=2048).astype(np.float32)
    launch(program, "notices", (64,), (64,), buffer(values))
    launch(program, "waits", (64,), (64,), buffer(values))
    launch(program, "folds", (1,), (1,), buffer(values))
    launch(program, "sums", (64,), (64,), buffer(values[:64]), buffer(values), np.int32(1024))
"""
COUNTDOWN = "__kernel void k(__global int *a) { int i = get_global_id(0); while (a[i]) a[i]--; }"


@pytest.fixture(scope="module")
def replayed(tmp_path_factory, each_platform):
    trace = tmp_path_factory.mktemp("wrong") / "trace"
    checkpointed(trace, script(HOST))
    clprof("replay", trace, "--all", "--sections", "accesses")
    return trace


def report_on(trace, name):
    report = json_report(trace, arch="sm_90")
    return next(one for one in report["profiles"] if one["kernel"] == name), report["findings"]


def test_a_pass_whose_output_is_wrong_gives_only_its_reason(replayed):
    profile, findings = report_on(replayed, "notices")
    assert (profile["replay"]["status"], profile["replay"]["instrumented_status"]) == ("identical", "failed")
    assert "argument 0 differs" in profile["replay"]["instrumented_reason"]
    assert "argument 0 differs" in profile["failure"]["reason"]
    assert (profile["lines"], profile["totals"], profile["coalescing"]["load_efficiency"]) == ([], None, None)
    assert not [one for one in findings if one["kernel"] == "notices" and one["line"]]


def test_only_with_barriers_on_pocl_may_the_application_be_the_one_that_is_wrong(replayed):
    waits, notices = (report_on(replayed, name)[0] for name in ("waits", "notices"))
    assert (waits["totals"], "PoCL can miscompile" in notices["failure"]["reason"]) == (None, False)
    assert ("PoCL can miscompile" in waits["failure"]["reason"]) == (
        "NVIDIA" not in waits["replay"]["device"]
    )


def test_a_pass_that_only_rounds_otherwise_keeps_its_figures(replayed):
    profile, _ = report_on(replayed, "sums")
    assert profile["totals"]["bytes_read"] == 64 * 1024 * 2 * 4
    if "NVIDIA" not in profile["replay"]["device"]:
        assert profile["replay"]["instrumented_reason"].startswith("only in rounding")


def test_a_kernel_whose_output_the_optimiser_changes_keeps_its_figures_with_a_warning(replayed):
    profile, findings = report_on(replayed, "folds")
    assert profile["totals"]["bytes_written"] == 4
    if "NVIDIA" not in profile["replay"]["device"]:
        assert profile["replay"]["instrumented_reason"].endswith("built with -cl-opt-disable")
        assert "Check its results" in clprof("report", replayed, "-k", "folds").stdout
        errors = [(one["id"], one["kernel"]) for one in findings if one["is_error"]]
        assert errors == [("optimiser-changes-output", "folds")]


@pytest.mark.parametrize(
    ("reason", "has_figures"),
    [("argument 0 differs in 1 byte", False), ("it gives the same output as the plain kernel", True)],
)
def test_a_released_trace_loses_the_figures_of_a_wrong_pass(reason, has_figures, tmp_path):
    trace = unpack_format_1(tmp_path)
    name, checkpoint = next(iter(by_name(trace).items()))
    statuses = results.read_statuses(checkpoint.replay)
    statuses["accesses"] = replace(statuses["accesses"], status="differs", reason=reason)
    results.write(checkpoint.replay.path, statuses, results.read_runs(checkpoint.replay))
    assert bool(report_on(trace, name)[0]["lines"]) == has_figures


class Faulty(Launch):
    """`fault` is given the number of each pass, and the buffer of its totals, once it has run."""

    def __init__(self, fault):
        self.values = ints(64) % 4
        super().__init__(COUNTDOWN, [self.values], 64, 16)
        self._fault = fault

    def run(self, kernel, extra_arguments):
        super().run(kernel, extra_arguments)
        self._fault(self, len(self.outputs), extra_arguments[1])


def test_counts_that_miss_work_items_are_refused():
    def lose_all(launch, _, totals):
        cl.enqueue_copy(launch.queue, totals, np.zeros(totals.size, np.uint8))

    assert "it counted 0 work-items of 64" in Faulty(lose_all).measure().figures().failure.reason


def test_a_sample_that_disagrees_with_its_counts_is_refused():
    def lose_records(launch, number, totals):
        if number > 1:
            cl.enqueue_copy(launch.queue, totals, np.uint32([10]))

    failure = Faulty(lose_records).measure().figures().failure
    assert ("records where its counts call for" in failure.reason, failure.line) == (True, 1)


def test_a_kernel_whose_work_changes_between_passes_keeps_its_counts():
    def add_work(launch, *_):
        launch.values += 1

    assert line(Faulty(add_work).measure().figures(), "a[i]", "store").executions == 16 * 6


def test_a_libclang_that_cannot_be_loaded_costs_only_the_per_line_figures(trace, tmp_path):
    checkpointed(trace, script(HOST), "-k", "sums")
    clprof("replay", trace, env={"LIBCLANG_LIBRARY_FILE": str(tmp_path / "libclang.so")})
    statuses = by_name(trace)["sums"].statuses()
    assert (statuses["timing"].status, statuses["accesses"].status) == ("identical", "failed")
    assert "libclang could not be loaded" in statuses["accesses"].reason
