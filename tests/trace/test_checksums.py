"""Damage to a finished trace changes no figure without a message."""

import io
import json
import os
import random
import re
import shutil
import signal
import struct

import pyarrow as pa
import pytest
import xxhash

from pyanalysis.errors import ClprofError
from pyanalysis.report import json as json_report
from pyanalysis.report import model
from pyanalysis.trace.reader import TraceReader
from tests.cases.harness import case
from tests.support import clprof, python, record
from tests.support.damage import flip

FLIPS = int(os.environ.get("TEST_BIT_FLIPS", "100"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    trace = tmp_path_factory.mktemp("finished") / "trace"
    record(trace, case("events", "gated"), "--checkpoint")
    clprof("replay", trace, "--sections", "occupancy,timing,accesses")
    return trace


def test_every_table_ends_in_its_checksum_and_plain_arrow_still_reads_it(finished):
    tables = list(finished.rglob("*.arrows"))
    assert {"calls-1", "process", "sections"} <= {path.stem for path in tables}
    for content in (path.read_bytes() for path in tables):
        assert content[-16:] == b"clprof:1" + xxhash.xxh3_64_digest(content[:-24])
        pa.ipc.open_stream(content).read_all().validate(full=True)


def test_a_changed_time_that_is_sound_arrow_names_its_file(finished, trace):
    shutil.copytree(finished, trace)
    (path,) = trace.glob("*/completions*.arrows")
    end_ns = pa.ipc.open_stream(path.read_bytes()).read_all()["end_ns"][0].as_py()
    flip(path, path.read_bytes().index(end_ns.to_bytes(8, "little")) + 3)
    notes = json.loads(clprof("report", trace, "--format", "json").stdout)["notes"]
    assert [one["message"] for one in notes if one["code"] == "damaged"] == [
        f"{path} is damaged: it fails its checksum, so any figure that comes from it may be wrong."
    ]


def reported(trace):
    stream = io.StringIO()
    try:
        json_report.write(model.build(TraceReader(trace)), stream)
    except ClprofError as error:
        return str(error)
    return json.loads(stream.getvalue())


def damage_in(report):
    return " ".join(one["message"] for one in report["notes"] if one["code"] == "damaged")


def test_the_first_screen_names_each_table_of_a_replay_whose_damage_changes_the_report(finished, trace):
    shutil.copytree(finished, trace)
    whole = reported(trace)
    for name in ("sites", "regions", "accesses"):
        path = min(trace.glob(f"*/replays/*/{name}.arrows"))
        flip(path, -1)
        assert reported(trace) != whole
        assert f"{name}.arrows" in "".join(clprof("report", trace).stdout.split())
        flip(path, -1)


@pytest.mark.parametrize("verb", ["replay", "try", "launch", "extract", "annotate"])
def test_a_verb_that_prints_no_report_still_names_a_damaged_table(finished, trace, tmp_path, verb):
    shutil.copytree(finished, trace)
    (table,) = trace.glob("*/builds*.arrows")
    flip(table, -1)
    words = {
        "replay": ["--sections", "timing"],
        "try": ["--options=-DX"],
        "extract": ["-o", tmp_path / "out"],
    }
    result = clprof(verb, trace, "-k", "*", *words.get(verb, []))
    assert f"{table} is damaged" in result.stderr


def test_try_takes_no_peak_from_a_damaged_table(finished, trace):
    shutil.copytree(finished, trace)
    clprof("replay", trace, "--sections", "roofline")
    for path in trace.glob("*/replays/*/peaks.arrows"):
        peak = pa.ipc.open_stream(path.read_bytes()).read_all()["bytes_per_second"][0].as_py()
        flip(path, path.read_bytes().index(struct.pack("<d", peak)) + 6, 7)
    printed = clprof("try", trace, "--options=-DX", "--format", "json").stdout
    found = [float(one) for one in re.findall(r'"peak_bytes_per_second": ([\d.e+-]+)', printed)]
    assert found
    assert all(0.1 < one / peak < 10 for one in found)


def test_replace_refuses_an_extract_that_is_damaged(finished, trace, tmp_path):
    clprof("extract", finished, "-o", extracted := tmp_path / "extracted")
    (extracted / "source.cl").write_text((extracted / "source.cl").read_text() + "// edited")
    flip(table := next(extracted.glob("*/builds*.arrows")), -1)
    result = clprof("record", "-o", trace, "--replace", extracted, "--", "true", status=1)
    assert f"{table} is damaged" in result.stderr


def test_no_flipped_bit_changes_a_report_silently(finished, trace):
    shutil.copytree(finished, trace)
    whole, rng, noticed = reported(trace), random.Random(0), 0
    files = sorted(path for path in trace.rglob("*") if path.is_file() and any(path.read_bytes()))
    for path in rng.choices(files, k=FLIPS):
        # The layer's files are largely reserved zeros.
        at = rng.choice([place for place, byte in enumerate(path.read_bytes()) if byte])
        flip(path, at, bit := rng.randrange(8))
        report = reported(trace)
        assert report == whole or isinstance(report, str) or path.name in damage_in(report), (path, at, bit)
        noticed += report != whole
        flip(path, at, bit)
    assert noticed > FLIPS / 2


OUTLIVING = """
import os, time, pyopencl as cl
ready, tell = os.pipe()
if child := os.fork():
    os.read(ready, 1)
    print(child)
else:
    cl.get_platforms()
    os.close(1), os.close(2), os.setsid(), os.write(tell, b".")
    time.sleep(60)
"""


def test_a_process_that_outlives_the_application_may_still_write_and_gets_no_checksum(trace):
    child = int(record(trace, python(OUTLIVING)).stdout)
    os.kill(child, signal.SIGKILL)
    assert {path.read_bytes()[-16:-8] == b"clprof:1" for path in trace.glob(f"{child}-*/*")} == {False}
