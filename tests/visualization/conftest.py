"""Chromium, for the tests of the HTML pages."""

import shutil
from itertools import count

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LOAD_IDS = count()


# With session scope, Playwright's event loop would make `asyncio.run` fail in later tests.
@pytest.fixture(scope="module")
def tab():
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_page(offline=True)


@pytest.fixture
def open_page(tab):
    """Yield a function that loads a file. Any console message, CSP violation or other request fails the test."""
    events, allowed_urls = [], set()
    names = ["request", "console", "pageerror", "dialog"]

    def record_event(event):
        events.append(getattr(event, "url", event))

    def open_page(path, fragment="", width=1280):
        # A distinct query makes the browser load a new document, even if only the fragment differs.
        url = f"{path.as_uri()}?{next(LOAD_IDS)}"
        allowed_urls.add(url)
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(url + fragment)
        return tab

    for name in names:
        tab.on(name, record_event)
    yield open_page
    for name in names:
        tab.remove_listener(name, record_event)
    assert set(events) == allowed_urls
