"""Links, Back, and what a reload keeps."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

import pyanalysis
from tests.report.made_up import MadeUpProcess

SETTLED = (
    "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done, 30))))"
)


def back(page):
    page.go_back()
    page.evaluate(SETTLED)


def there_and_back(page, control):
    """How far the control stands from where it stood, after following it and after Back."""
    control.evaluate("one => one.scrollIntoView({ block: 'center' })")
    before = control.bounding_box()["y"]
    control.click()
    page.evaluate(SETTLED)
    away = control.bounding_box()["y"] - before
    back(page)
    return away, control.bounding_box()["y"] - before


def test_back_returns_to_the_reader_after_every_kind_of_link_and_after_locate(page):
    page.evaluate("all('#summary details').forEach(one => one.open = true)")
    page.click("nav a[href='#timeline']")
    for selector in (
        "#kernel-table .locate",
        "#selection a",
        "header .failure a",
        ".finding a.place",
        ".bars a",
        "#kernel-table a",
        "#profile-table a",
        ".roofline .dot:visible",
        ".key a",
        "#failures .locate",
    ):
        away, returned = there_and_back(page, page.locator(selector).first)
        assert abs(away) > 100, selector
        assert returned == pytest.approx(0, abs=1), selector
    page.evaluate("scrollTo(0, 1500)")
    box = page.locator("nav a[href='#host']").bounding_box()
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    back(page)
    assert page.evaluate("scrollY") == pytest.approx(1500, abs=1)
    page.go_forward()
    expect(page.locator("#host h2").first).to_be_in_viewport()


def test_back_finds_the_place_although_a_profile_above_it_was_opened(show, tuner):
    page = show(tuner)
    page.locator(".profile > summary").nth(5).click()
    link = page.locator(".profile").nth(5).locator(".permalink")
    link.evaluate("(one, id) => one.href = `#${id}`", page.locator(".profile").nth(3).get_attribute("id"))
    assert there_and_back(page, link)[1] == pytest.approx(0, abs=1)
    assert page.locator(".profile").nth(3).evaluate("one => one.open")


def test_the_theme_survives_a_reload_until_it_is_the_systems_again(browse, pipeline_page):
    page, theme = browse(pipeline_page, color_scheme="light"), "document.documentElement.dataset.theme"
    page.click("#theme")
    page.reload()
    assert page.evaluate(theme) == "dark"
    page.click("#theme")
    page.emulate_media(color_scheme="dark")
    page.reload()
    assert page.evaluate(theme) == "dark"


def test_each_profile_has_an_address_that_opens_it_even_where_hosts_share_a_pid(show, tuner):
    twin = replace(tuner.profiles[5], process_folder="100 on é#2", launch_index=77)
    page = show(replace(tuner, profiles=(*tuner.profiles, twin)))
    addresses = page.locator(".profile .permalink").evaluate_all("all => all.map(one => one.href)")
    assert len(set(addresses)) == len(tuner.profiles) + 1
    page.locator(".profile .permalink").last.click()
    assert page.url == addresses[-1]
    page.reload()
    expect(page.locator(".profile[open]:target > summary")).to_contain_text("launch 77,")
    expect(page.locator(".profile:target .tile").first).to_be_in_viewport()


def test_a_filter_agrees_with_its_box_and_ignores_buttons(show, tuner):
    page = show(tuner)
    box, rows = page.locator("[data-table=kernel-table]"), page.locator("#kernel-table tbody tr:visible")
    box.fill("locate")
    assert rows.count() == 0
    # Builds 7 to 13, though no short label names this option.
    box.fill("tile_k=16")
    assert rows.count() == 7
    rows.first.locator("a").click()
    back(page)
    assert (box.input_value(), rows.count()) == ("tile_k=16", 7)

    page.evaluate("location = 'about:blank'")
    page.wait_for_url("about:blank")
    back(page)
    assert rows.count() == {"tile_k=16": 7, "": 14}[box.input_value()]

    box.fill("tile_k=16")
    page.locator(".bars a").first.click()
    assert (box.input_value(), rows.count()) == ("", 14)
    back(page)
    assert rows.count() == {"tile_k=16": 7, "": 14}[box.input_value()]


def test_a_launch_leads_to_the_figures_of_its_own_shape(show, tuner, tmp_path):
    process = MadeUpProcess(tmp_path / "trace")
    kernel = process.kernel("step")
    for items in (4096, 2048, 2048, 2048, 1024):
        process.launch(process.shape(kernel, items, 64), items * 100)
    report = pyanalysis.analyse(process.finish())
    (step,) = report.kernels
    like = replace(tuner.profiles[0], kernel="step", kernel_id=step.id)
    profiles = (
        replace(like, checkpoint=index, launch_index=index, shape=step.shape((items,), (64,)))
        for index, items in ((0, 4096), (1, 2048), (3, 2048))
    )
    page = show(replace(report, profiles=tuple(profiles)))
    page.click("#kernel-table .locate")
    for expected in ("launch 0,", "launch 1,", "launch 1,", "launch 3,", "1024"):
        page.get_by_text("This kernel's figures").click()
        expect(page.locator(".profile:target > summary, #shape-table tr:target")).to_contain_text(expected)
        expect(page.locator(":target")).to_be_in_viewport()
        page.press("#plot", "ArrowRight")
