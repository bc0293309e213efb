"""The overview, and backtests."""

import pytest
from playwright.sync_api import expect

from rna import Audit, Limits, Policy
from rna.episodes.storage.schema import episodes
from rna.evals import Backtester, changed_engine
from rna.rollout import Rollouts
from tests.server.console.browsing import follow, later
from tests.server.desk import ANSWERED, SCRIPT
from tests.server.hosting import ADMIN, CUSTOMER
from tests.server.payments import Payments
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("browser")


def test_the_figures_are_those_of_the_period_shown(page, visit, url, desk, store):
    Rollouts(store).set("/answer", "canary", percent=20, by=SCRIPT)
    visit(url, "overview?since=90d", ADMIN)
    expect(page.get_by_text("Nothing in this period")).to_have_count(3)
    expect(page.locator(".stages [aria-current=true]")).to_have_text("Canary 20%")
    old, recent = (desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id for _ in range(2))
    for episode_id in (old, recent):
        Audit(store).review(episode_id, correct=episode_id == recent, by=ADMIN)
    with store._database.write() as connection:
        moved = {
            name: episodes.c[name] - (90 * 24 + 1) * 3600 * 10**6 for name in ("started", "ended")
        }
        connection.execute(episodes.update().filter_by(id=old).values(moved))
    lapsed = Payments(store, limits=Limits(decision_seconds=0.2)).ask()
    Payments(store).ask()
    desk.agent.fork(recent)
    wait_until(lambda: store.escalation(lapsed.id).state == "expired")
    later(page)
    expect(page.locator(".tile").first).to_have_text("Episodes31 waiting, 0 failed")
    expect(page.locator(".tile", has_text="error rate")).to_contain_text(
        "0%0% to 79.3%, from 1 label"
    )
    page.get_by_role("link", name="1 answered").click()
    expect(page.locator("tbody tr")).to_have_count(3)


def test_a_backtests_results_lead_to_each_comparison(page, visit, url, store):
    payments = Payments(store)
    asked = [payments.ask().episode_id for _ in range(2)]
    stricter = changed_engine(payments.agent, {"policy": Policy({"refund": lambda call: "deny"})})
    Backtester(stricter, "no-refunds", None).run(asked)
    visit(url, "overview", ADMIN)
    page.get_by_role("link", name="no-refunds").click()
    expect(page.locator(".tile").nth(1)).to_have_text("Changed2100% of those")
    follow(page, "Ruling 2")
    expect(page.locator(".side").last).to_contain_text(
        'denyrefund(order_id: "A-1042", amount: 129.5'
    )
    page.get_by_role("link", name="Refund order A-1042.").first.click()
    expect(
        page.locator(".change", has_text="step.pay/permission").locator("ins").first
    ).to_have_text("deny")
