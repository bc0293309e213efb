"""Finding, reading and replaying episodes. Documents, sources and questions all hold markup."""

import re
import time
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from rna import Feedback, Limits, Store, tool
from rna.episodes.storage.schema import episodes, events
from rna.server import Keys, create_app
from tests.server.console.browsing import follow, later, press
from tests.server.desk import ANSWERED, FEE, SCRIPT, UNKNOWN, WINDOW
from tests.server.hosting import ADMIN, CUSTOMER, REVIEWER
from tests.support.agents import replay_without_code, scripted, step

pytestmark = pytest.mark.xdist_group("browser")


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
    page.get_by_label("Show", exact=True).select_option("Every event")
    page.locator(".call", has_text="→ answered").click()
    press(page, "Agent")
    expect(page.get_by_role("cell", name="payments")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Export")
    assert replay_without_code(store, download.value.path()).identical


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


def test_a_narrow_screen_shows_questions_and_the_selected_call(page, visit, url, desk):
    desk.agent.run(ANSWERED, principal=CUSTOMER)
    page.set_viewport_size({"width": 390, "height": 800})
    visit(url)
    assert page.locator("#bar").bounding_box()["height"] < 100
    expect(page.locator(".who")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("link", name=ANSWERED)).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name=ANSWERED).click()
    press(page, "Calls")
    page.locator(".call", has_text="get_order").click()
    expect(page.get_by_role("region", name="The selected call")).to_be_in_viewport(ratio=0.9)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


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
    expect(page.locator(".outcome")).to_contain_text("does not run the agent")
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
    expect(page.get_by_role("alert")).to_contain_text("This record cannot be trusted")
    expect(page.get_by_role("alert")).to_contain_text("event 5")
    expect(page.locator(".answer")).to_have_count(0)
    page.get_by_role("link", name="Back to the start").click()
    expect(page.locator("tbody tr")).to_contain_text("Fails its hash chain")
    expect(page.get_by_text(ANSWERED)).to_have_count(0)


def test_an_edited_row_and_an_unsigned_episode_are_flagged(page, visit, serve, url, desk, store):
    result = desk.agent.run(ANSWERED, principal=CUSTOMER)
    with store._database.write() as connection:
        connection.execute(episodes.update().values(answer="Never."))
    visit(url)
    expect(page.locator("tbody tr")).to_contain_text("Edited in the database")
    expect(page.locator("tbody tr")).to_contain_text(result.answer)
    page.locator("tbody a").click()
    expect(page.locator("#view > .notice.bad")).to_contain_text("The answer in its index row")
    press(page, "Replay")
    expect(page.locator(".outcome")).to_contain_text("It was not replayed.")
    with Store(store._database.name, signing_key="k" * 32) as signed:
        other = page.context.new_page()
        visit(serve(create_app(signed)), f"episodes/{result.episode_id}", page=other, store=signed)
        expect(other.locator(".notice.bad")).to_contain_text("Not signed")
        other.close()


def test_many_calls_are_sorted_filtered_and_totalled_and_sub_agents_nest(page, visit, url, store):
    count = tool(lambda n: n, name="count", cost="0.001")
    rate = tool(lambda: 5, name="rate", cost="0.25")
    crawl = tool(lambda: time.sleep(1), name="crawl")
    counting = [step(f"c{n}", "count", n=n) for n in range(12)]
    limits = Limits(steps=50)
    helpers = [
        scripted(
            store, [*counting, step("x", extra.name)], [count, extra], name=name, limits=limits
        )
        for name, extra in (("pricing", rate), ("archive", crawl))
    ]
    steps = [step(each.name, each.name, question="Count.") for each in helpers]
    front = scripted(store, steps, [each.as_tool() for each in helpers])
    visit(url, f"episodes/{front.run('Count all.', principal=CUSTOMER).episode_id}")
    page.get_by_role("button", name="pricing · succeeded").click()
    rows, totals = page.locator(".call"), page.locator(".totals")
    expect(page.locator(".call[aria-current=true]")).to_contain_text("Sub-agent pricing13 calls")
    expect(page.locator(".call[aria-current=true]")).to_contain_text("$0.2620")
    expect(totals).to_contain_text(re.compile(r"26 calls shown: .* \$0.2740"))
    press(page, "The calls of pricing")
    expect(rows).to_have_count(15)
    page.get_by_label("Sort").select_option("Costliest first")
    expect(rows.first).to_contain_text("ratepricing ›")
    page.get_by_label("Sort").select_option("Slowest first")
    expect(rows.first).to_contain_text("crawlarchive ›")
    page.get_by_label("Filter the calls").fill("archive")
    page.reload()
    totals.locator("summary").click()
    expect(totals.locator("tr", has_text="count")).to_contain_text(re.compile(r"count12.*\$0.0120"))
    page.get_by_label("Sort").select_option("In order")
    follow(page, "Open archive")
    expect(page.locator("h1")).to_have_text("Count.")
    expect(page.get_by_role("button", name="crawl x · succeeded")).to_be_visible()


def test_older_episodes_are_listed_once_and_new_ones_arrive(page, visit, url, store):
    agent = scripted(store, [], [])
    for n in range(52):
        agent.run(f"Question {n}", principal=CUSTOMER)
    visit(url)
    page.get_by_role("button", name="Show older").evaluate("it => { it.click(); it.click(); }")
    expect(page.locator("tbody a")).to_have_text([f"Question {n}" for n in range(51, -1, -1)])
    page.get_by_label("Text").fill("half a th")
    agent.run("Question 52", principal=CUSTOMER)
    later(page)
    expect(page.locator("tbody a")).to_have_count(53)
    page.keyboard.type("ought")
    expect(page.get_by_label("Text")).to_have_value("half a thought")


def test_times_are_read_as_people_write_them(page, visit, url, desk, store):
    started = store.summary(desk.agent.run(UNKNOWN, principal=CUSTOMER).episode_id).started
    local = started.astimezone(ZoneInfo("America/New_York"))
    visit(url)
    for typed, shown in [
        ("2026-11-01 01:30", "01:30-04:00 or 2026-11-01 01:30-05:00"),
        (f"{local:%d.%m.%Y %I:%M %p}".lower(), UNKNOWN),
    ]:
        page.get_by_label("Running at").fill(typed)
        press(page, "Search")
        expect(page.locator("#view")).to_contain_text(shown)


def test_a_verdict_a_selection_and_the_zone_outlast_updates_and_links(
    page, visit, url, desk, store
):
    episode_id = desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id
    visit(url, f"episodes/{episode_id}?tz=Asia/Tokyo")
    press(page, "Replay")
    page.get_by_role("button", name=FEE).click()
    page.locator("[data-evidence=e5] p").select_text()
    Feedback(store).give(episode_id, correct=False, by=CUSTOMER, note="Too long.")
    later(page)
    expect(page.get_by_text("says support-1: Too long.")).to_be_visible()
    assert page.evaluate("getSelection().toString()").startswith("The parcel was delivered")
    page.get_by_label("Time zone").select_option("Europe/Berlin")
    expect(page.locator("#view > .facts")).to_contain_text("Europe/Berlin")
    expect(page.locator("mark")).to_have_text(FEE)
    follow(page, "support-1")
    expect(page.locator("footer")).to_contain_text("times in Europe/Berlin")
    links = page.locator("a[href^='#']").evaluate_all("all => all.map(each => each.href)")
    assert all("tz=Europe%2FBerlin" in each for each in links)
    page.go_back()
    expect(page.locator(".outcome")).to_contain_text("Identical.")
