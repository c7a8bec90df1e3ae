"""Sampled time on the page."""

import pytest

from pyanalysis.profile.figure import Reading
from pyanalysis.report.html import tiles
from tests.report.timed import timed
from tests.support.profiles import blank_profile


def row(page, line):
    return page.locator(f".listing tr[id$='-0-{line}']")


def widths(bars):
    return bars.evaluate_all("all => all.map(one => one.getBoundingClientRect().width)")


def test_a_lines_bar_is_its_share_split_by_stall_and_no_code_is_not_zero(show, pipeline):
    page = show(timed(pipeline))
    times = [row(page, line).locator(".time").inner_text().strip() for line in (2, 3, 5, 6)]
    assert times == ["0%", "", "60%", "30%"]
    assert row(page, 6).locator(".stall").inner_text() == "barrier"
    (track,) = widths(row(page, 5).locator(".heat-bar"))
    parts = widths(row(page, 5).locator(".heat-bar > span > span"))
    assert parts == pytest.approx([0.54 * track, 0.06 * track], abs=0.5)


def test_a_hot_line_leads_to_its_source_and_unfolds_its_instructions(show, pipeline):
    page = show(timed(pipeline))
    barrier = page.locator(".sites .machine-code tr", has_text="BAR.SYNC")
    assert not barrier.is_visible()
    page.locator(".top-lines a", has_text="k.cl:6").click()
    assert "barrier(" in page.inner_text("tr:target")
    assert barrier.inner_text().split() == ["30%", "0030", "BAR.SYNC", "0x0", "barrier", "100%"]
    row(page, 6).locator(".unfold").click()
    assert not barrier.is_visible()
    assert page.evaluate("all('a').filter(link => !byId(link.getAttribute('href').slice(1))).length") == 0


def test_a_loops_total_stands_at_its_for_and_users_text_stays_text(show, pipeline):
    page = show(timed(pipeline, on_cpu=True))
    assert row(page, 4).locator("td").last.locator("xpath=preceding-sibling::td[1]").inner_text() == "90%"
    assert "</script><img src=x>" in row(page, 5).inner_text()
    assert "</script><img src=x>" in page.inner_text(".sites:not([hidden]) .machine-code")
    assert page.locator("img").count() == 0


def test_code_with_no_lines_is_shown_in_order_without_scripts(show, pipeline):
    page = show(timed(pipeline, has_lines=False, padding=1000), java_script_enabled=False)
    rows = page.locator(".whole-code tr").all_inner_texts()
    opcodes = [word for text in rows for word in ("LDG", "998 instructions", "BAR", "STG") if word in text]
    assert opcodes == ["LDG", "998 instructions", "BAR", "STG"]
    assert page.locator(".whole-code tr").first.is_visible()


@pytest.mark.parametrize(("bound", "has_tile"), [("memory", True), ("latency", False)])
def test_no_tile_offers_latency_as_a_cause(bound, has_tile):
    assert (
        bool(tiles.of_profile(blank_profile(figures={"bound": Reading(bound)}), from_hardware=False))
        == has_tile
    )
