"""`clprof check` on kernels with one planted error each, and on their fixed twins."""

import json
from pathlib import Path

import pytest

from pyanalysis.check import launch
from pyanalysis.cli._main import main
from tests.replay.helper import checkpointed, script
from tests.support import clprof

KERNELS = Path(__file__).parent / "kernels.cl"
AMPLE = ("--time", "150")
"""A time that no load on the machine uses up."""
HOST = """
    fixed = int(sys.argv[2])
    program = build(open(sys.argv[1]).read(), f"-DFIXED={fixed} -cl-opt-disable")
    values = buffer(np.arange(64, dtype="i"))
    for name in sys.argv[3:]:
        # The slack of a larger parent keeps an overrun harmless.
        out = buffer(np.full(128, -1, "i"))[:256]
        if name in ("accumulate", "writes_then_reads"):
            out = cl.Buffer(context, 0, 256)
        if name == "accumulate" and fixed:
            cl.enqueue_fill_buffer(queue, out, np.int32(0), 0, 256)
        launch(program, name, (64,), (16,), values, out)
"""
FAULTY = ("lock_step_sum", "shared_total", "shift", "local_overrun", "guarded_barrier", "accumulate")
FAULTY += ("same_component",)
RIGHT = ("writes_then_reads", "meets_in_global_memory", "fixed_size", "compare_and_swap")
RIGHT += ("other_components", "forced_inline")


def line_of(mark):
    return next(n for n, line in enumerate(KERNELS.read_text().split("\n"), 1) if line.endswith(f"// {mark}"))


def checked(trace, *flags, status):
    return json.loads(clprof("check", trace, *(flags or AMPLE), "--format", "json", status=status).stdout)


def of_kernel(rows, name):
    [only] = (one for one in rows if one["kernel"] == name)
    return only


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    trace = tmp_path_factory.mktemp("faulty") / "trace"
    checkpointed(trace, [*script(HOST), KERNELS, 0, *FAULTY])
    return trace


@pytest.fixture(scope="module")
def findings(faulty):
    return checked(faulty, status=1)["findings"]


@pytest.mark.parametrize(
    ("kernel", "kind", "mark", "words"),
    [
        ("lock_step_sum", "data-race", "lock-step write", f":{line_of('lock-step read')}, in no fixed order"),
        ("shared_total", "data-race", "shared total", "of another work-group"),
        ("same_component", "data-race", "same component", "without that flag does not order global memory"),
        ("shift", "out-of-bounds", "overrun", "Work-item 63 writes `out` at byte 256, outside its 256 bytes"),
        ("local_overrun", "out-of-bounds", "local overrun", "Work-item 15 reads a local array at byte 64"),
        ("guarded_barrier", "barrier-divergence", "guarded barrier", "5 of a work-group's 16 work-items"),
        ("accumulate", "uninitialised-read", "accumulate", "reads `sums` at byte 0"),
    ],
)
def test_each_planted_error_is_one_finding_at_its_line(findings, kernel, kind, mark, words):
    found = of_kernel(findings, kernel)
    assert (found["id"], found["line"], found["is_error"]) == (kind, line_of(mark), True)
    assert words in found["message"]


def test_the_report_has_the_errors_that_check_found(faulty, findings):
    reported = json.loads(clprof("report", faulty, "--format", "json").stdout)["findings"]
    assert all(one in reported for one in findings)


def test_text_gives_the_coverage_and_the_errors_of_only_the_kernel_asked_for(faulty, findings):
    result = clprof("check", faulty, "-k", "shift", *AMPLE, status=1)
    text = " ".join(result.stdout.split())
    assert text.startswith("shift, launch 0 (64) all 64 work-items, in all 4 work-groups 1 out-of-bounds")
    assert "out[i + 1] = in[i];" in text
    assert result.stderr == "clprof: found 1 error, in shift.\n"


def test_fixed_twins_and_right_kernels_pass_with_every_work_item_checked(trace):
    checkpointed(trace, [*script(HOST), KERNELS, 1, *FAULTY, *RIGHT])
    document = checked(trace, status=0)
    assert document["findings"] == []
    assert {one["kernel"]: (one["race_checked_items"], one["reason"]) for one in document["launches"]} == (
        dict.fromkeys((*FAULTY, *RIGHT), (64, None))
    )


def test_a_sample_of_a_large_launch_sees_its_true_ids_and_its_far_corner(trace):
    host = """
        program = build('''kernel void k(global char *a, global char *flag) {
            size_t x = get_global_id(0), y = get_global_id(1);
            if (x != 7 + get_group_id(0) * get_local_size(0) + get_local_id(0) || get_num_groups(1) != 256)
                flag[9] = 1;
            a[y * get_global_size(0) + x - 6] = 1;
        }''')
        kernel = cl.Kernel(program, "k")
        a, flag = buffer(np.zeros(1 << 19, "b"))[: 1 << 18], buffer(np.zeros(1, "b"))
        kernel.set_arg(0, a), kernel.set_arg(1, flag)
        cl.enqueue_nd_range_kernel(queue, kernel, (512, 512), (4, 2), (7, 0)).wait()
    """
    checkpointed(trace, script(host))
    document = checked(trace, status=1)
    [found], [covered] = document["findings"], document["launches"]
    assert "Work-item (518, 511) writes `a` at byte 262,144" in found["message"]
    assert 0 < covered["checked_groups"] < covered["work_groups"] == 128 * 256


def test_a_range_larger_than_its_image_is_one_error_about_coordinates(trace):
    host = """
        program = build('''kernel void k(write_only image2d_t out) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(out, at, (float4)(at.x));
        }''')
        form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
        launch(program, "k", (8, 8), (4, 4), cl.create_image(context, cl.mem_flags.WRITE_ONLY, form, (6, 6)))
    """
    checkpointed(trace, script(host))
    [found] = checked(trace, status=1)["findings"]
    assert (found["id"], "a pixel outside the image `out`" in found["message"]) == ("out-of-bounds", True)


def test_a_race_is_found_in_the_start_of_a_buffer_too_large_to_watch_whole(trace, monkeypatch, capsys):
    host = """
        program = build("kernel void k(global int *a) { a[get_global_id(0)] += a[get_global_id(0) + 1]; }")
        launch(program, "k", (4 << 20,), (4,), buffer(np.ones((4 << 20) + 1, "i")))
    """
    checkpointed(trace, script(host))
    monkeypatch.setattr(launch, "MAX_WATCHED_BYTES", 4 << 20)
    # The race detector would need 768 MiB for the whole buffer.
    monkeypatch.setattr(launch, "MAX_BYTES", 640 << 20)
    assert main(["check", str(trace), *AMPLE, "--format", "json"]) == 1
    document = json.loads(capsys.readouterr().out)
    assert [one["id"] for one in document["findings"]] == ["data-race"]
    assert document["launches"][0]["reason"] is None


def test_a_race_is_found_where_not_even_one_piece_of_each_buffer_can_be_watched(trace, monkeypatch, capsys):
    host = """
        program = build('''kernel void k(global const int *a, global const int *b, global int *out) {
            size_t i = get_global_id(0);
            if (a[i] == 1 && b[i] == 2) out[i] += out[i + 1];
        }''')
        launch(program, "k", (1 << 20,), (4,), *(buffer(np.full((1 << 20) + 1, n, "i")) for n in (1, 2, 3)))
    """
    checkpointed(trace, script(host))
    monkeypatch.setattr(launch, "MAX_WATCHED_BYTES", 1 << 20)
    assert main(["check", str(trace), *AMPLE, "--format", "json"]) == 1
    document = json.loads(capsys.readouterr().out)
    assert [one["id"] for one in document["findings"]] == ["data-race"]
    assert document["launches"][0]["reason"] is None


def test_oclgrind_is_refused_more_memory_than_its_limit(trace, monkeypatch, capsys):
    # The race detector keeps some 70 bytes for each byte that each work-item reads: here, over 1 GiB.
    host = """
        program = build('''kernel void k(global const ulong16 *in, global ulong16 *out) {
            for (int i = 0; i < 65536; i++)
                out[get_global_id(0)] += in[i];
        }''')
        launch(program, "k", (2,), (2,), buffer(np.zeros(1 << 20, "L")), buffer(np.zeros(32, "L")))
    """
    checkpointed(trace, script(host))
    monkeypatch.setattr(launch, "MAX_BYTES", 768 << 20)
    assert main(["check", str(trace), *AMPLE]) == 1
    assert "Oclgrind needs more than the 768 MiB" in capsys.readouterr().out


def test_what_could_not_be_checked_says_why_and_does_not_pass(trace):
    host = """
        program = build('''
            kernel void slow(global uint *a) { for (int i = 0; i < 100000000; i++) a[0] = a[0] * 3 + 1; }''')
        launch(program, "slow", (1,), (1,), buffer(np.ones(1, "I")))
        program = build("#ifndef POCL_DEVICE_ADDRESS_BITS\\n#error\\n#endif\\nkernel void foreign() {}")
        launch(program, "foreign", (1,), (1,))
    """
    checkpointed(trace, script(host))
    launches = checked(trace, "--time", "0.1", status=1)["launches"]
    assert [one["checked_items"] for one in launches] == [0, 0]
    assert "raise --time" in of_kernel(launches, "slow")["reason"]
    assert "Oclgrind cannot build it" in of_kernel(launches, "foreign")["reason"]


def test_without_oclgrind_it_says_what_to_install(faulty, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["check", str(faulty)]) == 1
    assert "Install the package oclgrind" in capsys.readouterr().err


def test_an_overrun_that_the_application_survived_is_a_finding_of_ordinary_replay(trace):
    host = """
        program = build('''kernel void k(global int *out) {
            out[get_global_id(0) + 4096] = -1;
        }''')
        launch(program, "k", (8192,), (64,), buffer(np.zeros(3 * 4096, "i"))[: 4 * 8192])
    """
    checkpointed(trace, script(host))
    clprof("replay", trace, "--sections", "timing,accesses")
    report = json.loads(clprof("report", trace, "--format", "json").stdout)
    assert report["profiles"][0]["replay"]["status"] == "identical"
    assert "out[get_global_id(0) + 4096]" in next(
        one["source"] for one in report["findings"] if one["id"] == "out-of-bounds"
    )
