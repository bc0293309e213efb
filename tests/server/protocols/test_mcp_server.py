import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from rna import Store


async def test_the_sdks_client_asks_searches_and_checks_as_one_tenants_caller():
    args = ["-m", "rna", "mcp", "--app", "tests.server.protocols.shop_app:handbook"]
    args += ["--principal", "ann", "--tenant", "acme", "--scope", "handbook"]
    server = StdioServerParameters(
        command=sys.executable, args=args, cwd=Path(__file__).parents[3], env=dict(os.environ)
    )
    async with Client(server) as client:

        async def call(name, **args):
            return (await client.call_tool(name, args)).structured_content

        assert [each.name for each in (await client.list_tools()).tools] == [
            "ask",
            "search",
            "check",
        ]
        asked = await call("ask", question="How much leave?", tenant="globex")
        assert (asked["status"], asked["answer"]) == ("answered", "Staff of acme get 25 days.")
        assert (await call("search", query="leave"))["passages"][0]["text"] == asked["answer"]
        assert (await call("check", answer="It is so.", evidence=["It is so."]))["supported"]
        assert not (await call("check", answer="It is wrong.", evidence=["No."]))["supported"]
        refused = await client.call_tool("ask", {"question": " "})
        assert (refused.is_error, "question is empty" in refused.content[0].text) == (True, True)
    with Store() as store:
        assert [(each.episode_id, each.tenant) for each in store.find()] == [
            (asked["episode_id"], "acme")
        ]
