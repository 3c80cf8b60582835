"""A real browser, and what tests read from a page in it."""

import os
import shutil

import pytest

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
)


def open_browser(profile):
    """Selenium's driver for the Chromium on PATH. With both paths given it downloads nothing."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def texts(browser, selector):
    """The text of each visible element that matches, as it is drawn."""
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter(each => each.checkVisibility()).map(each => each.innerText)"""
    return browser.execute_script(script, selector)


def set_screen(browser, width, scheme="light"):
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


def past_the_edge(browser, selector):
    """The classes of the elements that match and reach out of the window."""
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter(each => each.getBoundingClientRect().right > document.body.clientWidth)
        .map(each => each.className)"""
    return browser.execute_script(script, selector)
