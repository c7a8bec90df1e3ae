from pathlib import Path

import pytest

from tests.pages.browsing import chromium, opened
from tests.support import ROOT, clprof
from tests.support.compiling import compile_c, made_once, shared_folder


@pytest.fixture(scope="session")
def pipeline():
    """pipeline.c, profiled: 3 threads, each with a queue and 6 steps of 2 launches and 2 transfers."""
    program = compile_c(Path(__file__).with_name("pipeline.c"), flags=(f"-I{ROOT}/pyanalysis/include",))
    return made_once(
        shared_folder() / "pages" / "pipeline", lambda path: clprof("run", "-o", path, "--", program)
    )


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def browse(browser):
    """Opens a page. The test fails if the page logs anything, raises, or asks for anything but itself."""
    visits = []

    def visit(path, **options):
        visits.append(opened(browser, path, **options))
        return visits[-1].page

    yield visit
    for one in visits:
        one.page.context.close()
        assert one.complaints == []
