"""A loopback server that speaks each provider's API, and real clients for it."""

import json
import os
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from rna import Agent, tool
from rna.testing import EchoReasoner, FixedEvaluator
from tests.support import cloud_protocols, protocols, provider_rules

CLIENTS = ("openai", "responses", "anthropic", "ollama")
_APIS = {
    "/v1/chat/completions": (provider_rules.chat_completions, protocols.chat_completion),
    "/v1/responses": (provider_rules.responses, protocols.response),
    "/v1/messages": (provider_rules.anthropic_messages, protocols.anthropic_message),
    "/api/chat": (provider_rules.ollama_chat, protocols.ollama_chat),
}
CLOUD_CLIENTS = ("azure", "gemini", "bedrock", "mistral", "groq", "openrouter")
KEY = "sk-test-0123456789"
_GEMINI = Path(__file__).parents[2] / ".gemini"


@dataclass
class Fails:
    """An error, which a gateway may send with the status 200. ``body`` replaces the usual one."""

    status: int
    code: int | str | None = None
    headers: dict = field(default_factory=dict)
    body: dict | None = None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        check, write = self._api(request)
        self.server.requests.append(request)
        try:
            check(request)
        except provider_rules.Refused as refusal:
            self.server.refused.append(str(refusal))
            return self._fail(Fails(400), str(refusal))
        if not self.server.replies:
            self.server.refused.append("a request came that no reply was left for")
            return self._fail(Fails(400), "No reply is left.")
        reply = self.server.replies.pop(0)
        if isinstance(reply, int | Fails):
            failure = Fails(reply) if isinstance(reply, int) else reply
            return self._fail(failure, "The request was not served.")
        body = write(protocols.Says(reply) if isinstance(reply, str) else reply, request)
        if isinstance(body, dict):
            return self._send(200, "application/json", json.dumps(body))
        if isinstance(body, bytes):
            return self._send(200, "application/vnd.amazon.eventstream", body)
        if self.path == "/api/chat":
            lines = (json.dumps(each) + "\n" for each in body)
            return self._send(200, "application/x-ndjson", "".join(lines))
        events = (
            (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
            for each in body
        )
        return self._send(200, "text/event-stream", "".join(events))

    def _api(self, request):
        """Gemini and Bedrock name the model, and whether to stream, in the path."""
        path = self.path.partition("?")[0]
        if path in _APIS:
            return _APIS[path]
        if path.endswith("/chat/completions"):
            return (lambda _: None), protocols.chat_completion
        request["stream"] = "stream" in path
        if "/converse" in path:
            return (lambda _: None), cloud_protocols.bedrock_converse
        request["model"] = path.rpartition("/")[2].partition(":")[0]
        return (lambda _: None), cloud_protocols.gemini_content

    def _fail(self, failure, message):
        error = {"type": "error", "message": message, "code": failure.code or failure.status}
        body = {"error": message if self.path == "/api/chat" else error}
        body = failure.body or ({"message": message} if "/converse" in self.path else body)
        self._send(failure.status, "application/json", json.dumps(body), failure.headers)

    def _send(self, status, content_type, content, headers=None):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        for name, value in (headers or {"Retry-After": "0"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content if isinstance(content, bytes) else content.encode())

    def log_message(self, *_): ...


class Provider(ThreadingHTTPServer):
    """Gives ``replies`` in order. Each is text, a `Says`, a `Fails`, or an HTTP status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.replies, self.refused = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def client(self, kind, **options):
        """The real LangChain client of that kind, pointed at this server."""
        url = f"http://127.0.0.1:{self.server_port}"
        if kind == "ollama":
            from langchain_ollama import ChatOllama

            return ChatOllama(**{"model": "qwen3", **options}, base_url=url)
        if kind in CLOUD_CLIENTS:
            return _cloud_client(kind, url, options)
        options["api_key"] = KEY
        if kind == "anthropic":
            from langchain_anthropic import ChatAnthropic

            return ChatAnthropic(**{"model": "claude-sonnet-4-5", **options}, base_url=url)
        from langchain_openai import ChatOpenAI

        options = {"model": "gpt-4o", "use_responses_api": kind == "responses", **options}
        return ChatOpenAI(**options, base_url=f"{url}/v1")

    def sent(self, number=-1):
        """The conversation in a request, as JSON text."""
        request = self.requests[number]
        return json.dumps(request.get("messages") or request["input"])


def _cloud_client(kind, url, options):
    """Each gets a dummy key and the loopback address, so that none looks for credentials."""
    if kind == "bedrock":
        from langchain_aws import ChatBedrockConverse

        assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": KEY}
        options = {"model": "us.anthropic.claude-sonnet-4-5-20250929-v1:0", **keys, **options}
        return ChatBedrockConverse(**options, region_name="us-east-1", endpoint_url=url)
    options = {"api_key": KEY, **options}
    if kind == "azure":
        from langchain_openai import AzureChatOpenAI

        options = {"model": "gpt-4o", "azure_deployment": "ours", **options}
        return AzureChatOpenAI(**options, api_version="2024-10-21", azure_endpoint=url)
    if kind == "gemini":
        return _gemini()(**{"model": "gemini-2.5-flash", **options}, vertexai=False, base_url=url)
    if kind == "mistral":
        from langchain_mistralai import ChatMistralAI

        return ChatMistralAI(**{"model": "mistral-large-latest", **options}, base_url=url)
    if kind == "groq":
        from langchain_groq import ChatGroq

        return ChatGroq(**{"model": "llama-3.3-70b-versatile", **options}, base_url=url)
    from langchain_openrouter import ChatOpenRouter

    return ChatOpenRouter(**{"model": "anthropic/claude-sonnet-4.5", **options}, base_url=url)


def _gemini():
    """Google's SDK cannot be installed beside the pinned tenacity, so it has its own folder."""
    if not _GEMINI.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Run .ci/gemini to install it.")
    if str(_GEMINI) not in sys.path:
        sys.path.insert(0, str(_GEMINI))
    from langchain_google_genai import ChatGoogleGenerativeAI

    return ChatGoogleGenerativeAI


def schema_in(request):
    """The schema to which a request constrains the reply, if it does."""
    named = (
        request.get("response_format", {}).get("json_schema")
        or request.get("text", {}).get("format")
        or request.get("output_config", {}).get("format")
    )
    return named["schema"] if named else request.get("format")


_STEP = {"id": "s1", "tool": "search", "args": {"query": "leave"}, "after": []}
_CLAIM = {"id": "c1", "text": "Leave is 28 days.", "premises": [], "calculation": None}
_CLAIM["citations"] = [{"evidence": "e1", "quote": "For leave, it is 28 days."}]
PLAN = json.dumps({"steps": [_STEP], "final": True, "goal": "answer"})
ANSWER = json.dumps({"claims": [_CLAIM], "answer": "28 days", "missing": None})


@tool
def search(query: str) -> str:
    """Search the handbook."""
    return f"For {query}, it is 28 days."


def planning(store, model, *tools, **options):
    """An agent for which `PLAN` is enough to answer."""
    seams = {"reasoner": EchoReasoner(), "evaluator": FixedEvaluator(1), **options}
    return Agent(model, tools=[search, *tools], store=store, **seams)
