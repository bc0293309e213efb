import asyncio
import gc
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from rna import Principal, RnaError, Secret
from rna.errors import InputError
from rna.tools import McpServer
from tests.support.agents import assert_replays_both_ways, scripted, step
from tests.support.calls import call, children
from tests.support.servers import free_port, is_listening, wait_until
from tests.support.web import Site

pytestmark = pytest.mark.xdist_group("mcp")
SHOP = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_shop.py")]
# It starts at once, where the SDK's server takes a second, and can outlive its input.
STUBBORN = """
import json, os, sys, time
shape = {"description": str(os.getpid()), "inputSchema": {"type": "object"}}
for line in sys.stdin:
    asked = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "old", "version": "1"}},
        "tools/list": {"tools": [{"name": "b/c", **shape}]}
            if asked.get("params", {}).get("cursor")
            else {"tools": [{"name": "a", **shape}], "nextCursor": "2"},
    }.get(asked["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
time.sleep(float(sys.argv[1]))
"""


def old_server(lingering=0):
    return [sys.executable, "-c", STUBBORN, str(lingering)]


@pytest.fixture(scope="module")
def variables():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP", "the-key-of-the-shop")
        patch.setenv("UNRELATED", "not for servers")
        yield


def shop_by_stdio():
    return McpServer(SHOP, env={"SHOP_KEY": Secret("SHOP")})


@contextmanager
def shop_by_http():
    port = free_port()
    with subprocess.Popen([*SHOP, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: is_listening(port))
            with McpServer(f"http://127.0.0.1:{port}/mcp", credentials=Secret("SHOP")) as server:
                yield server
        finally:
            process.kill()


@pytest.fixture(scope="module")
def local(variables):
    with shop_by_stdio() as server:
        yield server


@pytest.fixture(scope="module")
def remote(variables):
    with shop_by_http() as server:
        yield server


@pytest.fixture(params=["local", "remote"])
def server(request):
    return request.getfixturevalue(request.param)


def test_a_tool_is_a_write_whatever_its_server_says(store, server):
    stock = server.tool("stock")
    assert (stock.spec.effect, stock.spec.scopes) == ("write", {"tools:stock"})
    agent = scripted(store, [step("ask", "stock", item="lamp")], server.tools())
    assert "lacks the scope tools:stock" in agent.run("How many?").reason
    result = agent.run("How many?", principal=Principal(scopes={"tools:stock"}))
    assert result.answer == '{"count": 3}'
    assert_replays_both_ways(agent, result)


def test_results_errors_and_bad_arguments(store, server):
    stock, photo = (server.tool(name, effect="read") for name in ("stock", "photo"))
    assert "we do not sell sofas" in call(store, stock, item="sofas").reason
    assert "item: 7 is not of type 'string'" in call(store, stock, item=7).reason
    assert "'itme' was unexpected" in call(store, stock, item="lamp", itme="x").reason
    outcome = call(store, photo)
    assert (outcome.result, outcome.trusted) == ("A lamp.\n[image: image/png]", False)


def test_it_works_from_any_event_loop_and_a_timeout_spares_other_calls(store, server):
    tools = [
        server.tool("wait", effect="read"),
        server.tool("wait", name="hurry", effect="read", timeout=0.2),
    ]
    steps = [step("slow", "hurry", seconds=60), step("fine", "wait", seconds=0.4)]
    agent = scripted(store, steps, tools)
    for result in (asyncio.run(agent.arun("Wait?")), asyncio.run(agent.arun("Wait?"))):
        assert result.answer == "waited"
        assert "no result within 0.2 s" in result.reason


def test_a_server_gets_its_secret_and_an_idempotency_key_and_nothing_else(store, local, remote):
    about = call(store, local.tool("about")).result
    assert about["variables"] == {"SHOP_KEY": "[secret]", "UNRELATED": None}
    assert len(about["key"]) == 32
    assert call(store, remote.tool("about")).result["authorization"] == "Bearer [secret]"


def test_a_server_that_died_while_idle_is_started_again_before_a_write(store, local):
    about = local.tool("about")
    os.kill(first := call(store, about).result["pid"], signal.SIGKILL)
    assert call(store, about).result["pid"] != first


@pytest.mark.usefixtures("variables")
@pytest.mark.parametrize("shop", [shop_by_stdio, shop_by_http])
def test_a_server_that_dies_in_a_write_leaves_its_outcome_unknown(store, shop, tmp_path):
    with shop() as server:
        order = server.tool("order_and_crash", retries=3)
        outcome = call(store, order, ledger=str(tmp_path / "orders"))
    assert outcome.status == "unknown"
    assert (tmp_path / "orders").read_text() == "ordered\n"


def test_an_older_servers_tools_are_listed_over_pages_and_its_process_ends_with_them():
    tools = McpServer(old_server()).tools(prefix="old.")
    assert [each.spec.scopes for each in tools] == [{"tools:old.a"}, {"tools:old.b_c"}]
    gc.collect()
    assert children("2025-06-18")
    del tools
    gc.collect()
    assert not children("2025-06-18")


def test_a_server_that_will_not_stop_is_stopped_when_the_program_exits():
    program = (
        "import sys; from rna.tools import McpServer;"
        "tools = McpServer(sys.argv[1:]).tools(); print(tools[0].spec.description)"
    )
    command = [sys.executable, "-c", program, *old_server(lingering=60)]
    ended = subprocess.run(command, capture_output=True, timeout=50)
    assert (ended.returncode, ended.stderr) == (0, b"")
    with pytest.raises(ProcessLookupError):
        os.kill(int(ended.stdout), 0)


@pytest.mark.parametrize(
    ("command", "seconds", "problem"),
    [
        (["no-such-mcp-server"], 60, "No such file"),
        ([sys.executable, "-c", "exit('SHOP_KEY is not set')"], 60, "SHOP_KEY is not set"),
        ([sys.executable, "-c", "import sys; sys.stdin.read() # silent"], 0.2, "no answer within"),
    ],
)
def test_a_server_that_does_not_start_says_why(command, seconds, problem):
    with pytest.raises(RnaError, match=problem):
        McpServer(command, start_seconds=seconds).tools()
    assert not children("# silent")


def test_an_endpoint_that_refuses_says_why_and_credentials_follow_no_redirect(variables):
    with Site() as site, Site() as other:
        site.pages = {"/private": (401, {}, ""), "/moved": (307, {"location": other.url}, "")}
        for path, problem in (("/private", "401"), ("/moved", "(?i)redirect")):
            with pytest.raises(RnaError, match=problem):
                McpServer(site.url + path, credentials=Secret("SHOP")).tools()
    assert other.requests == []


def test_a_mistake_in_its_settings_is_refused():
    with pytest.raises(InputError, match="a command as a list"):
        McpServer("python server.py")
    with pytest.raises(InputError, match="text or a path"):
        McpServer(["server", "--port", 80])
    with McpServer(old_server()) as server, pytest.raises(InputError, match="It has: 'a', 'b/c'"):
        server.tool("z")
