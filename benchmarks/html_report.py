"""The size of the HTML report of a million launches, and the time that Chromium takes to open it.

    python -m benchmarks.html_report [TRACE]

Wanted: under 15 MB, and 3 s until the timeline is drawn. The time also stands as a ratio to that of a page of
ten launches in the same run. Without TRACE, one is made up, with two `clSetKernelArg` for each launch.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pyanalysis
from benchmarks.running import BenchmarkError
from pyanalysis.export import perfetto
from pyanalysis.report import html
from tests.report.html.browsing import chromium, opened
from tests.report.long_trace import long_trace

MAX_BYTES = 15e6
MAX_SECONDS = 3
RUNS = 5


def write_page(trace: Path, page: Path) -> float:
    start = time.perf_counter()
    with page.open("w") as stream:
        html.write(pyanalysis.analyse(trace), stream)
    return time.perf_counter() - start


def opening_seconds(browser: Any, page: Path) -> float:
    """By the page's own clock, which starts when the browser is sent to it."""
    visit = opened(browser, page)
    seconds = visit.page.evaluate("performance.getEntriesByName('timeline drawn')[0].startTime") / 1000
    visit.page.context.close()
    if visit.complaints:
        raise BenchmarkError(f"{page}: {visit.complaints}")
    return float(seconds)


def main() -> int:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = Path(name)
        trace = Path(sys.argv[1]) if sys.argv[1:] else folder / "long"
        small, large = folder / "small.html", folder / "large.html"
        if not sys.argv[1:]:
            long_trace(trace, 1_000_000)
        long_trace(folder / "short", 10)
        write_page(folder / "short", small)
        writing_s, page_bytes = write_page(trace, large), large.stat().st_size
        times = [(opening_seconds(browser, small), opening_seconds(browser, large)) for _ in range(RUNS)]
        floor_s, opening_s = map(statistics.median, zip(*times, strict=True))
        start = time.perf_counter()
        with (folder / "export").open("wb") as stream:
            perfetto.write(pyanalysis.open(trace), stream)
            exported = f"{stream.tell() / 1e6:.0f} MB, written in {time.perf_counter() - start:.1f} s"
    print(f"HTML: {page_bytes / 1e6:.1f} MB, written in {writing_s:.1f} s")
    print(f"      opens in {opening_s:.2f} s, {opening_s / floor_s:.1f} times a page of ten launches")
    print(f"Perfetto: {exported}")
    return int(page_bytes >= MAX_BYTES or opening_s >= MAX_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
