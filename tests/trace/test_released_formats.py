"""A trace of each released format opens whole. The expected values are those of data/formats/host.c."""

import json

import pyarrow as pa
import pytest

import pyanalysis
from pyanalysis.trace.storage.folder import FORMAT_VERSION
from tests.support import DATA, clprof, run


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def released(request, tmp_path):
    run(["tar", "-xf", DATA / f"formats/{request.param}.tar.xz", "-C", tmp_path])
    return tmp_path / str(request.param)


def profile_of(trace):
    [profile] = json.loads(clprof("report", trace, "--arch", "sm_90", "--format", "json").stdout)["profiles"]
    return profile


def test_every_table_and_column_is_read(released):
    trace = pyanalysis.open(released)
    rows = {name: trace.table(name).num_rows for name in trace.table_names}
    assert list(trace.problems) == []
    for path in released.rglob("*.arrows"):
        written = pa.ipc.open_stream(path.read_bytes()).schema.names
        assert set(written) <= set(trace.table(path.stem.partition("-")[0]).column_names)
    assert (rows["commands"], rows["completions"], rows["checkpoints"]) == (4, 4, 1)


def test_report_gives_what_the_program_did(released):
    report = pyanalysis.to_dict(pyanalysis.analyse(released))
    assert [one["complete"] for one in report["processes"]] == [True]
    assert [(one["name"], one["build_options"], one["timed_launches"]) for one in report["kernels"]] == [
        ("spread", "-DSTRIDE=2", 3)
    ]
    assert [(one["count"], one["bytes"]) for one in report["transfers"]] == [(1, 2048)]
    assert [(one["name"], one["launches"]) for one in report["ranges"]] == [("solve", 3)]


def test_arguments_are_decoded(released):
    [line] = clprof("calls", released, "--errors").stdout.splitlines()
    assert "<spread>, 2, 8, " in line
    assert "= CL_INVALID_ARG_INDEX" in line


@pytest.mark.parametrize("again", [False, True])
def test_profile_is_read_and_can_be_replayed_again(released, again):
    if again:
        clprof("replay", released, "--all")
    profile = profile_of(released)
    assert profile["replay"]["status"] == "identical"
    assert (profile["throughput"]["bytes_read"], profile["throughput"]["bytes_written"]) == (1024, 1024)
    assert profile["throughput"]["flops"] == 256
    assert (profile["coalescing"]["load_efficiency"], profile["coalescing"]["store_efficiency"]) == (1, 0.5)
