"""Builds of one kernel read differently, and each label is true of its own build alone."""

import re
from dataclasses import replace

import pytest

import pyanalysis
from pyanalysis.profile.finding import about
from pyanalysis.report.summary import full
from tests.report.made_up import MadeUpProcess
from tests.report.tuner import BUILDS, builds_that_fit, options_of, profiled_tuner


def variants(tmp_path, sources):
    process = MadeUpProcess(tmp_path)
    for place, source in enumerate(sources):
        process.launch(process.shape(process.kernel("k", source.encode())), 9000 - place)
    return [kernel.label for kernel in pyanalysis.analyse(process.finish()).kernels]


def test_with_16_options_every_label_in_the_text_singles_out_its_build(tmp_path, pipeline):
    report = profiled_tuner(tmp_path, pipeline)
    assert [sorted(one.variant.split()) for one in report.kernels] == list(map(options_of, range(BUILDS)))
    assert [builds_that_fit(one.label) for one in report.kernels] == [[build] for build in range(BUILDS)]
    finding = about(report.profiles[3], "rule", "Slow.", "Mend it.", 0.9, is_error=True)
    report = replace(report, findings=(finding,))
    screen = pyanalysis.to_text(report)
    assert builds_that_fit(re.search(r"1 rule .*", screen)[0]) == [3]
    for title in ("Device time", "Also profiled"):
        rows = screen.partition(title)[2].partition("\n\n")[0].split("  Xgemm ")[1:]
        fitting = [builds_that_fit(row) for row in rows]
        assert fitting == [[build] for build in range(fitting[0][0], fitting[0][0] + max(len(rows), 2))]
    summary = re.findall(r"Xgemm \(.*", full.summary(report.trace))
    assert list(map(builds_that_fit, summary)) == [[0], [1], [2]]
    everything = " ".join(pyanalysis.to_text(report, everything=True).split())
    assert all(f"build {one.variant} " in everything for one in report.kernels)


@pytest.mark.parametrize(
    ("sources", "labels"),
    [
        (
            ["k() {\n\n  a[i] = b[i] * 2.5f;\n}", "k() {\n\n  a[i] = b[i] * 2.0f;\n}"],
            ["line 3: * 2.5f;", "line 3: * 2.0f;"],
        ),
        (
            ["// run 1\nf() { 1; }\nk() { x + y; }", "// run 2\nf() { 2; }\nk() { x - y; }"],
            ["line 3: x + y; }", "line 3: x - y; }"],
        ),
        (
            ["k() {\nu;\nv;\n}", "k() {\nu;\nw;\n}", "k() {\nt;\nv;\n}"],
            ["line 2: u; line 3: v;", "line 2: u; line 3: w;", "line 2: t;"],
        ),
        (
            ["k() {\nfloat sum;\n}", "k() {\nfloat row[8];\n}"],
            ["line 2: float sum;", "line 2: float row[8];"],
        ),
        (["k() {}", "k() {}\nint x;"], ["no more lines", "line 2: int x;"]),
        (["// fast\nk() {}", "// slow\nk() {}"], ["line 1: // fast", "line 1: // slow"]),
        (
            [f"k() {{ {'x += 1; ' * 500}y = {value}; }}" for value in ("sin(x)", "cos(x)")],
            ["line 1: = sin(x); }", "line 1: = cos(x); }"],
        ),
    ],
)
def test_sources_that_differ_are_quoted_where_they_do(tmp_path, sources, labels):
    assert variants(tmp_path, sources) == [f"k ({label})" for label in labels]


def test_sources_that_differ_only_in_spacing_still_read_differently(tmp_path):
    assert len(set(variants(tmp_path, ["k() { x; }", "k()  { x; }", "k() { y; }"]))) == 3
