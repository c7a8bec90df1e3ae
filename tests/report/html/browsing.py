"""Headless Chromium, for the tests and the benchmark of the HTML report."""

import contextlib
import os
import shutil
from dataclasses import dataclass

from playwright.sync_api import Page, sync_playwright

_FLAGS = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
_TIMEOUT_MS = 120_000


@dataclass
class Visit:
    page: Page
    complaints: list


@contextlib.contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "install Chromium, or set CHROMIUM to its program"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS, timeout=_TIMEOUT_MS)
        with contextlib.closing(browser):
            yield browser


def opened(browser, path, **options):
    """Returns once the timeline, if there is one, has been drawn."""
    page = browser.new_page(**{"viewport": {"width": 1280, "height": 900}, "offline": True} | options)
    page.set_default_timeout(_TIMEOUT_MS)
    complaints, address = [], path.resolve().as_uri()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("dialog", lambda dialog: complaints.append(dialog.message))
    page.on("request", lambda request: request.url == address or complaints.append(request.url))
    page.goto(address)
    if options.get("java_script_enabled", True) and page.locator("#timeline").count():
        page.wait_for_selector("#timeline[data-ready]", state="attached")
    return Visit(page, complaints)
