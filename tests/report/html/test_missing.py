"""What failed stands at the top, and what is missing says why and what to run."""

import shlex
import shutil
from dataclasses import replace

from playwright.sync_api import expect

import pyanalysis
from pyanalysis.profile.accesses import Failure
from pyanalysis.trace.results import SectionStatus
from tests.report.made_up import MadeUpProcess
from tests.support import clprof


def run_the_command_in(notice):
    program, *words = shlex.split(notice.locator(".command code").inner_text())
    assert program == "clprof"
    return clprof(*words)


def test_a_failed_build_stands_at_the_top_and_leads_to_its_log(page):
    notice = page.locator("header .failure")
    expect(notice).to_be_in_viewport()
    assert "</script><b>[red]unbuildable" in notice.inner_text()
    for link in (notice.locator("a"), page.locator(".finding", has_text="failed-call").locator("a")):
        link.click()
        expect(page.locator(":target pre")).to_be_in_viewport()
        assert "unbuildable" in page.inner_text(":target pre")


def test_failed_launches_stand_at_the_top_and_lead_to_their_calls(show, tmp_path):
    process = MadeUpProcess(tmp_path / "trace")
    shape = process.shape(process.kernel("solve"))
    for outcome in ("completed", "rejected", "failed", "rejected", "completed"):
        process.launch(shape, outcome=outcome)
    page = show(pyanalysis.analyse(process.finish()))
    refused, ended = page.locator("header .failure").all()
    assert "refused 2 launches: CL_INVALID_KERNEL_ARGS" in refused.inner_text()
    refused.locator("a").click()
    expect(page.locator(":target pre")).to_be_in_viewport()
    assert page.inner_text(":target pre").startswith("clEnqueueNDRangeKernel(")
    page.click(":target .locate")
    assert "CL_INVALID_KERNEL_ARGS" in page.inner_text("#selection")

    assert "1 launch of solve ended with an error" in ended.inner_text()
    ended.locator("a").click()
    expect(page.locator("#selection b")).to_have_text("clEnqueueNDRangeKernel")
    page.keyboard.press("Enter")
    assert "State failed" in " ".join(page.inner_text("#selection").split())
    assert "clprof run -- ./app" in page.inner_text("#profiles")


def test_the_commands_for_a_pending_profile_and_a_missing_roofline_add_them(show, pipeline, tmp_path):
    trace = shutil.copytree(pipeline, tmp_path / "a trace")
    for profile in pyanalysis.analyse(trace).profiles:
        shutil.rmtree(profile.tables.path, ignore_errors=True)

    def of_tiled():
        return show(pyanalysis.analyse(trace).only("tiled"))

    page = of_tiled()
    page.locator("#profile-table").get_by_text("not replayed").first.click()
    assert "the trace has not been replayed" in page.inner_text(":target")
    clprof(*shlex.split(page.inner_text(":target code"))[1:], "--sections", "timing")

    page = of_tiled()
    assert page.locator("#pending, .roofline").count() == 0
    assert "--sections accesses" in page.locator(".no-picture").first.inner_text()
    assert "peaks have not been measured" in page.inner_text(".no-roofline")
    run_the_command_in(page.locator(".no-roofline"))

    page = of_tiled()
    assert page.locator(".no-roofline, .no-picture").count() == 0
    assert page.locator(".dot:visible").count() == page.locator(".profile").count() > 0


def test_what_no_replay_would_add_gives_its_reason_and_no_command(show, tuner):
    like = tuner.profiles[0]
    sections = tuple(
        SectionStatus(one.name, "skipped") if one.name == "accesses" else one for one in like.sections
    )
    failure = Failure(reason="it has no <source>", file=None, line=None)
    binary = replace(like, roofline=None, totals=None, lines=(), failure=failure, sections=sections)
    untimed = replace(tuner.profiles[1], roofline=None, device_ns=None)
    page = show(replace(tuner, profiles=(binary, untimed)))
    assert page.locator(".no-roofline").all_inner_texts() == [
        f"No roofline for {tuner.kernels[0].label}: it has no <source>.",
        f"No roofline for {tuner.kernels[1].label}: the device gave no valid time.",
    ]
    assert page.inner_text(".no-picture").endswith("touches: it has no <source>.")


def test_an_access_without_room_for_its_picture_names_the_page_that_has_it(show, tuner):
    like = tuner.profiles[0]
    sites = tuple(replace(like.lines[0], line=line) for line in (13, 14, 15, 16, 17) for _ in range(4))
    report = replace(tuner, profiles=(replace(like, kernel="busy", lines=sites), *tuner.profiles[1:]))
    page = show(report)
    notes = page.locator(".no-picture").all_text_contents()
    assert len(notes) + page.locator(".profile").first.locator(".wave").count() == len(sites)
    assert notes
    assert all("room only for" in note and "-k busy --format html" in note for note in notes)
    page = show(replace(report, profiles=report.profiles[:1]))
    assert page.locator(".wave").count() == len(sites)
