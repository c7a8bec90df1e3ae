import pytest

from pyanalysis.report import html
from tests.report.html.browsing import chromium, opened
from tests.report.tuner import profiled_tuner
from tests.support import clprof
from tests.support.compiling import made_once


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


@pytest.fixture
def show(browse, tmp_path):
    def shown(report, **options):
        with (tmp_path / "page.html").open("w") as stream:
            html.write(report, stream)
        return browse(tmp_path / "page.html", **options)

    return shown


@pytest.fixture(scope="module")
def pipeline_page(pipeline):
    return made_once(
        pipeline.with_suffix(".html"), lambda path: clprof("report", pipeline, "--format", "html", "-o", path)
    )


@pytest.fixture
def page(browse, pipeline_page):
    return browse(pipeline_page)


@pytest.fixture(scope="module")
def tuner(pipeline, tmp_path_factory):
    return profiled_tuner(tmp_path_factory.mktemp("tuner"), pipeline)
