"""Forks and comparisons."""

import json

import pytest
from playwright.sync_api import expect

from rna import Principal, tool
from rna.server import create_app
from tests.server.console.browsing import follow, lose_the_next_reply, press
from tests.server.desk import ANSWERED, SCRIPT, SLOW
from tests.server.hosting import CUSTOMER
from tests.support.agents import scripted, step

pytestmark = pytest.mark.xdist_group("browser")

AUDITOR = Principal(id="auditor-1", scopes={"episodes:run", "episodes:read"})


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


def test_a_reviewers_fork_says_what_will_run_live_and_marks_what_did(page, visit, url, desk):
    visit(url, f"episodes/{desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id}", AUDITOR)
    press(page, "Fork")
    expect(page.get_by_role("dialog")).not_to_contain_text("Will run live")
    page.get_by_label("Go again from").select_option("plan.1/step.policy")
    expect(page.get_by_role("dialog")).to_contain_text("Will run live: search_policies ($0.0004")
    lose_the_next_reply(page, "**/forks")
    press(page, "Run the fork")
    expect(page.get_by_role("alert")).to_contain_text("its reply was lost")
    press(page, "Run the fork")
    expect(page.locator(".notice")).to_contain_text("made 1 call live: search_policies ($0.0004)")
    expect(page.locator(".halves .badge")).to_have_text(["Answered", "Answered"])
    assert (desk.callers, len(desk.agent.store.find())) == ([CUSTOMER], 2)
    page.locator(".halves header a").last.click()
    press(page, "Calls")
    expect(page.locator(".call", has_text="get_order")).to_contain_text("recorded")
    expect(page.locator(".call", has_text="live")).to_have_count(1)


def test_a_fork_keeps_untouched_values_and_says_what_it_did_not_use(page, visit, serve, store):
    order = tool(lambda: {"total": 129.0, "address": "A\r\nB", "state": "sent"}, name="order")

    @tool(effect="write", scopes={"refunds:issue"})
    def pay(amount: float) -> str:
        return "Paid."

    steps = [step("o", "order"), step("p", "pay", amount={"$ref": "o", "path": ["total"]})]
    question = "Look it up,\r\nand pay."
    agent = scripted(store, steps, [order, pay])
    parent, url = agent.run(question, principal=CUSTOMER).episode_id, serve(create_app(agent))
    visit(url, f"episodes/{parent}")
    press(page, "Fork")
    page.get_by_label("Replace a tool's result").select_option("plan.1/step.o")
    result = page.get_by_label("Its result")
    result.fill(result.input_value().replace("sent", "lost"))
    press(page, "Run the fork")
    expect(page.locator(".change", has_text="step.o/").locator(".path")).to_have_text(
        "result.state"
    )
    assert store.get(store.find(parent=parent)[0].episode_id).question == question

    results = {"o": {}, "p": "Paid twice."}
    visit(url, f"diff/{parent}/{agent.fork(parent, results=results).episode_id}")
    expect(page.locator(".notice.warn")).to_contain_text("never made the call at plan.1/step.p.")


def test_a_slow_fork_shows_progress_and_leaves_the_page_alone(page, visit, url, desk):
    desk.ready.set()
    visit(url, f"episodes/{desk.agent.run(SLOW, principal=CUSTOMER).episode_id}")
    desk.ready.clear()
    press(page, "Fork")
    page.get_by_label("Instructions").fill("Be brief.")
    page.keyboard.press("Escape")
    press(page, "Fork")
    expect(page.get_by_label("Instructions")).to_have_value("Be brief.")
    page.get_by_label("Go again from").select_option("plan.1/step.wait")
    press(page, "Run the fork")
    expect(page.get_by_role("dialog")).to_contain_text("Running for")
    press(page, "Close")
    follow(page, "Overview")
    desk.ready.set()
    expect(page.locator("#toast")).to_contain_text("The fork has finished.")
    expect(page.locator("h1")).to_have_text("Overview")
    follow(page, "Compare it")
    expect(page.locator("h1")).to_have_text("Comparison")


def test_a_comparison_counts_and_aligns_everything_and_shows_the_changed_word(
    page, visit, url, store
):
    text = " ".join(f"word{n}" for n in range(3000))
    rows = [{"id": n, "name": f"item {n}"} for n in range(30)]
    before = {"text": text, "rows": rows, **{f"k{n}": n for n in range(40)}}
    changed = text.replace("word900 ", "refund ").replace("word2100 ", "never ")
    after = {"text": changed, "rows": [{"id": -1}, *rows], **{f"k{n}": -1 for n in range(40)}}
    done = tool(lambda: "Done.", name="done")

    def episode(value):
        tools = [tool(lambda: value, name="read"), done]
        agent = scripted(store, [step("a", "read"), step("b", "done")], tools, score=0)
        return agent.run("Read.", principal=CUSTOMER).episode_id

    visit(url, f"diff/{episode(before)}/{episode(after)}")
    change = page.locator(".change", has_text="step.a/attempt.1")
    expect(change.locator("summary")).to_contain_text("42 differences")
    expect(change.locator(".path", has_text="rows")).to_have_text("result.rows[0]")
    words = change.locator("pre", has_text="refund")
    expect(words.locator("ins")).to_have_text(["refund", "never"])
    assert words.bounding_box()["height"] < 160


def test_only_in_one_sub_agent_opens_that_sub_agents_call(page, visit, url, store):
    say = tool(lambda text: text, name="say")
    plans = {"one": [step("a", "say", text="x"), step("b", "say", text="only here")]}
    plans["two"] = plans["one"][:1]
    helpers = [scripted(store, steps, [say], name=name).as_tool() for name, steps in plans.items()]
    front = scripted(store, [step(name, name, question="Say.") for name in plans], helpers)
    timeline = store.get(front.run("Go.", principal=CUSTOMER).episode_id).timeline()
    children = {each.name: each.result for each in timeline if each.kind == "child"}
    visit(url, f"diff/{children['one']}/{children['two']}")
    page.locator(".lone", has_text="step.b/attempt.1").get_by_role("link").click()
    expect(page.get_by_role("region", name="The selected call")).to_contain_text("only here")
