"""`--replace` with what `clprof tune` wrote, for kernels whose gains are far beyond any noise."""

import json
import shutil
from dataclasses import replace

import pytest

import pyanalysis
from pyanalysis.report.tuning.folder import _merged
from pyanalysis.transform.change import PARAMETERS, Change
from pyanalysis.tuning import account
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.space.definition import AtPoint, Space
from pyanalysis.tuning.space.expressions import Expression
from pyanalysis.tuning.subject import subjects
from tests.replay.helper import by_name, checkpointed, replay_plainly, script
from tests.support import clprof, record, run

SOURCE = """
#include "items.h"
kernel void spread(global int *y, local int *tile) {
    for (volatile int i = 0; i < DELAY; i++);
    for (int k = 0; k < ITEMS; k++) tile[get_local_id(0) * ITEMS + k] = get_global_id(0) * ITEMS + k;
    for (int k = 0; k < ITEMS; k++) y[get_global_id(0) * ITEMS + k] += tile[get_local_id(0) * ITEMS + k];
}

kernel void delay(global int *y) { y[0] = DELAY; }

kernel void sums(global int *y, global const int *a, int n) {
    int i = get_global_id(0);
    for (int j = 0; j < n; j++)
        y[i] += a[j] + (a[0] * 7 + 1) / (a[1] + 3) % (a[2] + 5) / (a[3] + 1);
}
"""
HOST = f"""
    program, size = build({SOURCE!r}, "-DDELAY=3000"), int(sys.argv[1])
    y, a = buffer(np.zeros(4096, np.int32)), buffer(np.arange(4096, dtype=np.int32))
    try:
        launch(program, "spread", (size,), (8,), y, cl.LocalMemory(32))
    except cl.Error as error:
        print(error)
    launch(program, "delay", (1,), (1,), y)
    length = np.int32(8 if "shorter" in sys.argv else 4096)
    launch(program, "sums", (64,), (8,), y, y if "overlapping" in sys.argv else a, length)
    if "pausing" in sys.argv:
        import pyanalysis
        pyanalysis.pause()
        launch(program, "sums", (64,), (8,), y, y, length)
        pyanalysis.resume()
    result = np.empty(4096, np.int32)
    cl.enqueue_copy(queue, result, y)
    print(result.tolist())
"""
SPACE = ("-D", "ITEMS=16", "-D", "DELAY=0", "--global-size", "global0/ITEMS", "--local-size", "4")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tuned")
    (path / "items.h").write_text("#define ITEMS 1\n")
    checkpointed("first", [*script(HOST), 1024], cwd=path)
    clprof("tune", "first", "-k", "spread", *SPACE, "--local-bytes", "1=16*ITEMS", "-o", "out", cwd=path)
    clprof("tune", "first", "-k", "sums", "--time", "150", cwd=path)
    return path


def replaced(folder, trace, *words, source="out"):
    result = record(trace, [*script(HOST), *words], "--checkpoint", "--replace", source, cwd=folder)
    return result, {one.kernel: one for one in pyanalysis.analyse(trace).replacements}


def test_tuned_kernels_get_their_source_options_and_sizes_and_give_the_same_result(folder, trace):
    result, figures = replaced(folder, trace, 1024, source="first")
    assert result.stdout == run([*script(HOST), 1024], cwd=folder).stdout
    assert "spread, with its tuned source, `-DDELAY=0` and its tuned sizes" in result.stderr
    assert {name: (one.status, one.broken_assumptions) for name, one in figures.items()} == {
        "spread": ("replaced", ()),
        "sums": ("replaced", ()),
    }
    [usage] = pyanalysis.analyse(trace).api_usage
    assert {one.is_unused for one in usage.programs} == {False}
    replay_plainly(trace)
    ran = by_name(trace)
    assert (ran["spread"].shape.global_size, ran["spread"].shape.local_size) == ((64,), (4,))
    assert ran["spread"].arguments[1].size_bytes == 256
    assert [ran[name].kernel.build_options for name in ("spread", "delay")] == ["-DDELAY=0", "-DDELAY=3000"]
    assert {one.status().status for one in ran.values()} == {"identical"}


def test_launch_of_a_shape_that_was_not_tuned_is_refused(folder, trace):
    result, figures = replaced(folder, trace, 2048)
    assert "INVALID_GLOBAL_WORK_SIZE" in result.stdout
    assert "a launch of spread is refused" in result.stderr
    assert "the application's results are incomplete" in result.stderr
    assert figures["spread"].has_refused_launches


def test_run_that_breaks_an_assumption_is_told_so(folder, trace):
    result, figures = replaced(folder, trace, 1024, "overlapping", source="first/tuning/patches")
    assert figures["sums"].broken_assumptions == ("arguments 0 and 1 overlapped",)
    assert "The results may be wrong" in result.stderr


def test_argument_that_is_not_its_constant_is_told_and_so_is_a_log_with_a_gap(folder, tmp_path):
    document = json.loads((folder / "first/tuning/patches/replace.json").read_text())
    [sums] = document["kernels"] = [one for one in document["kernels"] if one["kernel"] == "sums"]
    sums["assumptions"]["constants"] = {"2": (4096).to_bytes(4, "little").hex()}
    source = shutil.copytree(folder / "first/tuning/patches", tmp_path / "patches")
    (source / "replace.json").write_text(json.dumps(document))
    _, figures = replaced(folder, tmp_path / "kept", 1024, source=source)
    assert figures["sums"].broken_assumptions == ()
    result, figures = replaced(folder, tmp_path / "broken", 1024, "shorter", source=source)
    assert figures["sums"].broken_assumptions == ("argument 2 had another value than its constant",)
    assert "The results may be wrong" in result.stderr
    result, _ = replaced(folder, tmp_path / "gap", 1024, "pausing", source=source)
    assert "could not be checked" in " ".join(result.stderr.split())


def test_macro_of_one_kernels_space_does_not_reach_another_tuned_kernel(folder):
    stored = {one.kernel: one for one in pyanalysis.analyse(folder / "first").tuned}
    [macro], sums = stored["spread"].splices, stored["sums"]
    in_one_text = replace(stored["spread"], splices=(replace(macro, blob=sums.splices[0].blob),))
    assert _merged([sums, stored["spread"]]) == [sums, stored["spread"]]
    assert _merged([sums, in_one_text]) == [sums]


def test_size_of_a_local_argument_is_not_left_behind_for_another_shape(folder):
    [subject] = subjects(first := pyanalysis.Trace(folder / "first"), pyanalysis.analyse(first), "spread")
    space = Space((), local_size=Expression("2"), local_bytes=((1, Expression("8")),))
    choice = Choice((Change(PARAMETERS, "", "", "space", resizing=AtPoint(space, ())),))
    assert account._replaced_launches(
        subject, choice, tuple(account._launches(subject, choice))
    ).needs_known_shape


def test_kernel_is_not_taken_alone_from_a_program_with_variables(tmp_path, current_pocl):
    source = """
        global int shared;
        kernel void first(global int *y) { for (volatile int i = 0; i < DELAY; i++); *y = shared = 7; }
        kernel void second(global int *y) { *y = shared + 1; }
    """
    command = script(f"""
        program, result = build({source!r}, "-cl-std=CL3.0 -DDELAY=3000000"), np.zeros(1, np.int32)
        y = buffer(result)
        launch(program, "first", (1,), None, y)
        launch(program, "second", (1,), None, y)
        cl.enqueue_copy(queue, result, y)
        print(result[0])
    """)
    options = {"cwd": tmp_path, "env": current_pocl}
    checkpointed("first", command, **options)
    shown = clprof("tune", "first", "-k", "first", "-D", "DELAY=0", "-o", "out", **options).stdout
    assert "clprof run --replace out -- " in shown
    result = record("second", command, "--replace", "out", **options)
    assert (result.stdout, "share program-scope variables" in result.stderr) == ("8\n", True)


def test_sizes_that_no_launch_can_have_are_damage(folder, tmp_path):
    document = json.loads((folder / "out/replace.json").read_text())
    document["kernels"][0]["launches"]["resizes"][0]["new_global_size"] = [-1]
    (tmp_path / "replace.json").write_text(json.dumps(document))
    assert "is damaged" in record(tmp_path / "t", ["true"], "--replace", tmp_path, status=1).stderr
