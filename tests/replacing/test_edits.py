"""`--replace` with the user's own edits. The kernel gives VALUE + EXTRA + 1; a header makes VALUE 10."""

import io
import json
import shutil
from pathlib import Path

import pytest

import pyanalysis
from pyanalysis.report import html
from tests.replay.helper import all_checkpoints, checkpointed, replay_plainly, script
from tests.support import clprof, compile_c, record, run


def host(*words):
    return [compile_c(Path(__file__).with_name("host.c")), *words]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def extracted(folder, command, name="edits"):
    checkpointed(f"{name}-trace", command, cwd=folder)
    clprof("extract", f"{name}-trace", "-o", name, cwd=folder)
    return folder / name


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("replace")
    (path / "inc").mkdir()
    (path / "inc/value.h").write_text("#define VALUE 10\n")
    extracted(path, host("save"))
    return path


@pytest.fixture
def folder(original, tmp_path):
    path = shutil.copytree(original, tmp_path / "a földer")
    edit(path / "edits/source.cl", "+ 1;", "+ 2;")
    return path


def replaced(folder, command, *flags, edits="edits", **options):
    return record("trace", command, "--replace", edits, "--overwrite", *flags, cwd=folder, **options)


def outcomes(folder):
    return pyanalysis.analyse(folder / "trace").replacements


def test_edited_source_and_include_run_and_are_reported_and_replayed(folder):
    (folder / "edits/includes/value.h").write_bytes(b"\xef\xbb\xbf#define VALUE 20\r\n")
    edit(folder / "edits/source.cl", '#include "value.h"', '// A new line.\n#include "value.h" // kept')
    result = replaced(folder, host("plain"), "--checkpoint")
    sentence = "Replaced: fill, from edits/source.cl and edits/includes/value.h."
    assert (result.stdout, sentence in result.stderr) == ("22\n", True)
    moved = (folder / "trace").rename(folder.with_name("moved"))
    shutil.rmtree(folder)
    text = clprof("report", moved).stdout
    assert sentence in text
    assert "made by clCreateKernel" not in " ".join(clprof("report", moved, "--all").stdout.split())
    (figures,) = json.loads(clprof("report", moved, "--format", "json").stdout)["replacements"]
    assert (figures["status"], figures["kernels"], figures["reason"]) == ("replaced", ["fill"], None)
    page = io.StringIO()
    html.write(pyanalysis.analyse(moved), page)
    assert sentence in page.getvalue()
    replay_plainly(moved)
    assert [one.status().status for one in all_checkpoints(moved)] == ["identical"]


@pytest.mark.parametrize("injection", ["icd", "preload"])
def test_edit_holds_for_other_options_in_every_process_and_injection(folder, injection):
    result = replaced(folder, host("fork", "-I inc -DEXTRA=100"), "--inject", injection)
    assert result.stdout == "112\n112\n"


def test_application_sees_and_caches_its_own_program(folder):
    assert replaced(folder, host("save")).stdout == "12\n"
    assert run(host("load"), cwd=folder).stdout == "11\n"


def test_binary_that_the_recorded_run_saved_is_replaced_and_any_other_is_reported(folder):
    assert replaced(folder, host("load")).stdout == "12\n"
    run(host("save", "-I inc -DEXTRA=100"), cwd=folder)
    result = replaced(folder, host("load"))
    assert result.stdout == "111\n"
    assert (
        "Nothing matched edits/source.cl: the application made it from a binary. Clear its" in result.stderr
    )


def test_program_whose_include_has_changed_since_matches_nothing(folder):
    (folder / "inc/value.h").write_text("#define VALUE 30\n")
    assert replaced(folder, host("plain")).stdout == "31\n"
    (figures,) = outcomes(folder)
    assert (figures.status, "other includes" in figures.reason) == ("unmatched", True)


def test_linked_program_is_replaced_only_with_its_recorded_options(folder):
    edits = extracted(folder, host("link", "-DEXTRA=0"), "linked")
    edit(edits / "includes/value.h", "10", "40")
    assert replaced(folder, host("link", "-DEXTRA=0"), edits="linked").stdout == "41\n"
    assert replaced(folder, host("link", "-DEXTRA=100"), edits="linked").stdout == "111\n"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("+ 2;", "+ undeclared;", "<source>:3:"),
        ("int *a", "int *a, int b", "another number of arguments"),
        ("void fill", "void other", "lacks a kernel"),
    ],
)
def test_unusable_replacement_leaves_the_original_and_says_so(folder, old, new, reason):
    edit(folder / "edits/source.cl", old, new)
    result = replaced(folder, host("plain"))
    assert (result.stdout, result.stderr.count("so the original runs")) == ("11\n", 1)
    (figures,) = outcomes(folder)
    assert (figures.status, reason in figures.reason) == ("failed", True)


def test_file_beside_its_original_replaces_a_source_with_pyopencls_suffix(tmp_path):
    source = "kernel void one(global int *a) { *a = 1; }\n"
    (tmp_path / "edits").mkdir()
    (tmp_path / "edits/k.cl.orig").write_text(source)
    (tmp_path / "edits/k.cl").write_text(source.replace("= 1", "= 2"))
    command = script(f"""
        from pyopencl.cache import create_built_program_from_source_cached as cached
        program, _ = cached(context, {source!r}, b"", cache_dir="cache", include_path=[])
        result = np.zeros(1, np.int32)
        launch(program, "one", (1,), None, a := buffer(result))
        cl.enqueue_copy(queue, result, a)
        print(result[0], "pyopencl_defeat_cache" in (program.get_info(cl.program_info.SOURCE) or ""))
    """)
    assert replaced(tmp_path, command).stdout == "2 True\n"
    assert run(command, cwd=tmp_path).stdout == "1 False\n"


def test_ranks_share_one_plan_and_one_kernel(folder):
    for rank in range(2):
        job = {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": 2}
        assert record("trace", host("plain"), "--replace", "edits", cwd=folder, env=job).stdout == "12\n"
    report = pyanalysis.analyse(folder / "trace")
    assert [one.launches for one in report.kernels] == [2]
    assert [one.status for one in report.replacements] == ["replaced"]
    assert "--replace edits --" in report.next.command


def test_overwritten_trace_replaces_nothing_any_more(folder):
    replaced(folder, host("plain"))
    assert record("trace", host("plain"), "--overwrite", cwd=folder).stdout == "11\n"
    assert outcomes(folder) == ()


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({}, ["absent"], "absent does not exist"),
        ({}, ["cache.bin"], "is a file"),
        ({}, ["inc"], "holds no original to match"),
        ({}, ["edits-trace"], "it is a trace"),
        ({"d/k.cl.orig": b"a"}, ["d"], "has no edited file beside it"),
        ({"d/k.cl.orig": b"a\nb\n", "d/k.cl": b"\xef\xbb\xbfa\r\nb"}, ["d"], "equal their originals"),
        ({"d/k.cl.orig": b"a", "d/k.cl": "ab".encode("utf-16")}, ["d"], "Save it as UTF-8"),
        ({"d/replace.json": b'{"format_version": 1, "kernels": [{}]}'}, ["d"], "is damaged"),
        ({"d/a.orig": b"a", "d/a": b"b", "e/a.orig": b"a", "e/a": b"c"}, ["d", "e"], "would both take"),
    ],
)
def test_bad_folder_is_refused_before_the_application_starts(folder, files, flags, message):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    result = record("trace", ["echo", "ran"], *(f"--replace={one}" for one in flags), cwd=folder, status=1)
    assert (result.stdout, result.stderr.count("\n"), message in result.stderr) == ("", 1, True)
    assert not (folder / "trace").exists()


def test_new_trace_cannot_overwrite_the_edits(folder):
    record("edits", ["true"], "--overwrite", "--replace", "edits", cwd=folder, status=2)
    assert replaced(folder, host("plain")).stdout == "12\n"


def test_extract_that_was_not_edited_is_refused(original):
    assert "has not been edited" in replaced(original, ["true"], status=1).stderr
