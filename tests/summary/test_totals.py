import random
import statistics

import numpy as np
import pyarrow as pa
import pytest

import pyanalysis
from pyanalysis.report import model
from pyanalysis.summary.kernel_times import kernel_times
from pyanalysis.summary.launch_scan import scan_launches
from pyanalysis.summary.statistics.histogram import Distribution
from pyanalysis.summary.statistics.interval_union import IntervalUnion
from pyanalysis.trace.commands import State, read_commands
from pyanalysis.trace.schema.log import COMMANDS, COMPLETIONS
from pyanalysis.trace.storage.writer import table_of
from tests.report.made_up import DEVICE_START_NS, START_NS, MadeUpProcess
from tests.support import clprof

LATE = DEVICE_START_NS * 2


@pytest.fixture
def process(tmp_path):
    return MadeUpProcess(tmp_path / "trace")


def report_of(process, **options):
    return model.build(pyanalysis.open(process.finish(**options)))


def test_rejected_enqueues_are_failed_calls_and_no_launches(process):
    shape = process.shape(process.kernel("k"))
    for outcome in ("completed", "rejected", "completed", "failed", "rejected"):
        process.launch(shape, 500, outcome=outcome)
    report = report_of(process)
    (kernel,), (call,) = report.kernels, report.calls
    assert (kernel.launches, kernel.timed_launches, kernel.device_ns) == (3, 2, 1000)
    assert kernel.untimed == {"failed": 1}
    assert (call.count, call.errors, call.error_codes) == (5, 2, {"CL_INVALID_KERNEL_ARGS": 2})


@pytest.mark.parametrize(
    ("times", "flaw"),
    [
        ([(0, 0)], "zero"),
        ([(0, LATE)], "zero"),
        ([(LATE, LATE)], "zero"),
        ([(LATE, LATE - 5)], "reversed"),
        ([(2, 3)], "constant"),
        ([(LATE, LATE + 900)] * 4, "constant"),
        ([(LATE, LATE + 10**13)], "impossible"),
    ],
)
def test_invalid_times_are_flagged_counted_and_left_out(process, times, flaw):
    shape = process.shape(process.kernel("k"))
    process.launch(shape, 700)
    for pair in times:
        process.launch(shape, times=pair)
    report = report_of(process)
    (kernel,) = report.kernels
    assert (kernel.launches, kernel.timed_launches, kernel.device_ns) == (1 + len(times), 1, 700)
    assert report.invalid_times == kernel.untimed == {flaw: len(times)}
    assert any(flaw in note.message for note in report.notes)


def test_a_kernel_with_no_valid_time_has_none_and_not_zero(process):
    process.launch(process.shape(process.kernel("k")), times=(2, 3))
    (kernel,) = report_of(process).kernels
    assert (kernel.launches, kernel.device_ns, kernel.percentiles) == (1, None, None)


def test_maps_that_take_no_time_are_not_called_invalid(process):
    for moment in (LATE, LATE, LATE + 1000):
        process.command("clEnqueueMapBuffer", "map", 0, times=(moment, moment), bytes=64)
    report = report_of(process)
    assert not report.invalid_times
    assert [(one.kind, one.count, one.bytes, one.device_ns) for one in report.transfers] == [
        ("map", 3, 192, 0)
    ]


@pytest.mark.parametrize(
    ("builds", "variants"),
    [
        ([(b"s", b'-DT="long int"'), (b"s", b'-D T="short int"')], ['T="long int"', 'T="short int"']),
        ([(b"s", b"-DN=1 -w"), (b"s", b"-D N=2 -w")], ["N=1", "N=2"]),
        ([(b"#define A 1\n#define B 4\ns", b""), (b"#define A 1\n#define B 8\ns", b"")], ["B=4", "B=8"]),
        ([(b"s", b""), (b"s", b"-cl-opt-disable")], ["-cl-opt-disable", "default"]),
    ],
)
def test_kernels_of_one_name_stay_apart_and_are_told_by_what_differs(process, builds, variants):
    for source, options in builds:
        process.launch(process.shape(process.kernel("k", source, options)))
    assert sorted(kernel.variant for kernel in report_of(process).kernels) == variants


def test_kernels_that_differ_only_in_their_code_get_different_labels(process):
    for source in (b"one", b"two", b"three"):
        process.launch(process.shape(process.kernel("k", source)))
    assert len({kernel.label for kernel in report_of(process).kernels}) == 3


def test_equal_builds_kernel_objects_and_offsets_make_one_kernel_and_shape(process):
    for offset in range(5):
        process.launch(process.shape(process.kernel("k"), offset=offset))
    (kernel,) = report_of(process).kernels
    assert (kernel.variant, [shape.launches for shape in kernel.shapes]) == (None, [5])


def test_a_slow_first_launch_leaves_the_median_of_its_shape_alone(process):
    kernel = process.kernel("k")
    small, large = process.shape(kernel, 64), process.shape(kernel, 4096, local=64)
    for shape, duration_ns in [(small, 40_000), (small, 1000), (large, 90_000), (small, 1010)]:
        process.launch(shape, duration_ns)
    shapes = report_of(process).kernels[0].shapes
    assert [
        (one.global_size, one.local_size, one.percentiles.median_ns, one.first_launch_index) for one in shapes
    ] == [
        ((4096,), (64,), 90_000, 2),
        ((64,), None, 1010, 0),
    ]


def totals_for_replay(trace):
    times = kernel_times([scan_launches(process) for process in trace.processes])
    return {kernel.id: time.total_ns for kernel, time in times.items()}


def test_processes_merge_into_one_kernel_with_joint_percentiles(tmp_path):
    for pid, durations in ((1, [100, 200]), (2, [300, 400, 500])):
        process = MadeUpProcess(tmp_path, pid)
        shape = process.shape(process.kernel("k"))
        for duration_ns in durations:
            process.launch(shape, duration_ns)
        process.finish()
    trace = pyanalysis.open(tmp_path)
    (kernel,) = model.build(trace).kernels
    assert (kernel.launches, kernel.device_ns, kernel.percentiles.median_ns) == (5, 1500, 300)
    assert totals_for_replay(trace) == {kernel.id: 1500}


def test_kernel_that_grew_hot_past_the_size_limit_is_ranked_first_for_replay(process):
    early, late = process.kernel("early"), process.kernel("late")
    process.launch(process.shape(early), 900)
    process.launch(process.shape(late), 100)
    totals = {"count": 10, "bytes": 0, "timed": 5, "device_ns": 500}
    process.add("dropped_commands", kind="launch", device=process.device, kernel=late, **totals)
    assert list(totals_for_replay(pyanalysis.open(process.finish())).values()) == [1100, 900]


def varying_shape(process):
    """Of a kernel whose argument changes."""
    kernel = process.kernel("k")
    for value in (1, 2):
        process.call("clSetKernelArg", arguments=bytes([0xD4, 1, kernel, 0, 1, 0xC4, 1, value]))
    return process.shape(kernel)


def test_times_in_two_modes_name_a_typical_slow_launch(process):
    shape = varying_shape(process)
    slow = [index for index in range(1, 60) if index % 5 == 3]
    for index in range(60):
        process.launch(shape, (200_000 if index in (0, *slow) else 20_000) + index)
    report = report_of(process)
    assert report.kernels[0].shapes[0].two_groups.slow_launch_index in slow
    assert any(f"-k k --launch-skip {index} " in report.suggestions[0].command for index in slow)


@pytest.mark.parametrize(("other_ns", "is_shown"), [(10**6, True), (10**9, False)])
def test_two_modes_of_a_cold_kernel_stay_off_the_first_screen(process, other_ns, is_shown):
    shape = varying_shape(process)
    for index in range(60):
        process.launch(shape, (200_000 if index % 5 == 3 else 20_000) + index)
    process.launch(process.shape(process.kernel("other")), other_ns)
    report = report_of(process)
    assert ("bimodal" in pyanalysis.to_text(report)) == is_shown
    assert "bimodal" in pyanalysis.to_text(report, everything=True)


@pytest.mark.parametrize(
    ("varies", "durations"),
    [(False, [20_000, 200_000] * 30), (True, [4000, 15_000] * 30), (True, [100_000, 500_000] * 4)],
)
def test_equal_arguments_tiny_times_and_a_few_launches_are_not_bimodal(process, varies, durations):
    shape = varying_shape(process) if varies else process.shape(process.kernel("k"))
    for duration_ns in durations:
        process.launch(shape, duration_ns)
    assert report_of(process).kernels[0].shapes[0].two_groups is None


@pytest.mark.parametrize("power", [1, 1.25, 1.5, 2])
def test_times_that_fall_steadily_are_one_group(process, power):
    shape = varying_shape(process)
    for left in range(500, 0, -1):
        process.launch(shape, round(4000 + 1_000_000 * (left / 500) ** power))
    assert report_of(process).kernels[0].shapes[0].two_groups is None


def test_a_steady_rise_with_one_step_in_it_is_one_group(process):
    shape = varying_shape(process)
    for duration_ns in (*(4000 + 6 * step**2 for step in range(160)), *range(300_000, 650_000, 1000)):
        process.launch(shape, duration_ns)
    assert report_of(process).kernels[0].shapes[0].two_groups is None


@pytest.mark.parametrize("spread", [0.05, 0.5, 1.2])
def test_noisy_times_with_a_slow_first_launch_are_one_group(process, spread):
    shape, noise = varying_shape(process), random.Random(1)
    process.launch(shape, 4_000_000)
    for _ in range(300):
        process.launch(shape, round(100_000 * noise.lognormvariate(0, spread)))
    assert report_of(process).kernels[0].shapes[0].two_groups is None


def test_sampled_launches_give_an_estimate_whose_bound_holds_the_truth(process):
    shape, noise = process.shape(process.kernel("k")), random.Random(2)
    durations = [noise.randrange(1000, 3000) for _ in range(2000)]
    durations[0] = 1_000_000
    for index, duration_ns in enumerate(durations):
        process.launch(shape, duration_ns, timed=index == 0 or noise.random() < 0.1)
    (kernel,) = report_of(process).kernels
    assert (kernel.launches, kernel.is_estimate) == (2000, True)
    assert abs(kernel.device_ns - sum(durations)) <= kernel.device_error_ns < 0.1 * sum(durations)


def test_what_untimed_launches_would_falsify_is_unknown_and_every_format_says_why(process):
    kernel = process.kernel("k")
    usual, odd = process.shape(kernel), process.shape(kernel, 64)
    process.launch(process.shape(process.kernel("hottest")), 10**7)
    process.add("ranges", id=1, thread=1, depth=0, start_ns=process.now_ns, name=b"all")
    for index in range(100):
        process.launch(usual, timed=index % 10 == 0)
    process.launch(odd, timed=False)
    report = report_of(process)
    (time,), (whole,) = report.processes[0].device_times, report.ranges
    assert (time.busy_ns, time.idle_ns, time.longest_gaps) == (None, None, ())
    assert (whole.launches, whole.device_ns) == (101, None)
    assert [shape.device_ns for shape in report.kernels[1].shapes] == [100_000, None]
    assert "idle" not in pyanalysis.to_text(report)
    for form in ("text", "html"):
        printed = clprof("report", process.trace, "--format", form, "-o", "/dev/stdout").stdout
        assert "that of k comes from 10 of 101 launches" in " ".join(printed.split())


@pytest.mark.parametrize(("launches_before", "idle_ns"), [(0, 10), (1, None), (2, 10)])
def test_idle_time_is_unknown_across_a_pause(process, launches_before, idle_ns):
    shape = process.shape(process.kernel("k"))
    for index in range(3):
        if index == launches_before:
            process.add("pauses", time_ns=process.now_ns, paused=True)
            process.now_ns += 500
            process.add("pauses", time_ns=process.now_ns, paused=False)
        if index < 2:
            process.launch(shape)
    assert report_of(process).processes[0].device_times[0].idle_ns == idle_ns


def test_wall_time_is_split_with_overlapping_and_nested_calls_counted_once(process):
    for function, thread, start, duration in [
        ("clBuildProgram", 1, 0, 300),
        ("clBuildProgram", 2, 100, 300),
        ("clGetEventInfo", 1, 600, 50),
        ("clFinish", 1, 500, 400),
        ("clSetKernelArg", 2, 850, 100),
    ]:
        process.call(function, duration, thread=thread, start_ns=START_NS + start)
    process.now_ns = START_NS + 2000
    time = report_of(process).processes[0].host_time
    parts = (time.building_ns, time.waiting_ns, time.other_calls_ns, time.application_ns, time.checkpoint_ns)
    assert (time.wall_ns, parts) == (2000, (400, 400, 50, 1150, 0))


def test_device_idle_time_is_the_gaps_between_commands_on_any_queue(process):
    shape, other = process.shape(process.kernel("k")), process.object("queue", device=process.device)
    process.launch(shape, times=(LATE, LATE + 100))
    process.launch(shape, times=(LATE + 50, LATE + 200), queue=other)
    process.launch(shape, times=(LATE + 900, LATE + 1000))
    (time,) = report_of(process).processes[0].device_times
    assert (time.busy_ns, time.idle_ns, [gap.duration_ns for gap in time.longest_gaps]) == (300, 700, [700])


@pytest.mark.parametrize("rows", [7, 64, 10_000])
def test_commands_meet_their_completions_in_any_order_and_window(process, rows):
    shape, noise = process.shape(process.kernel("k")), random.Random(rows)
    expected = {}
    for _ in range(300):
        duration_ns, finished = noise.randrange(1, 10**6), noise.random() < 0.9
        process.launch(shape, duration_ns, outcome="completed" if finished else None)
        number = process.rows["commands"][-1]["id"] = noise.randrange(1 << 62)
        if finished:
            process.rows["completions"][-1]["command"] = number
        expected[number] = duration_ns if finished else None
    for spec in (COMMANDS, COMPLETIONS):
        shuffled = noise.sample(process.rows[spec.name], len(process.rows.pop(spec.name)))
        for part in range(3):
            with pa.ipc.new_stream(process.path / f"{spec.name}-{part}.arrows", spec.schema) as stream:
                stream.write_table(table_of(spec, shuffled[part::3]), max_chunksize=16)
    found = [
        (int(number), int(end - start) if state == State.TIMED else None)
        for window in read_commands(pyanalysis.open(process.finish()).processes[0], rows)
        for number, state, start, end in zip(
            window.id, window.state, window.start_ns, window.end_ns, strict=True
        )
    ]
    assert sorted(found) == sorted(expected.items())


@pytest.mark.parametrize("count", [1, 2, 4096, 50_000])
def test_merged_percentiles_match_numpy_however_the_values_were_split(count):
    values = np.random.default_rng(count).lognormal(8, 3, count).astype(np.int64)
    whole = Distribution.of(values)
    for calls in (2, 40):
        parts = [Distribution.of(part) for part in np.array_split(values, calls)]
        merged = Distribution.merged([Distribution.merged(parts[::2]), *parts[1::2]])
        assert (merged.count, merged.total, merged.maximum) == (count, values.sum(), values.max())
        for percent in (0, 50, 90, 99, 100):
            assert merged.percentile(percent) == whole.percentile(percent)
            exact = np.percentile(values, percent)
            assert merged.percentile(percent) == pytest.approx(exact, rel=0.004 * (count > 4096), abs=0.5)
    if count > 1:
        assert whole.variance == pytest.approx(statistics.variance(values.tolist()), rel=0.02)


def test_coverage_in_bounded_memory_equals_a_count_of_every_moment():
    noise = np.random.default_rng(3)
    starts = np.arange(0, 60_000, 20) + noise.integers(0, 100, 3000)
    ends = starts + noise.integers(0, 30, 3000)
    coverage, moments = IntervalUnion(open_intervals=16), set()
    for rows in np.array_split(np.arange(3000), 50):
        coverage.add(starts[rows], ends[rows])
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        moments.update(range(start, end))
    assert coverage.covered_ns == len(moments)
