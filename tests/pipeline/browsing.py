"""The console in the machine's own headless Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

PATIENCE_MS = 90_000
_OFFLINE = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync")


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    assert program, "The console's tests need chromium on PATH. `make test` installs it."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        yield browser
        browser.close()


class Tab:
    """Notes every request, and every script error or breach of the page's policy."""

    def __init__(self, browser, url, **options):
        self.url, self.requests, self.faults = url, [], []
        self.page = browser.new_page(**options)
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("console", self._note)

    def _note(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.faults.append(message.text)

    def open(self, address):
        self.page.goto(f"{self.url}/console/#/{address}")

    def give(self, token):
        self.page.get_by_label("Token", exact=True).fill(token)
        self.press("Use token")

    def sign_in(self, token, address=""):
        self.open(address)
        self.give(token)
        self.page.get_by_role("heading", name="Sign in").wait_for(state="detached")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)
