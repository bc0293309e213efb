"""Makes rna tools of an MCP server's tools. The server's own hints grant no permissions."""

from __future__ import annotations

import asyncio
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack
from urllib.parse import urlsplit

from rna.contracts.base import Json
from rna.contracts.tool import Tool, ToolContext
from rna.episodes.journal import explain
from rna.errors import CallFailed, InputError, NotFoundError, RnaError, import_extra
from rna.foundation.secrets import Secret
from rna.foundation.values import as_text
from rna.tools.builtin.hosts import Credentials, require_credentials
from rna.tools.builtin.limits import require_positive
from rna.tools.definitions.failures import takes_failed_if
from rna.tools.definitions.imported import imported_spec
from rna.tools.mcp.connection import Connection, Endpoint, Program
from rna.tools.registry import ToolOptions

if TYPE_CHECKING:
    from mcp import Client, types

IDEMPOTENCY_KEY = "rna/idempotency-key"
_MOST_PAGES = 100
_CALL_SECONDS = 60


class McpServer:
    """A Model Context Protocol server, whose tools an agent can use.

    It connects on first use and again after a failure, and can be shared between threads and event
    loops. A process that it started is stopped by `close`, at the end of a ``with`` block, when
    nothing refers to the server or its tools, or when Python exits.

    Args:
        target: A command as a list, to run and talk to over stdio, or the URL of a streamable HTTP
            endpoint.
        env: For a command, its environment variables. It inherits only basic ones, such as
            ``PATH``.
        cwd: For a command, its working directory.
        credentials: For a URL, a `Secret` to send as a bearer token, or a mapping of headers.
        start_seconds: How long connecting may take.

    Raises:
        MissingExtraError: If the ``mcp`` extra is not installed.
        InputError: If ``target`` is neither a URL nor a list, or an option does not apply to it.

    Example:
        >>> shop = McpServer(["python", "shop.py"])
        >>> Agent(model="openai:gpt-4.1", tools=[shop.tool("stock", effect="read")])
    """

    def __init__(
        self,
        target: str | Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, Secret | str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        credentials: Credentials | None = None,
        start_seconds: float = 60,
    ) -> None:
        import_extra("mcp", "mcp", "An MCP server")
        require_positive(start_seconds=start_seconds)
        self._target: Program | Endpoint
        if isinstance(target, str):
            if not target.startswith(("http://", "https://")):
                raise InputError("Give a URL, or a command as a list: ['python', 'server.py'].")
            if env is not None or cwd is not None:
                raise InputError("env= and cwd= are for a command. A URL takes credentials=.")
            require_credentials(credentials or {})
            self._target = Endpoint(target, credentials or {})
            self._name = urlsplit(target).netloc.rpartition("@")[2]
        else:
            if not target or credentials is not None:
                raise InputError("A command is a program and its arguments, with secrets in env=.")
            if not all(isinstance(part, str | os.PathLike) for part in target):
                raise InputError("Each part of a command is text or a path: ['srv', '-p', '80'].")
            command = tuple(os.fspath(part) for part in target)
            self._target = Program(command, dict(env or {}), os.path.abspath(cwd or "."))
            self._name = os.path.basename(command[0])
        self._start_seconds = start_seconds
        self._lock = threading.Lock()
        self._connections: list[Connection] = []
        self._offered: dict[str, types.Tool] | None = None
        weakref.finalize(self, _close, self._connections)

    @takes_failed_if
    def tool(self, name: str, /, **options: Unpack[ToolOptions]) -> Tool:
        """Return one of the server's tools. The first call blocks until the server lists them.

        Args:
            name: The tool's name on the server.
            **options: Any of `ToolOptions`. By default the tool is a write that needs the scope
                ``tools:NAME``, with a timeout of 60 seconds.

        Raises:
            NotFoundError: If the server has no such tool.
            RnaError: If the server cannot be started or reached.
        """
        offered = self._listing()
        if name not in offered:
            raise NotFoundError(
                f"The MCP server {self._name} has no tool {name!r}. "
                f"It has: {', '.join(map(repr, offered)) or 'none'}."
            )
        source = offered[name]

        async def invoke(args: dict[str, Json], context: ToolContext[Any]) -> object:
            return await self._call(name, args, context.idempotency_key)

        given = {"timeout": _CALL_SECONDS, **options}
        return Tool(
            imported_spec(name, source.description or "", source.input_schema, given), invoke
        )

    def tools(self, *, prefix: str = "", **options: Unpack[ToolOptions]) -> list[Tool]:
        """Return all of the server's tools, with the same options for each.

        Args:
            prefix: Put before each name, to keep the tools of two servers apart.
            **options: As for `tool`, except ``name``.

        Raises:
            InputError: If ``name`` is given.
            RnaError: If the server cannot be started or reached.
        """
        if "name" in options:
            raise InputError("name= is for one tool. Use prefix=, or .tool(NAME, name=...).")
        found = []
        for name in sorted(self._listing()):
            options["name"] = imported_spec(prefix + name, "", {}, {}).name
            found.append(self.tool(name, **options))
        return found

    def close(self) -> None:
        """Disconnect, and wait for the process to end. A later call starts it again."""
        _close(self._connections)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"McpServer({self._name!r})"

    def _connection(self) -> Connection:
        with self._lock:
            held = self._connections
            if not held or not held[-1].usable:
                closing = [each for each in held if not each.ended]
                held[:] = [*closing, Connection(self._target, self._start_seconds)]
            return held[-1]

    def _listing(self) -> dict[str, types.Tool]:
        if self._offered is None:
            try:
                listing = self._connection().ask(lambda client: _list(client, self._start_seconds))
                self._offered = listing.result()
            except Exception as error:
                self.close()
                raise RnaError(
                    f"{self._unavailable(error)}. Check its command or URL, and its credentials."
                ) from error
        return self._offered

    def _unavailable(self, error: Exception) -> str:
        cause = explain(error).removeprefix("ConnectionError: ")
        return f"The MCP server {self._name} cannot be used: {cause}"

    async def _answering(self) -> Connection:
        """Return a connection that has just answered a request.

        Without this check, a write sent to a server that died while idle would have an unknown
        outcome.
        """
        second_try = False
        while True:
            connection = self._connection()
            try:
                await asyncio.wrap_future(connection.ask(lambda client: client.list_tools()))
                return connection
            except Exception as error:
                connection.retire()
                if second_try:
                    message = self._unavailable(error)
                    raise CallFailed(message, code="transient", billed=False) from None
                second_try = True

    async def _call(self, name: str, args: dict[str, Json], key: str) -> Json:
        from mcp import MCPError, types

        meta: Any = {IDEMPOTENCY_KEY: key}
        connection = await self._answering()
        try:
            result = await asyncio.wrap_future(
                connection.ask(lambda client: client.call_tool(name, args, meta=meta))
            )
        except Exception as error:
            refusals = (types.INVALID_PARAMS, types.INVALID_REQUEST, types.METHOD_NOT_FOUND)
            if type(error) is MCPError and error.code in refusals:
                raise CallFailed(f"{name} was refused: {error}") from None
            # As after a timeout, nobody knows whether it acted.
            raise CallFailed(f"{name} gave no result: {explain(error)}", code="timeout") from None
        if result.is_error:
            raise CallFailed(as_text(_value(result)) or f"{name} failed")
        return _value(result)


def _close(connections: list[Connection]) -> None:
    for connection in list(connections):
        connection.stop()
        connection.join()


async def _list(client: Client, seconds: float) -> dict[str, types.Tool]:
    found: dict[str, types.Tool] = {}
    cursor = None
    async with asyncio.timeout(seconds):
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            found |= {each.name: each for each in page.tools}
            if not (cursor := page.next_cursor):
                return found
    raise RnaError(f"its list of tools goes on past {_MOST_PAGES} pages")


def _value(result: types.CallToolResult) -> Json:
    if (value := result.structured_content) is not None:
        # The protocol once required an object, so servers wrap anything else.
        return value["result"] if isinstance(value, dict) and list(value) == ["result"] else value
    return "\n".join(map(_text, result.content))


def _text(block: Any) -> str:
    held = getattr(block, "resource", block)
    if (text := getattr(held, "text", None)) is not None:
        return str(text)
    return f"[{block.type}: {getattr(held, 'uri', None) or held.mime_type}]"
