"""Who is signed in, and what they are told."""

import re

import pytest
from fastapi import Cookie, FastAPI
from playwright.sync_api import expect

from rna.server import Keys, create_router
from tests.server.console.browsing import later, press
from tests.server.desk import REFUND
from tests.server.hosting import ADMIN, CUSTOMER, REVIEWER

pytestmark = pytest.mark.xdist_group("browser")


def test_a_revoked_tab_signs_out_and_never_becomes_another_tab(page, visit, url, store):
    operator = page.context.new_page()
    operator.goto(f"{url}/console/#token={Keys(store).create(ADMIN)}")
    expect(operator.locator(".who")).to_have_text("admin-1")
    assert "token" not in operator.url
    key = visit(url)
    page.get_by_label("Text").fill("half a thought")
    Keys(store).revoke(key)
    later(page)
    expect(page.get_by_text("The key of reviewer-1 no longer works.")).to_be_visible()
    page.reload()
    page.get_by_label("API key").fill(Keys(store).create(REVIEWER))
    press(page, "Sign in")
    expect(page.locator(".who")).to_contain_text("reviewer-1")
    expect(page.get_by_label("Text")).to_have_value("half a thought")


def test_refusals_are_worded_for_a_browser_and_an_outage_keeps_the_page(page, visit, url, desk):
    asked = desk.agent.run(REFUND, principal=CUSTOMER).escalations[0]
    visit(url, "episodes", CUSTOMER)
    expect(page.get_by_role("alert")).to_contain_text("Your key may not read episodes.")
    visit(url, f"inbox/{asked.id}")
    page.route(
        "**/v1/**",
        lambda route: route.abort() if route.request.method == "GET" else route.continue_(),
    )
    desk.agent.decide(asked.id, "reject", by=ADMIN)
    press(page, "Approve")
    expect(page.locator("form > .problem")).to_have_text(
        f"Escalation {asked.id} is already decided by admin-1."
    )
    expect(page.locator("#offline")).to_be_visible()
    page.unroute("**/v1/**")
    later(page)
    expect(page.get_by_text("Rejected by admin-1")).to_be_visible()
    expect(page.locator("#offline")).to_be_hidden()


def test_it_works_under_a_hosts_prefix_and_cookie_in_either_theme(page, serve, desk):
    def signed_in(user: str | None = Cookie(None)):
        return REVIEWER if user else None

    app = FastAPI()
    app.include_router(create_router(desk.agent, principal=signed_in), prefix="/agent")
    url = serve(app)
    desk.agent.run(REFUND, principal=CUSTOMER)
    page.context.add_cookies([{"name": "user", "value": "yes", "url": url}])
    page.emulate_media(color_scheme="dark")
    page.goto(f"{url}/agent/console/#/inbox")
    expect(page.locator("html")).to_have_css("background-color", re.compile(r"rgb\(\d\d,"))
    press(page, "Switch theme")
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", re.compile(r"rgb\(2\d\d,"))
    press(page, "Approve")
    expect(page.get_by_text("by reviewer-1")).to_be_visible()
    assert len(desk.refunds) == 1
