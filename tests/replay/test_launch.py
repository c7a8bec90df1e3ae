"""`clprof launch`, alone and under other tools, and the files and lines that it and replay give."""

import shutil

import pytest

import pyanalysis
from tests.replay.helper import checkpointed, script
from tests.support import CLPROF, clprof, json_report, run

KERNEL = """#include "step.h"
kernel void bump(global int *a) {
    int i = get_global_id(0);
    if (i == 0) printf("found %d\\n", a[0]);
    a[i] = stepped(a[i]);
    a[64] = i / 64;
}
"""
GENERATED = (
    '#include "step.h"\nkernel void flat(global int *a) { ' + "a[0] += stepped(a[1]); " * 12 + "a[2] = 7; }"
)
HOST = """
    program = build("#define UNUSED 1\\n\\n" + open("bump.cl").read(), "-I. -DSTEP=1")
    launch(program, "bump", (64,), None, buffer(np.full(65, 5, np.int32)))
    launch(build(sys.stdin.read(), "-I. -DSTEP=1"), "flat", (1,), None, buffer(np.ones(3, np.int32)))
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("application")
    (folder / "bump.cl").write_text(KERNEL)
    (folder / "step.h").write_text("int stepped(int x) { return x + STEP; }\n")
    checkpointed(folder / "trace", script(HOST), cwd=folder, input=GENERATED)
    # Only the trace has the header now, so a renumbered source must still find it there.
    (folder / "step.h").unlink()
    return folder / "trace"


def test_only_the_kernel_runs_and_each_repeat_starts_from_the_checkpoint(recorded, trace, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [*CLPROF, "launch", recorded, "-k", "bump", "--repeat", "3"]
    printed = clprof("record", "-o", trace, "--", *command, env={"TMPDIR": scratch}).stdout.splitlines()
    assert printed[:3] == ["found 5"] * 3
    assert printed[3].startswith("bump, launch 0 (64): ")
    assert printed[3].endswith("its output is the application's")
    report = json_report(trace)
    assert [(kernel["name"], kernel["launches"]) for kernel in report["kernels"]] == [("bump", 3)]
    assert len(pyanalysis.open(trace).processes) == 1
    assert list(scratch.iterdir()) == []


def test_another_output_is_said_and_fails(recorded):
    printed = clprof("launch", recorded, "-k", "bump", "--options", "-DSTEP=2", status=1).stdout
    assert "argument 0 differs from the application's output in 64 bytes of 260" in printed


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--options", "-DSTEP=oops"], "the program did not build"), (["--cuda"], "NVIDIA")]
)
def test_what_cannot_be_launched_gets_one_sentence(recorded, flags, cause):
    last = clprof("launch", recorded, "-k", "bump", *flags, status=1).stderr.splitlines()[-1]
    assert last.startswith("clprof: bump, launch 0 (64) cannot be launched: ")
    assert cause in last


def test_gdb_stops_at_a_line_of_the_users_file(recorded):
    steps = ("set breakpoint pending on", "break bump.cl:5", "run")
    command = [*CLPROF, "launch", recorded, "-k", "bump", "--lines", "--options", "-cl-opt-disable"]
    printed = run(["gdb", "-nx", "-batch", *(f"-ex={step}" for step in steps), "--args", *command]).stdout
    assert "5\t    a[i] = stepped(a[i]);" in printed


def test_oclgrind_names_the_line_of_a_race(recorded):
    command = [*CLPROF, "launch", recorded, "-k", "bump", "--lines"]
    printed = run(["oclgrind", "--data-races", "--uniform-writes", "--max-errors", "1", *command]).stderr
    assert "data race" in printed
    assert "At line 6 " in printed


def test_the_report_extract_and_try_agree_on_a_reformatted_source(recorded, trace, tmp_path):
    shutil.copytree(recorded, trace)
    clprof("replay", trace, "--sections", "accesses")
    report = json_report(trace)
    stores = {
        one["kernel"]: max((line["file"], line["line"]) for line in one["lines"])
        for one in report["profiles"]
    }
    assert stores == {"bump": ("bump.cl", 6), "flat": ("<reformatted>", 15)}
    clprof("extract", trace, "-k", "flat", "-o", tmp_path / "one")
    copy = tmp_path / "one" / "source.cl"
    assert copy.read_text().splitlines()[14] == "    a[2] = 7;"
    assert "identical" in clprof("try", trace, "-k", "flat", "--source", copy, "--no-instrument").stdout
