"""The one-line rows of the profiles that have no room for more."""

import io
from dataclasses import replace

import pyanalysis
from pyanalysis.report.terminal import Page
from pyanalysis.report.text import profiles


def test_a_long_file_name_gives_way_to_the_kernel_and_the_line(pipeline):
    report = pyanalysis.analyse(pipeline)
    naive = next(one for one in report.profiles if one.kernel == "naive")
    lines = tuple(replace(one, file="a_very_long_name_for_some_kernels.cl", line=32) for one in naive.lines)
    page = Page(io.StringIO())
    profiles.rows(page, report, [replace(naive, lines=lines, time_by_line=())])
    heading, row, *_ = (line.plain.rstrip() for line in page.lines)
    assert heading.startswith("Also profiled ")
    assert heading.endswith("worst line")
    assert row.startswith("  naive")
    assert row.endswith("…:32")
