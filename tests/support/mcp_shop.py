"""An MCP server by the official SDK: python mcp_shop.py [PORT]. With no port it uses stdio."""

import asyncio
import os
import sys

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

shop = MCPServer("shop")


@shop.tool(annotations=ToolAnnotations(read_only_hint=True))
def stock(item: str) -> dict[str, int]:
    """How many are in stock."""
    if item != "lamp":
        raise ToolError(f"we do not sell {item}")
    return {"count": 3}


@shop.tool()
def about(context: Context) -> dict[str, object]:
    request = context.request_context.request
    return {
        "pid": os.getpid(),
        "variables": {name: os.environ.get(name) for name in ("SHOP_KEY", "UNRELATED")},
        "authorization": request and request.headers.get("authorization"),
        "key": context.request_context.meta["rna/idempotency-key"],
    }


@shop.tool(structured_output=False)
def photo():
    return ["A lamp.", Image(data=b"\x89PNG", format="png")]


@shop.tool()
async def wait(seconds: float) -> str:
    await asyncio.sleep(seconds)
    return "waited"


@shop.tool()
def order_and_crash(ledger: str) -> str:
    with open(ledger, "a") as orders:
        orders.write("ordered\n")
    os._exit(1)


if len(sys.argv) > 1:
    shop.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    shop.run()
