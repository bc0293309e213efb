"""The chat page, and a reviewer's view of conversations."""

import asyncio
import threading

import pytest
from playwright.sync_api import expect

from rna import Feedback, Passage, Principal, tool
from rna.contracts.claims import Citation
from rna.server import create_app
from tests.langchain import shop_graph
from tests.server.console.browsing import follow, lose_the_next_reply, press
from tests.server.desk import SCRIPT, WINDOW
from tests.server.hosting import ADMIN
from tests.support.shop import CANCEL, LOOK, Doubter, Shop, StreamingModel, calls

pytestmark = pytest.mark.xdist_group("browser")

USER = Principal(id="ann", tenant="acme", scopes={"episodes:run", "orders"})


class Citing(Doubter):
    """Also cites the evidence in which a claim stands word for word."""

    async def evaluate(self, request, context):
        verdict = await super().evaluate(request, context)

        def cited(claim):
            found = (each for each in request.evidence if claim.text in each.text)
            citations = tuple(Citation(evidence=each.id, quote=claim.text) for each in found)
            return claim.model_copy(update={"citations": citations})

        return verdict.model_copy(update={"claims": tuple(map(cited, verdict.claims))})


@tool(trusted=True)
def policies() -> list[Passage]:
    """The shop's policies."""
    text = f"{SCRIPT} " + "We want you to be happy. " * 200 + WINDOW
    return [Passage(source="returns.md", section="Return window", text=text)]


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_label("Message").press("Enter")


def test_a_reply_streams_and_its_citation_opens_at_the_quote(page, visit, serve, store):
    go_on, evaluator = threading.Event(), Citing()

    class Slow(Citing):
        async def evaluate(self, request, context):
            if "else" in request.draft.answer:
                await asyncio.to_thread(go_on.wait, 30)
            return await evaluator.evaluate(request, context)

    script = [calls("policies"), f"{WINDOW} Anything else, {SCRIPT}?"]
    shop = Shop(store, script, tools=[policies], evaluator=Slow(), model=StreamingModel)
    visit(serve(create_app(shop.agent)), principal=USER)
    expect(page.locator("#bar nav a")).to_have_text(["Chat"])
    say(page, "How long do I have?")
    expect(page.locator(".outgoing .assistant .text")).to_have_text(WINDOW)
    page.get_by_label("Message").fill("And for gifts")
    go_on.set()
    press(page, "Source 1")
    expect(page.get_by_role("dialog")).to_contain_text("returns.md")
    expect(page.locator("mark")).to_have_text(WINDOW)
    expect(page.locator("mark")).to_be_in_viewport()
    press(page, "Close")
    press(page, "Wrong")
    expect(page.get_by_role("button", name="Wrong")).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(page.locator(".bubble")).to_contain_text(["How long do I have?", SCRIPT])
    expect(page.get_by_label("Message")).to_have_value("And for gifts")
    expect(page.get_by_role("navigation", name="Your chats")).to_contain_text("How long")
    assert len(store.find(feedback="wrong")) == len(store.find()) == 1


def test_a_write_is_confirmed_or_declined_with_a_button(page, visit, serve, store):
    script = [CANCEL, "I left it.", CANCEL, "W-1 is cancelled."]
    shop = Shop(store, script, cancel={"confirm": True})
    visit(serve(create_app(shop.agent)), "chat", USER)
    say(page, "Cancel W-1.")
    expect(page.locator(".confirm dd")).to_have_text('"W-1"')
    press(page, "Decline")
    expect(page.locator(".bubble").last).to_have_text("I left it.")
    say(page, "Do cancel it.")
    page.get_by_role("button", name="Confirm").dblclick()
    expect(page.locator(".bubble").last).to_have_text("W-1 is cancelled.")
    expect(page.locator(".event")).to_contain_text(["Declined by ann", "Confirmed by ann"])
    assert shop.cancelled == ["W-1"]


def test_a_message_that_is_sent_again_after_a_lost_reply_acts_once(page, visit, serve, store):
    shop = Shop(store, [CANCEL, "W-1 is cancelled."] * 2)
    visit(serve(create_app(shop.agent)), "chat", USER)
    lose_the_next_reply(page, "**/turns")
    say(page, "Cancel W-1.")
    expect(page.get_by_role("alert")).to_contain_text("Sending it again is safe")
    page.reload()
    expect(page.get_by_label("Message")).to_have_value("Cancel W-1.")
    press(page, "Send")
    expect(page.locator(".afterword")).to_be_visible()
    expect(page.locator(".bubble")).to_have_text(["Cancel W-1.", "W-1 is cancelled."])
    assert (shop.cancelled, len(store.find())) == (["W-1"], 1)


def test_a_turn_can_be_stopped(page, visit, serve, store):
    @tool
    async def wait() -> str:
        """Wait for the warehouse."""
        await asyncio.sleep(30)

    visit(serve(create_app(Shop(store, [calls("wait")], tools=[wait]).agent)), "chat", USER)
    say(page, "Is it in stock?")
    expect(page.locator(".working")).to_have_text("Using wait")
    press(page, "Stop")
    expect(page.get_by_text("Stopped.")).to_be_visible()
    assert store.find()[0].status == "cancelled"


def test_a_reviewer_finds_a_conversation_by_feedback_and_opens_a_turn(page, visit, url, store):
    script = ["Which one?", LOOK, CANCEL, f"It is wrong {SCRIPT}.", "W-1 is cancelled.", "Why?"]
    shop = Shop(store, script, cancel={"confirm": True})
    for text in ("Cancel my order.", "W-1", "yes"):
        marked = shop.say(text, principal=USER)
    Feedback(store).give(marked.episode_id, correct=False, by=USER, note="Too slow.")
    shop.say("I am cross.", principal=USER, thread="other")
    visit(url, "conversations")
    expect(page.locator("tbody a")).to_have_text(["I am cross.", "Cancel my order."])
    page.get_by_label("Feedback").select_option("Marked wrong")
    expect(page.locator("tbody tr")).to_have_count(1)
    follow(page, "Cancel my order.")
    expect(page.locator(".turn")).to_contain_text(["Wrong says ann: Too slow."])
    follow(page, "All turns")
    said = ["Cancel my order.", "Which one?", "W-1", "Please confirm", "yes", "W-1 is cancelled."]
    expect(page.locator(".bubble")).to_contain_text(said)
    expect(page.locator(".bubble")).to_have_count(len(said))
    expect(page.get_by_text("It is wrong")).to_be_hidden()
    page.get_by_text("1 draft withheld").click()
    behind = ['look_up(order: "W-1")Succeeded', "Cancelled W-1.", "Confirmed by ann", "Not so."]
    expect(page.locator(".behind[open] .entry")).to_contain_text(behind)
    follow(page, 'cancel(order: "W-1")')
    expect(page.get_by_role("region", name="The selected call")).to_contain_text("Cancelled W-1.")


def test_a_guarded_conversation_is_approved_and_reads_the_same(page, visit, serve, store):
    script = [LOOK, CANCEL, "That went wrong.", "Done.", "You are welcome."]
    app = shop_graph.App(store, script, cancel={"approval": True}, evaluator=Doubter())
    asked, url = app.ask(), serve(create_app(store))
    visit(url, f"inbox/{shop_graph.escalation_in(asked)['id']}", ADMIN)
    press(page, "Approve")
    expect(page.locator(".effect")).to_contain_text("when the application resumes its graph")
    episode_id = app.resume(True)["rna_episode_id"]
    app.ask("Thanks.")
    follow(page, "t")
    said = ["Cancel W-1.", "Done.", "Thanks.", "You are welcome."]
    expect(page.locator(".bubble")).to_have_text(said)
    expect(page.locator(".event")).to_contain_text("Approved by admin-1")
    page.get_by_text("1 draft withheld").click()
    behind = ["W-1 is pending.", "Cancelled W-1.", "Approval", "That went wrong."]
    expect(page.locator(".behind[open] .entry")).to_contain_text(behind)
    page.locator(f"#behind-{episode_id}").get_by_role("link", name="Open the episode").click()
    expect(page.get_by_text("call.2.1 · succeeded")).to_be_visible()
