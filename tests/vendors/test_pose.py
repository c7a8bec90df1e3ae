"""`--pose`: a CPU answers as a GPU, on request only, and every report says so."""

import json
import shlex

import pytest

import pyanalysis
from tests.cases.harness import case
from tests.support import clprof, compile_c, json_report, record, run

GPU = 1 << 2
KIB = 1024


def insisting():
    return case("vendors", "insists_on_a_gpu")


def answers(trace, *flags, **options):
    return json.loads(record(trace, insisting(), *flags, **options).stdout)


def test_without_it_a_program_that_insists_on_a_gpu_fails_and_is_told_of_it(trace):
    assert "--pose ARCH" in record(trace, insisting(), status=99).stderr


def test_program_that_finds_no_device_all_the_same_is_not_told_to_pose(trace):
    host = compile_c("""
        #include "host.h"
        int main(void) {
            cl_uint count;
            CHECK(clGetDeviceIDs(host_platform("Portable"), CL_DEVICE_TYPE_ACCELERATOR, 0, NULL, &count));
        }
    """)
    said = record(trace, [host], "--pose", "H100", status=99).stderr
    assert ("--pose adds no device" in said, "--pose ARCH" in said) == (True, False)


# The limits that ROCm and NVIDIA's driver report for these GPUs.
@pytest.mark.parametrize(
    ("arch", "method", "groups", "axes", "local_bytes", "wave"),
    [
        ("gfx1100", "layer", [256, 256], [1024] * 3, 64 * KIB, 32),
        ("gfx90a", "preload", [256, 256], [1024] * 3, 64 * KIB, 64),
        ("sm_90", "icd", [1024, 256], [1024, 1024, 64], 48 * KIB, 32),
    ],
)
def test_device_and_kernel_answer_with_that_gpus_limits(trace, arch, method, groups, axes, local_bytes, wave):
    assert answers(trace, "--pose", arch, "--inject", method) == {
        "type": GPU,
        "vendor": 0,
        "cpus": 0,
        "groups": groups,
        "axes": axes,
        "local_bytes": local_bytes,
        "multiples": [wave] * 2,
    }


def test_it_never_promises_more_than_the_device_can_do(trace):
    found = answers(trace, "--pose", "gfx90a", env={"POCL_MAX_WORK_GROUP_SIZE": "16"})
    assert {*found["groups"], *found["axes"], *found["multiples"]} == {16}


def test_it_holds_while_the_recording_is_paused(trace):
    assert answers(trace, "--pose", "gfx1100", "--paused")["groups"] == [256] * 2


def test_the_variables_of_env_pose_too(trace):
    printed = clprof("env", "-o", trace, "--pose", "gfx1100", "--format", "plain").stdout
    variables = dict(line.split("=", 1) for line in printed.splitlines())
    assert json.loads(run(insisting(), env=variables).stdout)["groups"] == [256] * 2


@pytest.mark.parametrize("value", ["gfx1100", "gfx1100,0,1,1,1,1,1,1"])
def test_a_malformed_variable_is_ignored_with_a_warning(trace, value):
    assert (
        "CLPROF_POSE is ignored" in record(trace, insisting(), env={"CLPROF_POSE": value}, status=99).stderr
    )


def test_an_unknown_name_is_refused_before_the_program_starts(trace):
    refused = record(trace, insisting(), "--pose", "gfx11000", status=2)
    assert ("unknown architecture" in refused.stderr, refused.stdout) == (True, "")


@pytest.fixture(scope="module")
def posed(tmp_path_factory):
    trace = tmp_path_factory.mktemp("posed") / "trace"
    summary = record(trace, insisting(), "--checkpoint", "--pose", "gfx1100").stderr
    clprof("replay", trace, "--sections", "timing,occupancy,accesses")
    return trace, summary


def test_the_trace_keeps_the_true_limits_and_reports_model_the_posed_gpu(posed, device):
    (recorded,) = pyanalysis.open(posed[0]).processes[0].devices.values()
    assert (recorded.pose, recorded.is_cpu) == ("gfx1100", True)
    assert recorded.max_work_group_size == device.max_work_group_size
    (profile,) = json_report(posed[0])["profiles"]
    assert (profile["occupancy"]["arch"], profile["occupancy"]["work_group_size"]) == ("gfx1100", 256)


def says_so(text):
    return any(f"{verb} as gfx1100" in " ".join(text.split()) for verb in ("posed", "posing"))


def test_the_summary_says_so(posed):
    assert says_so(posed[1])


@pytest.mark.parametrize(
    "words",
    [
        "report",
        "report --format json",
        "report --format html",
        "report --format csv",
        "annotate -k add",
        "diff {trace}",
    ],
)
def test_every_report_says_so(posed, words, tmp_path):
    verb, *rest = shlex.split(words.format(trace=posed[0]))
    if "html" in rest:
        clprof(verb, posed[0], *rest, "-o", tmp_path / "page.html")
        assert says_so((tmp_path / "page.html").read_text())
    else:
        assert says_so(clprof(verb, posed[0], *rest).stdout)
