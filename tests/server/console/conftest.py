"""One browser, one tab and one port serve every test, so that the console's files load once."""

import contextlib

import pytest
from playwright.sync_api import expect, sync_playwright

from rna.server import Keys, listen
from tests.server.hosting import REVIEWER, hosted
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
def listener():
    with listen("127.0.0.1", 0) as listener:
        yield listener


def cached(app):
    """Lets the browser keep the console's files without asking whether they have changed."""

    async def wrapped(scope, receive, send):
        async def rewritten(message):
            if "headers" in message:
                lasting = {b"no-cache": b"max-age=3600"}
                message["headers"] = [(k, lasting.get(v, v)) for k, v in message["headers"]]
            await send(message)

        await app(scope, receive, rewritten)

    return wrapped


@pytest.fixture
def serve(listener):
    """A test's first server gets the shared port."""
    shared = [listener]
    with contextlib.ExitStack() as servers:
        yield lambda app: servers.enter_context(
            hosted(cached(app), shared.pop().dup() if shared else None)
        )


@pytest.fixture(scope="package")
def tab():
    """The page, and the faults that it has shown."""
    faults, program = [], require("chromium")

    def logged(message):
        expected = any(each in message.text for each in ("status of 4", "net::ERR_"))
        if message.type == "error" and not expected:
            faults.append(message.text)

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=["--disable-gpu"]) as browser,
    ):
        context = browser.new_context(timezone_id="America/New_York")
        context.set_default_timeout(20_000)
        context.add_init_script(WATCH)
        # A request to another origin is an error here too, from the content security policy.
        context.on("console", logged)
        context.on("weberror", lambda error: faults.append(error.error))
        yield context.new_page(), faults


@pytest.fixture
def page(tab, serve):
    """It asks for ``serve`` so as to leave the console before the servers stop."""
    page, faults = tab
    faults.clear()
    yield page
    for other in page.context.pages[1:]:
        other.close()
    page.unroute_all()
    if "/console/" in page.url:
        with page.expect_navigation():
            page.evaluate("location.replace('icon.svg')")
        page.evaluate("sessionStorage.clear(); localStorage.clear()")
    page.context.clear_cookies()
    page.emulate_media(color_scheme="light")
    page.set_viewport_size({"width": 1280, "height": 720})
    assert faults == []


@pytest.fixture
def visit(page, store):
    """Opens a view in a tab that holds a new key of the principal's, and gives that key."""

    def visit(url, view="", principal=REVIEWER, page=page, store=store):
        key = Keys(store).create(principal)
        if page.url != (blank := f"{url}/console/icon.svg"):
            page.goto(blank)
        page.evaluate("key => sessionStorage.setItem('rna-token:/v1/', key)", key)
        page.goto(f"{url}/console/#/{view}")
        expect(page.locator("#view:not([aria-busy]) > *").first).to_be_visible()
        return key

    return visit
