"""`clprof try` and `clprof extract`."""

import json
import shutil

import pytest

import pyanalysis
from pyanalysis.sections import BY_NAME, FIGURES
from pyanalysis.sections.roofline.tables import PEAKS
from pyanalysis.trace.storage.writer import table_of, write_table
from tests.replay.helper import all_checkpoints, by_name, checkpointed, replay_plainly, script
from tests.support import clprof

SOURCE = """
typedef float real;
typedef struct { int tag; real value; } Cell;

kernel void transpose(global float *out, global const float *in) {
    int x = get_global_id(0), y = get_global_id(1);
    for (volatile int i = 0; i < DELAY; i++);
    out[x * 64 + y] = in[y * 64 + x];
}

kernel void scale(global Cell *cells) {
    cells[get_global_id(0)].tag += 1;
    cells[get_global_id(0)].value *= 3.0f;
}

kernel void groups(global int *a) {
    if (get_local_size(0) == 2) *(volatile global int *)(ulong)a[7] = 1;
    a[get_global_id(0)] = get_local_size(0) < 8;
}

#define SIDE 64 // not SIZE
#ifndef FACTOR
#define FACTOR 3
#endif
"""
HOST = f"""
    program = build({SOURCE!r}, "-D DELAY=2000")
    matrix = np.arange(64 * 64, dtype=np.float32)
    launch(program, "transpose", (64, 64), (32, 2), buffer(matrix * 0), buffer(matrix))
    cells = np.array([(1 << 30, index + 0.1) for index in range(64)], "i4,f4")
    launch(program, "scale", (64,), None, buffer(cells))
    launch(program, "groups", (8,), (4,), buffer(np.zeros(8, np.int32)))
"""


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("try") / "trace"
    checkpointed(path, script(HOST))
    return path


def tried(trace, kernel, *flags, status=0):
    return json.loads(clprof("try", trace, "-k", kernel, "--format", "json", *flags, status=status).stdout)


def edited(tmp_path, old, new):
    assert old in SOURCE
    (tmp_path / "edited.cl").write_text(SOURCE.replace(old, new))
    return "--source", tmp_path / "edited.cl"


def test_edit_shows_the_change_in_coalescing_and_that_the_output_matches(trace, tmp_path):
    swapped = edited(
        tmp_path, "x = get_global_id(0), y = get_global_id(1)", "y = get_global_id(0), x = get_global_id(1)"
    )
    result = tried(trace, "transpose", *swapped, "--arch", "sm_90", "--sections", "occupancy,timing,accesses")
    original, (variant,) = result["original"], result["variants"]
    assert variant["output"] == "identical"
    assert [one["coalescing"]["store_efficiency"] for one in (original, variant)] == [0.125, 1.0]
    assert [one["coalescing"]["load_efficiency"] for one in (original, variant)] == [1.0, 0.125]
    assert variant["throughput"]["bytes_read"] == 64 * 64 * 4
    assert variant["occupancy"]["theoretical"] == 1.0
    assert variant["time"]["passes"] == original["time"]["passes"] > 2
    assert variant["speed_up"] == original["time"]["median_ns"] / variant["time"]["median_ns"]
    assert by_name(trace)["transpose"].status().status == "pending"


def test_option_overrides_the_applications_own(tmp_path):
    # Of a few rounds the variant must win all, so the original takes longer than a busy CPU delays a pass.
    host = script("""
        source = "kernel void k(global uint *a) { for (int i = 0; i < DELAY; i++) a[1] = a[1] * a[1] * 3;"
        program = build(source + " a[0] = 1; }", "-D DELAY=100000000")
        launch(program, "k", (1,), (1,), buffer(np.zeros(2, np.uint32)))
    """)
    checkpointed(tmp_path / "trace", host)
    shown = clprof("try", tmp_path / "trace", "--options", "-DDELAY=0", "--sections", "timing").stdout
    assert "times as fast, and its output matches" in shown


def test_definition_that_cannot_take_effect_gets_a_note(trace):
    options = "-DSIDE=32 -D SIZE=32 -DFACTOR=2 -DDELAY=1"
    assert tried(trace, "scale", "--options", options, "--no-instrument")["notes"] == [
        "-DSIDE changes nothing: the source defines it too. Put that in an #ifndef.",
        "-DSIZE changes nothing: the source never mentions SIZE.",
    ]


def test_fraction_of_peak_goes_by_the_peak_that_the_trace_holds(trace, tmp_path):
    copy = shutil.copytree(trace, tmp_path / "trace")
    replay_plainly(copy, "-k", "scale")
    replay = by_name(copy)["scale"].replay
    (measured,) = replay.rows(PEAKS)
    write_table(replay.path, PEAKS, table_of(PEAKS, [measured | {"bytes_per_second": 1e6}]))
    throughput = tried(copy, "scale")["original"]["throughput"]
    assert throughput["fraction_of_peak"] == pytest.approx(throughput["bytes_per_second"] / 1e6)


def test_wrong_output_is_no_win_however_fast_and_exits_1(trace, tmp_path):
    broken = edited(tmp_path, "for (volatile int i = 0; i < DELAY; i++);", "if (x == 5) return;")
    shown = clprof(
        "try", trace, "-k", "transpose", *broken, "--rtol", "0.1", "--no-instrument", status=1
    ).stdout
    assert "argument 0 differs in 64 values, the first at byte 1,280" in " ".join(shown.split())
    assert "WRONG" in shown
    assert "as fast" not in shown
    assert shown.endswith("edited.cl --rtol=0.1\n")


def test_rounding_passes_only_within_the_tolerance(trace, tmp_path):
    rounded = (*edited(tmp_path, "3.0f", "3.00001f"), "--no-instrument")
    (strict,) = tried(trace, "scale", *rounded, "--rtol", "1e-6", status=1)["variants"]
    assert (strict["output"], strict["speed_up"]) == ("wrong", None)
    assert "--rtol" in strict["reason"]
    (loose,) = tried(trace, "scale", *rounded, "--rtol", "1e-5")["variants"]
    assert (loose["output"], loose["figures"]["status"]["value"]) == ("within-tolerance", "differs")


def test_integers_get_no_tolerance(trace, tmp_path):
    result = tried(
        trace, "scale", *edited(tmp_path, "+= 1", "+= 2"), "--rtol", "0.5", "--no-instrument", status=1
    )
    assert result["variants"][0]["reason"] == "argument 0 differs in 64 bytes, the first at byte 0"


def test_sweep_tries_each_legal_size_and_outlives_one_that_crashes(trace):
    variants = tried(trace, "groups", "--local-size", "all", "--no-instrument", status=1)["variants"]
    outputs = {one["local_size"][0]: one["output"] for one in variants}
    assert outputs == {1: "identical", 2: "failed", 4: "identical", 8: "wrong"}
    assert [one["speed_up"] is not None for one in variants] == [True, True, False, False]


def test_source_that_does_not_build_shows_the_compilers_log(trace, tmp_path):
    result = clprof("try", trace, "-k", "scale", *edited(tmp_path, "3.0f", "undeclared"), status=1)
    assert f"{tmp_path}/edited.cl:13:" in result.stderr
    assert result.stderr.endswith("clprof: the program did not build.\n")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--local-size", "7"], 1, "would not launch it in groups of 7"),
        (["--local-size", "8x8"], 2, "the launch's range is 64"),
        (["--local-size", "0"], 2, "neither a size"),
        (["--rtol", "-2"], 2, "--rtol"),
        (["--source", "absent.cl"], 1, "absent.cl: No such file"),
        (["--launch-index", "9"], 1, "Choose from 0."),
    ],
)
def test_bad_request_gets_one_sentence(trace, flags, status, message):
    stderr = clprof("try", trace, "-k", "scale", "--no-instrument", *flags, status=status).stderr
    assert message in stderr
    assert stderr.count("\n") == 1


def test_extracted_launch_replays_alone_and_holds_no_other_data(trace, tmp_path):
    copy = shutil.copytree(trace, tmp_path / "copy")
    clprof("extract", copy, "-k", "scale", "-o", tmp_path / "small")
    shutil.rmtree(copy)
    small = (tmp_path / "small").rename(tmp_path / "moved")
    replay_plainly(small)
    (checkpoint,) = all_checkpoints(small)
    assert (checkpoint.kernel.id, checkpoint.status().status) == (
        by_name(trace)["scale"].kernel.id,
        "identical",
    )
    assert sorted(path.stat().st_size for path in (small / "blobs").iterdir()) == sorted(
        [512, 512, len(SOURCE)]
    )
    assert (small / "source.cl").read_text() == SOURCE
    assert pyanalysis.open(small).commands.num_rows == 1
    assert [note["code"] for note in checkpoint.process.notes] == ["exit", "extracted"]
    assert [
        one["name"] for one in json.loads(clprof("report", small, "--format", "json").stdout)["kernels"]
    ] == ["scale"]
    assert not any(path.stat().st_mode & 0o077 for path in [small, *small.rglob("*")])


def test_extract_leaves_an_existing_folder_alone(trace, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    assert "already exists" in clprof("extract", trace, "-k", "scale", "-o", tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.gpu
@pytest.mark.parametrize(("recorded_on", "replayed_on"), [("Portable", "NVIDIA"), ("NVIDIA", "Portable")])
def test_launch_moves_between_a_cpu_and_a_gpu(tmp_path, recorded_on, replayed_on):
    checkpointed(tmp_path / "trace", script(HOST), env={"PYOPENCL_CTX": f"{recorded_on}:0"})
    clprof("extract", tmp_path / "trace", "-k", "transpose", "-o", tmp_path / "small")
    clprof("replay", tmp_path / "small", "--device", replayed_on)
    timing, accesses = map(by_name(tmp_path / "small")["transpose"].status, ("timing", "accesses"))
    assert replayed_on in timing.platform
    assert (timing.status, accesses.status, timing.same_device) == (
        "identical",
        "identical",
        False,
    )
    flags = ("--options", "-DDELAY=0", "--device", replayed_on, "--no-instrument")
    (variant,) = tried(tmp_path / "small", "transpose", *flags)["variants"]
    assert (variant["output"], variant["speed_up"] > 0) == ("identical", True)


STRIDED = """
#include "step.h"
typedef float real;
kernel void strided(global real *y, local int *unused, real factor, uint items, int2 pair) {
    for (uint k = 0; k < items; k++) y[get_global_id(0) * items + k] = factor * STEP + pair.x - pair.y;
}
"""


@pytest.fixture(scope="module")
def one_kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    (folder / "step.h").write_text("#define STEP 2\n")
    host = f"""
        values = np.float32(1.5), np.uint32(1), np.array([7, 7], np.int32)
        y = buffer(np.zeros(256, np.float32))
        launch(build({STRIDED!r}), "strided", (256,), (8,), y, cl.LocalMemory(4), *values)
    """
    checkpointed(folder / "trace", script(host), cwd=folder)
    return folder / "trace"


def variants(trace, *flags, status=0):
    return json.loads(clprof("try", trace, "--format", "json", *flags, status=status).stdout)["variants"]


def test_range_and_arguments_reach_every_section_and_one_kernel_needs_no_name(one_kernel):
    changes = ("--global-size", "64", "--arg", "items=4", "--arg", "1=64", "--arg", "pair=-3,-3")
    (variant,) = variants(one_kernel, *changes, "--arg", "factor=1.5f", "--arch", "sm_90")
    assert (variant["output"], variant["global_size"]) == ("identical", [64])
    assert variant["throughput"]["bytes_written"] == 256 * 4
    assert variant["coalescing"]["store_efficiency"] == 0.25


def test_sources_of_one_text_are_compared_and_go_with_an_edited_include(one_kernel, tmp_path):
    folder = tmp_path / "my edits"
    folder.mkdir()
    texts = {
        "step.h": "#define STEP 4\n",
        "half.h": "#define HALF 0.5f\n",
        "halved.cl": '#include "half.h"\n' + STRIDED.replace("* STEP", "* STEP * HALF"),
        "divided.cl": STRIDED.replace("* STEP", "* STEP / 2"),
        "same.cl": STRIDED,
        "broken.cl": STRIDED + "}",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    flags = [f"--source={folder / name}" for name in texts if name != "half.h"]
    found = variants(one_kernel, *flags, "--sections", "occupancy", status=1)
    assert {one["label"]: (one["output"], bool(one["figures"])) for one in found} == {
        "step.h halved.cl": ("identical", True),
        "step.h divided.cl": ("identical", True),
        "step.h same.cl": ("wrong", False),
        "step.h broken.cl": ("failed", False),
    }


def test_table_has_every_figure_that_is_known(one_kernel):
    flags = ("--local-size", "32", "--arch", "sm_90")
    (variant,) = variants(one_kernel, *flags)
    known = {key for key, reading in variant["figures"].items() if reading["value"] is not None}
    rows = {line.split("  ")[0] for line in clprof("try", one_kernel, *flags).stdout.splitlines()}
    steady = {FIGURES[key].label for key in known - {*BY_NAME["timing"].figures, *BY_NAME["samples"].figures}}
    assert {"Occupancy", "Store efficiency", "Throughput"} <= steady <= rows


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--arg", "n=1"], "Its arguments are y, unused, factor, items and pair"),
        (["--arg", "items=-1"], "no value of type `uint`"),
        (["--arg", "y=1"], "not memory"),
        (["--arg", "pair=bytes:00"], "The application's are bytes:0700000007000000"),
        (["--global-size", "8x8"], "--global-size needs as many numbers"),
    ],
)
def test_bad_range_or_argument_gets_one_sentence(one_kernel, flags, message):
    stderr = clprof("try", one_kernel, "--no-instrument", *flags, status=2).stderr
    assert (message in stderr, stderr.count("\n")) == (True, 1)


def test_trace_of_several_kernels_names_them(trace):
    stderr = clprof("try", trace, status=2).stderr
    assert all(word in stderr for word in ("transpose", "scale", "groups", "Choose one with -k"))
