"""Steps that the tests of several views take in a page."""

import csv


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
