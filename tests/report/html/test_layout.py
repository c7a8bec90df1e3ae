"""The roofline's dots, and the page on a telephone."""

from dataclasses import replace
from itertools import pairwise

import pytest

import pyanalysis
from tests.nvidia.recording import unpack
from tests.report.html.measuring import NARROW, WIDE, assert_fits, dot_targets
from tests.report.timed import timed
from tests.report.tuner import builds_that_fit


@pytest.mark.parametrize("viewport", [WIDE, NARROW])
def test_builds_at_one_place_each_get_a_named_dot_that_opens_their_profile(show, tuner, viewport):
    page = show(tuner, viewport=viewport)
    assert dot_targets(page) == page.locator(".profile").evaluate_all("all => all.map(one => one.id)")
    for build, dot in enumerate(page.locator(".dot:visible").all()):
        entry = page.locator(".key a").nth(build)
        assert dot.locator("text").text_content() == entry.locator("b").inner_text() == str(build + 1)
        assert builds_that_fit(entry.inner_text()) == builds_that_fit(dot.text_content()) == [build]
    dot.click()
    assert builds_that_fit(page.inner_text(".profile[open]:target > summary")) == [build]


def test_forty_dots_in_a_corner_stay_apart_and_those_with_room_stay_in_place(show, tuner):
    like = tuner.profiles[0]

    def placed(number, intensity, flops):
        roofline = replace(like.roofline, flops_per_byte=intensity, flops_per_second=flops)
        return replace(like, checkpoint=number, roofline=roofline, lines=())

    profiles = [placed(0, 1000, 1e9), *(placed(number, 0, 0) for number in range(1, 40))]
    page = show(replace(tuner, profiles=tuple(profiles)), viewport=NARROW)
    assert len(set(dot_targets(page))) == 40
    chart = page.locator(".roofline .chart:visible")
    tick = chart.locator(":scope > text[text-anchor=middle]").get_by_text("1000", exact=True)
    assert chart.locator(".dot circle").first.get_attribute("cx") == tick.get_attribute("x")


def test_at_390_pixels_everything_fits_and_can_be_read(browse, pipeline_page):
    page = browse(pipeline_page, viewport=NARROW)
    assert_fits(page)
    assert min(page.locator(f"{picture}:visible").count() for picture in (".segments", ".banks")) > 0


def test_at_390_pixels_the_timelines_ruler_has_several_labels_and_none_overlaps(browse, pipeline_page):
    page = browse(pipeline_page, viewport=NARROW)
    labels = page.evaluate("""async () => {
      const drawn = new Map(), pen = CanvasRenderingContext2D.prototype, {fillText} = pen;
      pen.fillText = function (text, x, y) {
        if (this.canvas.id == "plot" && y == RULER / 2) drawn.set(x, x + this.measureText(text).width);
        fillText.apply(this, arguments);
      };
      byId("theme").click();
      await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
      return [...drawn];
    }""")
    assert len(labels) > 1
    assert all(end < start for (_, end), (start, _) in pairwise(labels))


def test_a_gpus_stalls_and_machine_code_fit_390_pixels_under_the_fullest_top_bar(show, pipeline):
    page = show(timed(pipeline), viewport=NARROW)
    page.evaluate("byId('theme').before(...['Patches', 'Ranks'].map(name => element('a', name)))")
    page.evaluate("all('nav a:not([href])').forEach(one => one.href = '#top')")
    assert_fits(page)


@pytest.mark.parametrize("viewport", [WIDE, NARROW])
def test_an_h100s_trace_fits_with_its_counters_and_every_dot_opens_a_profile(show, tmp_path, viewport):
    page = show(pyanalysis.analyse(unpack(tmp_path)), viewport=viewport)
    assert_fits(page)
    targets = dot_targets(page)
    assert len(set(targets)) == 4
    assert set(targets) <= set(page.locator(".profile").evaluate_all("all => all.map(one => one.id)"))
    assert "25,395,485" in page.text_content("body")
