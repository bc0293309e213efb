"""The console in a real browser. Documents, sources and questions all hold markup."""

import json
import re
import time
from zoneinfo import ZoneInfo

import pytest
from fastapi import Cookie, FastAPI
from playwright.sync_api import expect, sync_playwright

from rna import Feedback, tool
from rna.episodes.storage.schema import episodes, events
from rna.rollout import Rollouts
from rna.server import Keys, create_app, create_router
from tests.langchain import shop_graph
from tests.server.desk import ANSWERED, FEE, REFUND, SCRIPT, SLOW, UNCERTAIN, UNKNOWN, WINDOW
from tests.server.hosting import ADMIN, CUSTOMER, REVIEWER
from tests.support.agents import CLERK, replay_without_code, scripted, step
from tests.support.servers import require, wait_until
from tests.support.shop import CANCEL, LOOK, Shop

pytestmark = pytest.mark.xdist_group("browser")
expect.set_options(timeout=20_000)

# Notes any element that a document's markup became, in whichever view and however briefly.
WATCH = """
new MutationObserver(() => {
  if (document.querySelector("body script, img[onerror]") || window.pwned) console.error("markup");
}).observe(document, {childList: true, subtree: true});
"""


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as it:
        yield it


@pytest.fixture
def page(browser, serve):
    """It asks for ``serve`` so as to close before the servers do."""
    faults = []

    def logged(message):
        if message.type == "error" and "status of 4" not in message.text:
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
    def visit(url, view="", principal=REVIEWER):
        page.goto(f"{url}/console/#token={Keys(store).create(principal)}")
        expect(page.locator(".search")).to_be_visible()
        page.goto(f"{url}/console/#/{view}")

    return visit


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_reviewer_finds_an_episode_by_time_follows_a_claim_and_replays(page, url, desk, store):
    question = f"{ANSWERED} {SCRIPT}"
    wanted = desk.agent.run(question, principal=CUSTOMER).episode_id
    earlier = episodes.c.id == desk.agent.run(UNKNOWN, principal=CUSTOMER).episode_id
    with store._database.write() as connection:
        moved = {name: episodes.c[name] - 3600 * 10**6 for name in ("started", "ended")}
        connection.execute(episodes.update().where(earlier).values(moved))
    page.goto(url)
    page.get_by_label("API key").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("wrong, expired or revoked")
    page.get_by_label("API key").fill(Keys(store).create(REVIEWER))
    press(page, "Sign in")
    expect(page.locator("tbody tr")).to_have_count(2)

    minute = f"{store.summary(wanted).started.astimezone(ZoneInfo('Europe/Berlin')):%F %R}"
    page.get_by_label("Running at").fill(minute)
    press(page, "Search")
    expect(page.get_by_text("No episode matches")).to_be_visible()  # not at that time in New York
    page.get_by_label("Time zone").select_option("Europe/Berlin")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody time")).to_contain_text(minute)
    page.get_by_role("link", name=ANSWERED).click()

    expect(page.locator("h1")).to_have_text(question)
    expect(page.locator("mark")).to_have_text(WINDOW)
    page.get_by_role("button", name=FEE).click()
    expect(page.locator("[data-evidence=e3] mark")).to_have_text(FEE)
    expect(page.locator("mark")).to_be_in_viewport()
    expect(page.locator("[data-evidence=e3] p")).to_contain_text(SCRIPT)
    press(page, "Replay")
    expect(page.locator(".outcome")).to_contain_text("Identical.")
    assert len(desk.callers) == 1

    other = page.context.new_page()  # the link restores the selection, and the tab is signed in
    other.goto(page.url)
    expect(other.locator("mark")).to_have_text(FEE)
    press(other, "Sign out")
    expect(page.get_by_label("API key")).to_be_visible()


def test_the_plan_leads_to_calls_with_their_prompts_and_costs(page, visit, url, desk, store):
    result = desk.agent.run(ANSWERED, principal=CUSTOMER)
    visit(url, f"episodes/{result.episode_id}")
    assert "token" not in page.url
    expect(page.locator(".node.good")).to_have_count(3)
    expect(page.locator(".graph path")).to_have_count(1)
    page.get_by_role("button", name="get_order order").click()
    selected = page.get_by_role("region", name="The selected call")
    expect(selected).to_contain_text('"total": 129.5')
    expect(page.locator(".call")).to_have_count(result.cost.calls)
    expect(page.locator(".call", has_text="search_policies")).to_contain_text("$0.0004")
    page.locator(".call", has_text="reason.1/write.1").click()
    page.reload()
    expect(selected).to_contain_text(f"{SCRIPT}Returns are free")
    expect(selected.locator(".message", has_text="Reply").last).to_contain_text('"claims"')
    page.get_by_label("Every event").check()
    page.locator(".call", has_text="→ answered").click()
    press(page, "Agent")
    expect(page.get_by_role("cell", name="payments")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Export")
    assert replay_without_code(store, download.value.path()).identical


def test_an_approver_sees_the_exact_arguments_and_approves(page, visit, url, desk, store):
    escalation = desk.agent.run(f"{REFUND} {SCRIPT}", principal=CUSTOMER).escalations[0].id
    visit(url, "inbox")
    expect(page.locator(".count")).to_have_text("1")
    expect(page.locator(".arguments dd")).to_have_text(['"A-1042"', "129.5"])
    expect(page.get_by_role("region", name="Evidence")).to_contain_text(SCRIPT)
    page.get_by_label("Reason").fill(SCRIPT)
    page.keyboard.press("Enter")  # must not be taken for a decision
    assert desk.refunds == []
    page.get_by_role("button", name="Approve").dblclick()
    expect(page.get_by_text("by reviewer-1")).to_be_visible()
    expect(page.locator(".count")).to_be_empty()
    assert desk.refunds == [("A-1042", 129.5)]
    assert store.escalation(escalation).decision.reason == f"{SCRIPT}\n"
    page.get_by_role("link", name="ep-").click()
    expect(page.locator(".card", has_text="Decisions")).to_contain_text("by reviewer-1")


def test_an_edit_keeps_every_digit_and_shows_hidden_characters(page, visit, serve, store):
    paid = []

    @tool(effect="write", scopes={"refunds:issue"}, approval=True)
    def pay(account: int, memo: str, amount: int, rate) -> None:
        paid.append((account, memo, amount, repr(rate)))

    account, memo = 2**63 + 1, "invoice\u202e001"
    agent = scripted(
        store, [step("pay", "pay", account=account, memo=memo, amount=9, rate=1.0)], [pay]
    )
    agent.run("Pay", principal=CUSTOMER)
    visit(serve(create_app(agent)), "inbox")
    expect(page.locator(".arguments dd")).to_have_text(
        [str(account), r'"invoice\u202e001"', "9", "1.0"]
    )
    press(page, "Edit")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    editor = page.get_by_label("Arguments, as JSON")
    original = editor.input_value()
    editor.fill("{")
    press(page, "Submit the edit")
    expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    editor.fill(original.replace("1.0", "1.123456789012345678"))
    press(page, "Submit the edit")
    expect(page.get_by_role("alert")).to_contain_text("Put it in quotes")
    editor.fill(original.replace('"amount": 9', '"amount": "lots"'))
    press(page, "Submit the edit")
    expect(page.locator(".notice")).to_contain_text("was not used")
    press(page, "Edit")
    editor.fill(original.replace('"amount": 9', '"amount": 5'))
    press(page, "Submit the edit")
    expect(page.get_by_role("status")).to_contain_text("Edited. The episode is answered.")
    assert paid == [(account, memo, 5, "1.0")]


def test_a_sub_agent_and_a_failed_step_can_be_followed(page, visit, url, desk, store):
    @tool
    def broken() -> str:
        raise RuntimeError(SCRIPT)

    steps = [step("a", "support", question=ANSWERED), step("b", "broken"), step("c", "broken", "b")]
    front = scripted(store, steps, [desk.agent.as_tool(), broken])
    visit(url, f"episodes/{front.run('Help', principal=CUSTOMER).episode_id}")
    expect(page.locator(".node span")).to_have_text(["a · succeeded", "b · failed", "c · not run"])
    page.get_by_role("button", name="b · failed").click()
    expect(page.locator(".notice.bad")).to_contain_text(SCRIPT)
    page.locator(".call", has_text="Sub-agent support").click()
    page.get_by_role("region", name="The selected call").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(ANSWERED)
    expect(page.locator(".node.good")).to_have_count(3)
    expect(page.locator("mark")).to_have_text(WINDOW)


def test_the_keyboard_alone_rejects_an_uncertain_answer(page, visit, url, desk, store):
    desk.agent.run(REFUND, principal=CUSTOMER)
    episode_id = desk.agent.run(UNCERTAIN, principal=CUSTOMER).episode_id
    visit(url)
    page.keyboard.type("gi")
    expect(page.locator("h1")).to_have_text(REFUND)
    page.keyboard.type("j")
    page.keyboard.press("Enter")
    expect(page.locator("mark")).to_have_text(WINDOW)
    reject = page.get_by_role("button", name="Reject")
    for _ in range(10):
        if not reject.evaluate("button => button === document.activeElement"):
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Rejected.")
    assert store.summary(episode_id).status == "inconclusive"


def test_a_fork_opens_side_by_side_with_its_parent(page, visit, url, desk):
    visit(url, f"episodes/{desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id}")
    press(page, "Fork")
    page.get_by_label("Replace a tool's result").select_option(label="track (plan.1/step.parcel)")
    result = page.get_by_label("Its result")
    result.fill(json.dumps(json.loads(result.input_value()).replace("12", SCRIPT)))
    press(page, "Run the fork")
    change = page.locator(".change", has_text="step.parcel")
    expect(change.locator("del")).to_have_text("12")
    expect(change.locator("ins")).to_have_text(SCRIPT)
    expect(page.locator(".halves .badge")).to_have_text(["Answered", "Inconclusive"])
    folded = page.locator("details", has_text="calls only in A")
    expect(folded.get_by_role("link")).to_have_count(0)
    folded.locator("summary").click()
    expect(folded.get_by_role("link").first).to_have_text("Only in A")


def test_a_question_is_followed_labelled_and_counted(page, visit, url, desk, store):
    Rollouts(store).set("/answer", "canary", percent=20, by=SCRIPT)
    visit(url, "overview", ADMIN)
    expect(page.get_by_text("Nothing in this period")).to_have_count(3)
    press(page, "Ask")
    page.get_by_role("dialog").get_by_label("Question").fill(SLOW)
    page.get_by_role("dialog").get_by_role("button", name="Ask").click()
    expect(page.locator(".crumbs .badge")).to_have_text("Running")
    desk.ready.set()
    expect(page.locator(".answer")).to_have_text(WINDOW)
    visit(url, "inbox", ADMIN.model_copy(update={"id": "admin-2"}))
    press(page, "Wrong")
    expect(page.get_by_role("status")).to_contain_text("wrong")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".tile", has_text="error rate").locator("strong")).to_have_text("100%")
    expect(page.locator(".stages [aria-current=true]")).to_have_text("Canary 20%")
    page.get_by_role("link", name="1 answered").click()
    expect(page.locator("tbody tr")).to_contain_text([SLOW])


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


def test_a_crowded_inbox_shows_its_selection_and_is_one_stop_for_tab(page, visit, url, desk):
    asked = [desk.agent.run(REFUND, principal=CUSTOMER).escalations[0].id for _ in range(16)]
    visit(url, f"inbox/{asked[-1]}")
    expect(page.locator(".item[aria-current=true]")).to_be_in_viewport()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowUp")
    expect(page.locator(f"#{asked[-2]}")).to_be_focused()
    page.goto(f"{url}/console/#/inbox/{asked[0]}")
    expect(page.locator(".crumbs")).to_contain_text(asked[0])
    page.locator(f"#{asked[0]}").focus()
    for _ in range(3):  # the episode's link, the reason, and the first button
        page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Approve")).to_be_focused()
    page.keyboard.press("/")
    expect(page.get_by_label("Text")).to_be_focused()


def test_an_unknown_outcome_is_not_run_again_by_a_habitual_approve(page, visit, serve, store):
    paid = []

    @tool(effect="write", scopes={"pay"}, timeout=0.05)
    def pay() -> None:
        paid.append(1)
        time.sleep(0.3)

    agent = scripted(store, [step("pay", "pay")], [pay])
    episode_id = agent.run("Pay", principal=CLERK).episode_id
    visit(serve(create_app(agent)), "inbox", ADMIN)
    choices = ["It acted: give the result", "It did not: run it again", "Fail the step"]
    expect(page.locator("form button")).to_have_text(choices)
    press(page, choices[0])
    page.get_by_label("What it returned").fill('"receipt 7"')
    press(page, "Submit the edit")
    expect(page.locator(".crumbs")).to_contain_text("Edited")
    page.get_by_role("link", name=episode_id).click()
    expect(page.locator(".card", has_text="Decisions").locator("pre")).to_have_text('"receipt 7"')
    assert paid == [1]


def test_a_narrow_screen_shows_questions_and_the_selected_call(page, visit, url, desk):
    desk.agent.run(ANSWERED, principal=CUSTOMER)
    page.set_viewport_size({"width": 390, "height": 800})
    visit(url)
    assert page.locator("#bar").bounding_box()["height"] < 100
    expect(page.get_by_role("link", name=ANSWERED)).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name=ANSWERED).click()
    press(page, "Calls")
    page.locator(".call", has_text="get_order").click()
    expect(page.get_by_role("region", name="The selected call")).to_be_in_viewport(ratio=0.9)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_quote_far_down_the_evidence_is_shown_and_not_called_missing(page, visit, url, store):
    count = tool(lambda n: f"{n} left", name="count")
    steps = [step(f"s{n}", "count", n=n) for n in range(30)]
    scripted(store, steps, [count], score=0.5).run("Count", principal=CUSTOMER)
    page.set_viewport_size({"width": 1280, "height": 1400})
    visit(url, "inbox")
    page.locator(".beside").scroll_into_view_if_needed()
    expect(page.locator("mark")).to_be_in_viewport()
    expect(page.locator(".fault")).to_have_count(0)


def test_an_id_is_found_and_what_cannot_be_done_is_explained(page, visit, url, store):
    @tool
    def broken() -> str:
        raise RuntimeError("gateway down")

    agent = scripted(store, [step("a", "broken")], [broken])
    assert agent.run("Try", principal=CUSTOMER, episode_id="ticket-7").status == "failed"
    visit(url, principal=ADMIN)
    page.get_by_label("Text").fill("ticket-7")
    press(page, "Search")
    press(page, "Fork")
    expect(page.locator(".outcome")).to_contain_text("rna fork ticket-7")
    page.get_by_role("link", name="See the call").click()
    expect(page.get_by_role("region", name="The selected call")).to_contain_text("gateway down")
    store.erase("ticket-7")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("This episode was erased")
    expect(page.get_by_role("button", name="Try again")).to_have_count(0)


def test_an_edited_record_is_named_as_such_and_none_of_it_is_shown(page, visit, url, desk, store):
    episode_id = desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id
    with store._database.write() as connection:
        connection.execute(events.update().where(events.c.seq == 5).values(payload='{"result":9}'))
    visit(url, f"episodes/{episode_id}")
    expect(page.get_by_role("alert")).to_contain_text("This record fails its hash chain")
    expect(page.get_by_role("alert")).to_contain_text("event 5")
    expect(page.locator(".answer")).to_have_count(0)
    page.get_by_role("link", name="Back to the start").click()
    expect(page.locator("tbody tr")).to_have_count(1)


def test_a_turn_shows_its_reply_and_only_its_requester_is_offered_to_confirm(
    page, serve, visit, store
):
    script = [f"Which order? {SCRIPT}?", CANCEL, "I left it.", CANCEL, "W-1 is cancelled."]
    shop = Shop(store, script, cancel={"confirm": True})
    asker = REVIEWER.model_copy(update={"id": "ann", "scopes": REVIEWER.scopes | {"orders"}})
    url, replied = serve(create_app(shop.agent)), shop.say("Cancel it.", principal=asker)
    visit(url, f"episodes/{replied.episode_id}")
    expect(page.locator("p.answer")).to_have_text(replied.reply)
    expect(page.get_by_text("No answer")).to_have_count(0)

    waiting = shop.say("W-1", principal=asker)
    visit(url, f"episodes/{waiting.episode_id}")
    expect(page.locator("p.answer")).to_contain_text("Please confirm")
    page.get_by_role("link", name="Open in the inbox").click()
    expect(page.get_by_text("Only ann, who made the request, can confirm it.")).to_be_visible()
    expect(page.locator(".case form button")).to_have_text(["Reject"])
    press(page, "Reject")
    expect(page.get_by_text(f"by {REVIEWER.id} at")).to_be_visible()
    assert shop.cancelled == []

    (asked,) = shop.say("Try again.", principal=asker).escalations
    page.goto("about:blank")
    visit(url, f"inbox/{asked.id}", asker)
    press(page, "Confirm")
    expect(page.get_by_text("by ann at")).to_be_visible()
    assert shop.cancelled == ["W-1"]


def test_a_guarded_episode_shows_its_steps_and_feedback_and_is_approved(page, visit, serve, store):
    app = shop_graph.App(store, [LOOK, CANCEL, "Done."], cancel={"approval": True})
    asked, url = app.ask(), serve(create_app(store))
    visit(url, f"inbox/{shop_graph.escalation_in(asked)['id']}", ADMIN)
    press(page, "Approve")
    wait_until(lambda: not store.escalations())
    episode_id = app.resume(True)["rna_episode_id"]
    Feedback(store).give(episode_id, correct=False, by=shop_graph.CUSTOMER, note=SCRIPT)
    page.goto(f"{url}/console/#/episodes/{episode_id}")
    expect(page.get_by_text(f"Wrong, says ann: {SCRIPT}")).to_be_visible()
    expect(page.get_by_text("call.2.1 · succeeded")).to_be_visible()
