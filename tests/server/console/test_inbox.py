"""Deciding escalations and labelling the audit sample."""

import time
from decimal import Decimal

import pytest
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect

from rna import Audit, Principal, Store, tool
from rna.errors import NotAllowedError
from rna.server import create_app
from rna.temporal import Queue, Worker
from tests.server.console.browsing import follow, later, lose_the_next_reply, press
from tests.server.desk import REFUND, SCRIPT, UNCERTAIN, WINDOW
from tests.server.hosting import ADMIN, CUSTOMER, REVIEWER
from tests.server.payments import Payments, two_desks
from tests.support.agents import CLERK, scripted, step
from tests.support.shop import CANCEL, Shop
from tests.support.temporal import temporal_server

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture
def payments(store):
    payments = Payments(store)
    yield payments
    payments.bank_open.set()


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


def test_a_slip_in_an_edit_is_refused_under_the_form_and_the_refund_still_waits(
    page, visit, serve, payments, store
):
    asked = payments.ask()
    visit(serve(create_app(payments.agent)), "inbox")
    press(page, "Edit")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_label("Reason").fill("Less postage.")
    amount, refusal = page.get_by_label("amount"), page.locator("form > .problem")
    for typed, why in (("1295", "would be denied"), ("99,50", "must be a number such as")):
        amount.fill(typed)
        amount.press("Enter")
        press(page, "Submit the edit")
        expect(refusal).to_contain_text(why)
        expect(amount).to_have_value(typed)
    amount.fill("99.5")
    press(page, "Edit as JSON")
    text = page.get_by_label("Arguments, as JSON")
    text.fill(text.input_value().replace("99.5", "true"))
    press(page, "Submit the edit")
    expect(refusal).to_contain_text("amount: it must be a number")
    assert (store.escalation(asked.id).state, payments.paid) == ("pending", [])

    press(page, "Edit in the form")
    amount.fill("99.50")
    page.get_by_label("method").select_option("voucher")
    page.get_by_label("notify").select_option("false")
    page.reload()
    press(page, "Submit the edit")
    expect(page.locator(".effect")).to_contain_text("The call succeeded. Refunded 99.5 for A-1042.")
    expect(page.locator(".arguments dd", has_text="99.5")).to_contain_text("was 129.5")
    expect(page.locator(".effect")).to_be_in_viewport()
    expect(page.get_by_text("No evidence was gathered")).to_be_visible()  # as the approver saw it
    assert payments.paid == [("A-1042", 99.5, "voucher", False, None)]
    assert store.escalation(asked.id).decision.reason == "Less postage."


def test_an_edit_keeps_every_digit_and_line_ending(page, visit, serve, store):
    paid = []

    @tool(effect="write", scopes={"refunds:issue"}, approval=True)
    def pay(account: int, memo: str, address: str, amount: Decimal, rate) -> None:
        paid.append((account, memo, address, str(amount), repr(rate)))

    args = {"account": 2**63 + 1, "memo": "invoice\u202e001", "address": "A\r\nB", "amount": "9"}
    agent = scripted(store, [step("pay", "pay", **args, rate=1.0)], [pay])
    agent.run("Pay", principal=CUSTOMER)
    visit(serve(create_app(agent)), "inbox")
    shown = [str(2**63 + 1), r'"invoice\u202e001"', r'"A\r\nB"', '"9"', "1.0"]
    expect(page.locator(".arguments dd")).to_have_text(shown)
    press(page, "Edit")
    for typed, why in (("{", "not valid JSON"), ("1.123456789012345678", "Put it in quotes")):
        page.get_by_label("rate").fill(typed)
        press(page, "Submit the edit")
        expect(page.locator("form > .problem")).to_contain_text(why)
    press(page, "Discard the edit")
    press(page, "Edit")
    page.get_by_label("address").fill("A\nC")
    page.get_by_label("amount").fill("0.123456789012345678")
    press(page, "Submit the edit")
    expect(page.locator(".effect")).to_contain_text("succeeded")
    assert paid == [(2**63 + 1, args["memo"], "A\r\nC", "0.123456789012345678", "1.0")]


def test_the_card_says_that_a_write_is_in_flight_and_then_done(page, visit, serve, payments):
    payments.ask()
    payments.agent.run("And the next one.", principal=CUSTOMER)
    payments.bank_open.clear()
    visit(serve(create_app(payments.agent)), "inbox")
    press(page, "Approve")
    expect(page.locator(".effect")).to_contain_text("The call is in flight.")
    payments.bank_open.set()
    expect(page.locator(".effect")).to_contain_text("The call succeeded.")
    follow(page, "Next in the inbox")
    expect(page.locator("h1")).to_have_text("And the next one.")


def test_without_the_code_an_edit_is_called_unchecked_and_a_decision_stored(
    page, visit, serve, payments, store
):
    asked = payments.ask()
    visit(serve(create_app(store)), "inbox")
    press(page, "Edit")
    page.get_by_label("order_id").fill("A-0")
    page.get_by_role("button", name="Submit the edit").dblclick()
    expect(page.locator("form > .problem")).to_contain_text("cannot check the edit")
    assert store.escalation(asked.id).state == "pending"
    press(page, "Submit the edit")
    expect(page.locator(".effect")).to_contain_text("The decision is stored.")
    payments.agent.resume(asked.episode_id)
    later(page)
    expect(page.locator(".effect")).to_contain_text("The call failed. ")
    expect(page.locator(".effect")).to_contain_text("the card has expired")


def test_two_steps_of_one_name_are_told_apart_by_address(page, visit, serve, payments):
    front = two_desks(payments)
    north, south = front.run("Refund both.", principal=CUSTOMER).escalations
    visit(serve(create_app(front)), f"inbox/{north.id}")
    press(page, "Approve")
    expect(page.locator(".effect")).to_have_text("The call succeeded. Refunded 129.5 for N-1.")
    expect(page.locator(".item")).to_have_id(south.id)


def test_two_approvers_on_two_servers_of_one_postgresql_see_each_other(
    page, visit, serve, postgres
):
    database = postgres.new_database()
    with Store(database) as one, Store(database) as other:
        desks, second = [Payments(one), Payments(other)], page.context.new_page()
        urls = [serve(create_app(each.agent)) for each in desks]
        visit(urls[1], "inbox", ADMIN, second, other)
        expect(second.get_by_text("Nothing waits for you")).to_be_visible()
        desks[0].ask()
        later(second)
        second.get_by_label("Reason").fill("I would refuse this.")
        visit(urls[0], "inbox", REVIEWER, page, one)
        lose_the_next_reply(page, "**/decision")
        press(page, "Approve")
        for each in (page, second):
            later(each)
            expect(each.get_by_text("Approved by reviewer-1")).to_be_visible()
            expect(each.locator(".effect")).to_contain_text("The call succeeded.")
        expect(second.locator(".notice", has_text="was not sent")).to_contain_text("I would refuse")
        assert len(desks[0].paid + desks[1].paid) == 1
        second.close()
        page.goto(f"{urls[0]}/console/icon.svg")  # before the stores close


def test_a_temporal_worker_makes_the_edited_write(page, visit, serve, payments, store):
    working = Payments(store)
    with temporal_server() as address, start_blocking_portal() as portal:
        visit(serve(create_app(payments.agent, queue=Queue(address), grace=0)), "chat", CUSTOMER)
        worker = portal.start_task_soon(Worker(working.agent, Queue(address), grace=0).run)
        try:
            page.get_by_label("Message").fill("Refund order A-1042.")
            press(page, "Send")
            expect(page.get_by_text("Waiting for a reviewer.")).to_be_visible(timeout=60_000)
            approver = page.context.new_page()
            visit(page.url.partition("/console")[0], "inbox", page=approver)
            press(approver, "Edit")
            approver.get_by_label("amount").fill("1295")
            press(approver, "Submit the edit")
            expect(approver.locator("form > .problem")).to_contain_text("would be denied")
            approver.get_by_label("amount").fill("100")
            press(approver, "Submit the edit")
            expect(approver.locator(".effect")).to_contain_text("The call succeeded.")
            expect(page.locator(".bubble").last).to_contain_text("Refunded 100.0 for A-1042.")
        finally:
            worker.cancel()
    assert ([each[1] for each in working.paid], payments.paid) == ([100], [])


def test_typed_text_outlasts_the_zone_back_and_new_arrivals(page, visit, serve, payments):
    payments.ask()
    visit(serve(create_app(payments.agent)), "inbox")
    press(page, "Edit")
    page.get_by_label("amount").fill("12")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    page.get_by_role("link", name="ep-").click()
    expect(page.get_by_text("Waiting for a decision.")).to_be_visible()
    page.go_back()
    page.get_by_label("Reason").fill("The custo")
    payments.ask()
    later(page)
    expect(page.locator(".item")).to_have_count(2)
    page.keyboard.type("mer agreed.")
    expect(page.get_by_label("Reason")).to_have_value("The customer agreed.")
    expect(page.get_by_label("amount")).to_have_value("12")


def test_a_key_that_only_decides_labels_any_sample_but_its_own(page, visit, url, store):
    decider = Principal(id="lead-2", scopes={"escalations:decide"})
    agent = scripted(store, [step("a", "say")], [tool(lambda: "Yes.", name="say")], audit=1)
    own = agent.run("My own?", principal=decider).episode_id
    last = [agent.run(f"Question {n}?", principal=CUSTOMER).episode_id for n in range(201)][-1]
    visit(url, principal=decider)
    expect(page.locator("#bar nav a")).to_have_text(["Inbox"])
    expect(page.locator("h1")).to_have_text("Question 0?")
    for listed in (200, 202):
        press(page, "Show more")
        expect(page.locator(".item")).to_have_count(listed)
    page.locator(f"#{own}").click()
    expect(page.get_by_text("someone else must label")).to_be_visible()
    with pytest.raises(NotAllowedError):
        Audit(store).review(own, correct=True, by=decider)
    page.locator(f"#{last}").click()
    page.get_by_label("Note").fill(SCRIPT)
    press(page, "Wrong")
    expect(page.get_by_text(f"Wrong says lead-2: {SCRIPT}")).to_be_visible()
    visit(url, "episodes?label=wrong")
    follow(page, "Question 200?")
    expect(page.locator("#view > .facts")).to_contain_text("Audit labelWrong says lead-2")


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
    expect(page.locator(".effect")).to_contain_text("No answer was given.")
    assert store.summary(episode_id).status == "inconclusive"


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
    expect(page.locator("form .buttons button")).to_have_text(choices)
    press(page, choices[0])
    page.get_by_label("What it returned").fill('"receipt 7"')
    press(page, "Submit the edit")
    expect(page.locator(".crumbs")).to_contain_text("Result given")
    expect(page.locator(".effect")).to_contain_text("The call was not made again.")
    page.get_by_role("link", name=episode_id).click()
    expect(page.locator(".card", has_text="Decisions").locator("pre")).to_have_text('"receipt 7"')
    assert paid == [1]


def test_a_quote_far_down_the_evidence_is_shown_and_not_called_missing(page, visit, url, store):
    count = tool(lambda n: f"{n} left", name="count")
    steps = [step(f"s{n}", "count", n=n) for n in range(30)]
    scripted(store, steps, [count], score=0.5).run("Count", principal=CUSTOMER)
    page.set_viewport_size({"width": 1280, "height": 1400})
    visit(url, "inbox")
    page.locator(".beside").scroll_into_view_if_needed()
    expect(page.locator("mark")).to_be_in_viewport()
    expect(page.locator(".fault")).to_have_count(0)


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
    visit(url, f"inbox/{asked.id}", asker)
    press(page, "Confirm")
    expect(page.get_by_text("by ann at")).to_be_visible()
    assert shop.cancelled == ["W-1"]
