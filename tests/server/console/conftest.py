import pytest
from playwright.sync_api import expect, sync_playwright

from rna.server import Keys
from tests.server.hosting import REVIEWER
from tests.support.servers import require

expect.set_options(timeout=20_000)

# Notes any element that a document's markup became, in whichever view and however briefly. Also
# lets a test move the page's clock on, so that it need not wait for the next poll.
WATCH = """
new MutationObserver(() => {
  if (document.querySelector("body script, img[onerror]") || window.pwned) console.error("markup");
}).observe(document, {childList: true, subtree: true});
window.skipped = 0;
Date.now = ((now) => () => now() + window.skipped)(Date.now);
"""


@pytest.fixture(scope="package")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as it:
        yield it


@pytest.fixture
def page(browser, serve):
    """It asks for ``serve`` so as to close before the servers do."""
    faults = []

    def logged(message):
        if message.type == "error" and not any(s in message.text for s in ("status of 4", "net::")):
            faults.append(message.text)

    def requested(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:")):
            faults.append(request.url)

    with browser.new_context(timezone_id="America/New_York") as context:
        context.set_default_timeout(20_000)
        context.add_init_script(WATCH)
        context.on("console", logged)
        context.on("request", requested)
        context.on("weberror", lambda error: faults.append(error.error))
        yield context.new_page()
    assert faults == []


@pytest.fixture
def visit(page, store):
    """Opens a view in a tab that holds a new key of the principal's, and gives that key."""

    def visit(url, view="", principal=REVIEWER, page=page, store=store):
        key = Keys(store).create(principal)
        page.goto(f"{url}/console/icon.svg")
        page.evaluate("key => sessionStorage.setItem('rna-token:/v1/', key)", key)
        page.goto(f"{url}/console/#/{view}")
        expect(page.locator("#view:not([aria-busy]) > *").first).to_be_visible()
        return key

    return visit
