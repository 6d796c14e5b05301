"""Steps that the tests of several views take in a page."""

import contextlib
import csv
import time
from urllib.parse import urlsplit

from harness.serving import PATIENCE_S


@contextlib.contextmanager
def strict_page(browser, errors, **options):
    """In another time zone than the site's. An error or an outside request fails the test."""

    def on_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            errors.append(f"asked for {request.url}")

    options = {"viewport": {"width": 1100, "height": 800}} | options
    with browser.new_context(
        timezone_id="Asia/Tokyo", ignore_https_errors=True, **options
    ) as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", on_request)
        yield page
        assert errors == []


@contextlib.contextmanager
def held(page, path):
    """The page's next request for this path of the API is not answered until the block ends."""
    waiting = []
    page.route(f"**/api/v1/{path}", lambda route: waiting.append(route), times=1)
    yield
    deadline = time.monotonic() + PATIENCE_S
    while not waiting and time.monotonic() < deadline:
        page.wait_for_timeout(10)
    waiting[0].continue_()


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    return started.value


def downloaded_rows(page, name):
    with download(page, name).path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 375")


def draw(page, button, corners, name):
    """Outlines a shape in Set up, by fractions of the canvas, then names it and saves."""
    page.get_by_role("button", name=button).click()
    editor = page.locator("#editor")
    box = editor.bounding_box()
    for x, y in [*corners, corners[0]]:
        editor.click(position={"x": x * box["width"], "y": y * box["height"]})
    page.keyboard.type(name)
    page.keyboard.press("Enter")
