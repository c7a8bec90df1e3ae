import io
import re

import numpy as np
import pytest

import pyanalysis
from pyanalysis.report import html
from pyanalysis.report.html import lanes, packing
from tests.report.long_trace import long_trace
from tests.report.made_up import MadeUpProcess

UNITS_NS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
PIXEL = """({ x, y }) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(byId("plot"), -x, -y);
    return pen.getImageData(0, 0, 1, 1).data.join();
}"""
LANE_SUMS = """async () => {
    const spans = new Spans(await inflate(byId("spans").textContent));
    return spans.lanes.map(({ first, last, count }) => [
        count,
        spans.others.subarray(first, last).reduce((sum, others) => sum + others + 1, 0),
        spans.busyBetween(first, last),
        spans.link[last - 1] >= 0,
    ]);
}"""


def rendered(trace, path):
    with path.open("w") as stream:
        html.write(pyanalysis.analyse(trace), stream)
    return path


def window(page):
    """The timeline's length and start."""
    length, start, _ = re.findall(r"([\d.]+) (\w+)", page.inner_text("#window"))
    return tuple(float(number) * UNITS_NS[unit] for number, unit in (length, start))


def selected(page):
    return page.inner_text("#selection b")


def column(page, table, index=0):
    return [
        text.split()[-1]
        for text in page.locator(f"#{table} tbody tr > :nth-child({index + 1})").all_inner_texts()
    ]


def test_findings_come_first_and_lead_to_their_line_with_its_picture(page):
    assert page.locator("h2").first.inner_text() == "Findings"
    page.locator(".profile").evaluate_all("all => all.forEach(one => one.open = false)")
    assert page.locator("h2").nth(1).inner_text() == "Findings for sm_90"
    page.locator("#summary details").evaluate_all("all => all.forEach(one => one.open = true)")
    page.locator(".finding", has_text="uncoalesced-access").locator("a.place").click()
    line = page.locator("tr:target")
    assert "out[x * side + y] = value;" in line.inner_text()
    assert 0 < line.bounding_box()["y"] < 900
    # A wave is two rows of a 16×16 group: 16 columns, each with two neighbouring floats of its sector.
    sectors = page.locator("tr:target + tr .segment")
    assert sectors.count() == 16
    assert sectors.nth(1).inner_text().strip() == "+1,024"
    assert sectors.nth(1).locator("rect").evaluate_all("all => all.map(one => one.width.baseVal.value)") == [
        4,
        4,
    ]

    page.locator(".finding", has_text="bank-conflict").locator("a.place").click()
    words = page.locator("tr:target + tr .banks rect:not(.bank)").evaluate_all(
        "all => all.map(one => one.x.baseVal.value)"
    )
    # Rows of 16 floats put a column's words in banks 0 and 16, and its neighbour's in 1 and 17.
    assert np.unique(words, return_counts=True)[1].tolist() == [8, 8, 8, 8]


def test_every_link_has_a_target_and_every_figure_a_meaning_and_an_origin(page):
    assert page.evaluate("all('a').filter(link => !byId(link.getAttribute('href').slice(1))).length") == 0
    assert page.evaluate("new Set(all('[id]').map(one => one.id)).size === all('[id]').length")
    assert page.locator(".tile").count() >= 15
    assert page.locator(".tile:not(:has(.origin)), .tile:not(:has(.meaning:not(:empty)))").count() == 0
    hints = page.locator(".figures thead th:not(:first-child)").evaluate_all(
        "all => all.map(one => one.title)"
    )
    assert len(hints) > 40
    assert all(re.fullmatch(r".{10,}\. \((application|replay|model)\)", hint) for hint in hints)
    assert page.locator(".profile .curves svg").count() == 6
    page.locator(".roofline .dot:visible", has_text="tiled").click()
    assert page.locator(".profile:target > summary b").inner_text().strip() == "tiled"


def test_tables_sort_by_value_with_mouse_and_keyboard_and_can_be_filtered(page):
    calls = page.locator("#call-table th button", has_text="Calls")
    calls.click()
    counts = list(map(int, column(page, "call-table", 1)))
    assert counts == sorted(counts, reverse=True)
    assert counts[:2] == [108, 36]
    calls.press("Enter")
    assert list(map(int, column(page, "call-table", 1))) == sorted(counts)
    page.locator("#call-table th button", has_text="Max").click()
    cells = page.locator("#call-table td:last-child").all_inner_texts()
    times = [float(number) * UNITS_NS[unit] for number, unit in map(str.split, cells)]
    assert times == sorted(times, reverse=True)
    page.locator("#kernel-table th button", has_text="Kernel").click()
    assert column(page, "kernel-table") == ["naive", "tiled"]
    page.fill("[data-table=call-table]", "enqueue buffer")
    assert page.locator("#call-table tbody tr:visible").count() == 2


def test_timeline_zooms_and_pans_by_button_key_wheel_and_drag(page):
    whole, _ = window(page)
    page.click("#zoom-in")
    assert window(page)[0] == pytest.approx(whole / 2, rel=0.02)
    page.press("#plot", "w")
    length, start = window(page)
    assert length == pytest.approx(whole / 4, rel=0.02)
    page.press("#plot", "d")
    assert window(page)[1] == pytest.approx(start + length / 5, abs=length / 30)

    page.locator("#plot").hover(position={"x": 700, "y": 100})
    box, start = page.locator("#plot").bounding_box(), window(page)[1]
    page.mouse.down()
    page.mouse.move(box["x"] + 900, box["y"] + 100)
    page.mouse.up()
    assert window(page)[1] == pytest.approx(start - length * 200 / (box["width"] - 200), abs=length / 30)
    page.locator("#plot").dispatch_event("wheel", {"deltaY": -250, "clientX": 700, "cancelable": True})
    assert window(page)[0] == pytest.approx(length / np.e, rel=0.02)
    page.press("#plot", "0")
    assert window(page) == (whole, 0)


def test_a_command_leads_to_its_call_and_back_by_keyboard_alone(page):
    page.locator("#kernel-table tr", has_text="tiled").locator(".locate").press("Enter")
    assert selected(page) == "tiled"
    assert "256×256 in groups of 16×16" in page.inner_text("#selection")
    page.keyboard.press("Enter")
    assert selected(page) == "clEnqueueNDRangeKernel"
    assert "<tiled>" in page.inner_text("#selection code")
    page.keyboard.press("ArrowLeft")
    assert selected(page) == "clSetKernelArg"
    for key in ("ArrowRight", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    assert selected(page) == "device-to-host"
    page.click("#selection button:has-text('Its call')")
    assert selected(page) == "clEnqueueReadBuffer"


def test_a_click_selects_the_span_that_is_drawn_under_it(browse, tmp_path):
    process = MadeUpProcess(tmp_path / "trace")
    for name in ("first", "second"):
        process.launch(process.shape(process.kernel(name)), 1_000_000)
    page = browse(rendered(process.finish(), tmp_path / "page.html"))
    box = page.locator("#plot").bounding_box()
    colours = set()
    for name, x in (("first", 600), ("second", box["width"] - 100)):
        at = {"x": x, "y": box["height"] - 18}
        colours.add(page.evaluate(PIXEL, at))
        page.locator("#plot").click(position=at)
        assert selected(page) == name
        assert "1.00 ms" in page.inner_text("#selection")
    assert len(colours - {"0,0,0,0"}) == 2


def test_theme_follows_the_system_and_can_be_switched(browse, pipeline_page):
    page = browse(pipeline_page, color_scheme="dark", viewport={"width": 420, "height": 800})
    lightness = "+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"
    assert page.evaluate(lightness) < 40
    page.press("#theme", "Enter")
    assert page.evaluate(lightness) > 220
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_source_logs_and_range_names_stay_text(page):
    text = page.text_content("main")
    assert "// </script><script>document.title = 'ran'</script> \\x1b[31m \\xff" in text
    assert "</script><b>[red]unbuildable" in page.text_content("#builds pre")
    assert page.locator("main img, main script").count() == 0
    for name in ("=1+1 </script><img src=x>", "[bold]\\x1b[31m\\xff"):
        assert name in page.text_content("#range-table")
        page.fill("#find", name)
        page.press("#find", "Enter")
        assert selected(page) == name
    assert page.title() != "ran"


def test_names_of_kernels_devices_and_commands_stay_text(browse, tmp_path):
    name = "\"'></script><img src=x>{{ 1 }}\x1b[2J\u202e"
    process = MadeUpProcess(tmp_path / "a trace é", command=(name.encode() + b"\xff",), device=name)
    for options in (name.encode(), b"\xff"):
        process.launch(process.shape(process.kernel(name, options=options)))
    path = rendered(process.finish(), tmp_path / "page.html")
    assert re.fullmatch(rb"[\n -~]*", path.read_bytes())
    page, shown = browse(path), "\"'></script><img src=x>{{ 1 }}\\x1b[2J\\u202e"
    assert page.locator("img").count() == 0
    assert shown in page.text_content("#kernel-table")
    page.press("#plot", "ArrowRight")
    assert selected(page) == shown


def test_untimed_commands_and_a_call_that_hung_are_on_the_timeline(browse, tmp_path):
    process = MadeUpProcess(tmp_path / "trace")
    process.launch(process.shape(process.kernel("stuck")), outcome=None)
    process.add("in_flight", function="clFinish", thread=1, start_ns=process.now_ns)
    page = browse(rendered(process.finish(complete=False), tmp_path / "page.html"))
    assert "is incomplete" in page.inner_text("header")
    page.press("#plot", "ArrowRight")
    assert "unfinished" in page.inner_text("#selection")
    assert "Duration" not in page.inner_text("#selection")
    for key in ("Enter", "ArrowRight"):
        page.press("#plot", key)
    assert "did not return" in page.inner_text("#selection")


def test_a_trace_with_no_process_gives_a_page_that_says_so(browse, tmp_path):
    page = browse(
        rendered(pyanalysis.trace.storage.folder.create(tmp_path / "trace"), tmp_path / "page.html")
    )
    assert "No OpenCL call" in page.inner_text("header")


def test_ranks_get_their_tables(tmp_path):
    for rank in range(3):
        process = MadeUpProcess(tmp_path / "trace", pid=100 + rank)
        process.rows["process"][0] |= {"rank": rank, "ranks": 3}
        process.launch(process.shape(process.kernel("step")), 4_000_000 if rank == 2 else 1_000_000)
        process.finish()
    stream = io.StringIO()
    html.write(pyanalysis.analyse(tmp_path / "trace"), stream)
    row = re.search(r'id="imbalance-table".*?device time(.*?)</tr>', stream.getvalue(), re.DOTALL)[1]
    assert re.findall(r'data-value="([\d.]+)"', row) == ["1000000", "1000000", "4000000", "2", "2.0"]


def test_a_million_launches_fit_in_15_mb_each_with_its_call(browse, tmp_path):
    durations = long_trace(tmp_path / "trace", 1_000_000)
    path = rendered(tmp_path / "trace", tmp_path / "page.html")
    assert path.stat().st_size < 15e6
    page = browse(path)
    page.locator("#kernel-table tr", has_text="odd").locator(".locate").click()
    facts = page.inner_text("#selection")
    launch = int(re.search(r"Launch\s+(\d+)", facts)[1])
    assert durations[1::2][launch] == pytest.approx(durations[1::2].max(), rel=0.002)
    page.press("#plot", "Enter")
    assert selected(page) == "clEnqueueNDRangeKernel"


def test_spans_beyond_the_page_limits_are_merged_and_still_add_up(browse, tmp_path, monkeypatch):
    for name, value in {
        "MAX_COMMANDS": 100,
        "_MERGED_COMMANDS": 100,
        "MAX_CALLS": 100,
        "_LONG_SPANS": 100,
    }.items():
        monkeypatch.setattr(lanes, name, value)
    durations = long_trace(tmp_path / "trace", 20_000)
    page = browse(rendered(tmp_path / "trace", tmp_path / "page.html"))
    assert "short ones stand together in blocks" in page.inner_text("#timeline")
    found = page.evaluate(LANE_SUMS)
    assert [members for _, members, _, _ in found] == [20_000, 40_000, 20_000]
    assert found[-1] == [100, 20_000, durations.sum(), True]


def test_times_are_rounded_until_the_timeline_fits(tmp_path):
    long_trace(tmp_path / "trace", 11_000, median_ns=1_000_000)
    packed = packing.pack(pyanalysis.open(tmp_path / "trace"), pyanalysis.analyse(tmp_path / "trace"), 40_000)
    assert packed.tick_ns > 1
    assert len(packed.data) <= 40_000 * 4 / 3 + 4
