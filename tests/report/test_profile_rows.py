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


def test_where_room_is_short_a_launchs_number_stays_whole(pipeline):
    report = pyanalysis.analyse(pipeline)
    naive = next(one for one in report.profiles if one.kernel == "naive")
    launches = tuple(replace(naive, launch_index=index) for index in (7, 1441))
    report = replace(report, profiles=launches)
    roomy, narrow = (
        [one.kernel + one.marks for one in profiles._names(report, launches, room)] for room in (30, 15)
    )
    assert roomy == ["naive (launch 7)", "naive (launch 1,441)"]
    assert narrow == ["naive (#7)", "naive (#1,441)"]


def test_an_occupancy_of_nothing_is_explained(pipeline):
    report = pyanalysis.analyse(pipeline)
    first, *others = report.profiles
    refused = replace(first, occupancy=replace(first.occupancy, work_groups=0))
    texts = (pyanalysis.to_text(replace(report, profiles=(one, *others))) for one in (first, refused))
    note = f"too large to launch on sm_90: {first.kernel}."
    assert [note in " ".join(text.split()) for text in texts] == [False, True]
