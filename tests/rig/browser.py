"""Driving the viewer in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

NEEDS_A_BROWSER = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH"),
]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=30_000)


def press(page, keys):
    page.wait_for_load_state()
    for key in keys.split():
        page.keyboard.press(key)


def click(page, name, within=None, role="button"):
    """On the first control of that name, which must load a page."""
    with page.expect_navigation():
        (within or page).get_by_role(role, name=name, exact=True).first.click()


def follow(page, name, within=None):
    click(page, name, within, "link")


def item(page, text):
    return page.locator("[data-item]", has_text=text).first
