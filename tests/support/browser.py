"""The machine's own Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.tools import system_program


@contextmanager
def chromium(home):
    """No asyncio loop can run in this thread meanwhile, so hold it for one test file at most."""
    program = system_program("chromium")
    with sync_playwright() as playwright:
        environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
        browser = playwright.chromium.launch(executable_path=program, env=environment, args=["--disable-gpu"])
        yield browser
        browser.close()
