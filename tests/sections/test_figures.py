"""A figure is declared once, and every output shows the same."""

import csv
import html
import json
import re

import pytest

from pyanalysis.sections import FIGURES, SECTIONS
from tests.support import clprof, python, run

HOST = """
import sys, numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, '''kernel void weigh(global float *values, constant float *weights) {
    values[STEP * get_global_id(0)] *= weights[get_group_id(0) % 4];
}
kernel void ragged(global float *values) {
    values[get_global_id(0) + (get_global_id(0) >= 16000)] = 1;
}''').build(["-DSTEP=" + sys.argv[1]])
arrays = np.ones(1 << 16, "f"), np.ones(4, "f")
values, weights = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=one) for one in arrays)
program.weigh(queue, (1 << 14,), (64,), values, weights)
program.ragged(queue, (1 << 14,), (64,), values).wait()
"""
WITH_A_NEW_FIGURE = """
import sys
from pyanalysis import sections
from pyanalysis.cli._main import main
from pyanalysis.sections.section import Figure
sections.FIGURES["sectors"] = sections.BY_NAME["accesses"].figures["sectors"] = Figure(
    "Stored sectors", "number", "model", "What the stores take.", lambda p: p.coalescing.store_transactions
)
sys.exit(main())
"""


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    for step in ("1", "2"):
        clprof("run", "--tune-time", "0", "-o", folder / step, "--", *python(HOST), step)
    return folder / "1", folder / "2"


def test_new_figure_needs_only_its_declaration(traces):
    def shown(*words):
        return run([*python(WITH_A_NEW_FIGURE), *words, "-k", "weigh"]).stdout

    dense, sparse = traces
    # 16,384 floats fill 2,048 sectors, and twice as many with a gap after each.
    assert re.search(r"stored sectors +2,048\n", shown("report", dense))
    (profile,) = json.loads(shown("report", dense, "--format", "json"))["profiles"]
    assert profile["figures"]["sectors"] == {"value": 2048, "origin": "model"}
    (row,) = csv.DictReader(shown("report", dense, "--format", "csv", "--table", "profiles").splitlines())
    assert row["figures.sectors"] == "2048"
    assert re.search(
        r"Stored sectors.*?>2,048<.*?What the stores take", shown("report", dense, "--format", "html"), re.S
    )
    assert "stored sectors 2,048 -> 4,096" in " ".join(shown("diff", dense, sparse).split())
    assert re.search(r"Stored sectors +4,096 +2,048", shown("try", sparse, "--options", "-DSTEP=1"))


def line_of(trace, kernel, number):
    page = clprof("report", trace, "--format", "html", "-k", kernel).stdout
    (row,) = re.findall(rf'<tr id="profile-[^"]*-0-{number}".*?</tr>', page, re.S)
    return html.unescape(row), clprof("annotate", trace, "-k", kernel).stdout


def test_line_with_a_constant_broadcast_has_one_efficiency(traces):
    row, listing = line_of(traces[0], "weigh", 2)
    assert re.findall(r">([\d.]+%)<", row) == re.findall(r"([\d.]+%) .* 2 +values\[STEP", listing) == ["100%"]


def test_few_transactions_at_a_ragged_end_are_wasteful_nowhere(traces):
    (profile,) = json.loads(clprof("report", traces[0], "--format", "json", "-k", "ragged").stdout)[
        "profiles"
    ]
    assert profile["lines"][0]["excess_transactions"] > 0
    page = clprof("report", traces[0], "--format", "html", "-k", "ragged").stdout
    for shown in (
        page,
        line_of(traces[0], "ragged", 5)[1],
        clprof("report", traces[0], "-k", "ragged").stdout,
    ):
        assert not re.search(r"where [\d.]+ would do", shown)
    assert "site wasteful" not in page


def test_every_figure_has_a_key_of_its_own():
    assert len(FIGURES) == sum(len(section.figures) for section in SECTIONS)
