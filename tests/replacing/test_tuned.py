"""`--replace` with what `clprof tune` wrote, for kernels whose gains are far beyond any noise."""

import json

import pytest

import pyanalysis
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
    launch(program, "sums", (64,), (8,), y, y if "overlapping" in sys.argv else a, np.int32(4096))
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
    clprof("tune", "first", "-k", "sums", "--time", "20", cwd=path)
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
