import pytest

from tests.report.html.browsing import chromium, opened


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
