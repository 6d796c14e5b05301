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
