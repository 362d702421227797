"""Rendering of reports in headless Chromium."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
VIEWPORT_TEXT_SCRIPT = """() => [...document.querySelectorAll("h1, p, li")]
    .filter(e => e.getBoundingClientRect().bottom <= innerHeight).map(e => e.innerText).join(" ")"""
IMAGE_COUNT_SCRIPT = "() => [...document.images].filter(image => image.naturalWidth > 0).length"


class RenderedPage(NamedTuple):
    """What a browser shows of a page."""

    viewport_text: str  # visible without scrolling, at 1280 x 720
    body_text: str
    image_count: int  # of those that were decoded


def open_report(path: Path) -> RenderedPage:
    """Render the HTML file at `path`, and assert that it has no scripts, errors or subrequests."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_ARGUMENTS)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        events = []
        for event_type in ("console", "pageerror", "dialog", "request"):
            page.on(event_type, lambda event: events.append(getattr(event, "url", event)))
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        assert page.locator("script").count() == 0
        return RenderedPage(
            viewport_text=page.evaluate(VIEWPORT_TEXT_SCRIPT),
            body_text=page.inner_text("body"),
            image_count=page.evaluate(IMAGE_COUNT_SCRIPT),
        )
