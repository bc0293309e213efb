"""A loopback server that speaks the OpenAI, Anthropic and Ollama APIs, and real clients for it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rna import Agent, tool
from rna.testing import EchoReasoner, FixedEvaluator
from tests.support import protocols, provider_rules

CLIENTS = ("openai", "responses", "anthropic", "ollama")
_APIS = {
    "/v1/chat/completions": (provider_rules.chat_completions, protocols.chat_completion),
    "/v1/responses": (provider_rules.responses, protocols.response),
    "/v1/messages": (provider_rules.anthropic_messages, protocols.anthropic_message),
    "/api/chat": (provider_rules.ollama_chat, protocols.ollama_chat),
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        check, write = _APIS[self.path.partition("?")[0]]
        self.server.requests.append(request)
        try:
            check(request)
        except provider_rules.Refused as refusal:
            self.server.refused.append(str(refusal))
            return self._fail(400, str(refusal))
        reply = self.server.replies.pop(0)
        if isinstance(reply, int):
            return self._fail(reply, "The request was not served.")
        body = write(protocols.Says(reply) if isinstance(reply, str) else reply, request)
        if isinstance(body, dict):
            return self._send(200, "application/json", json.dumps(body))
        if self.path == "/api/chat":
            lines = (json.dumps(each) + "\n" for each in body)
            return self._send(200, "application/x-ndjson", "".join(lines))
        events = (
            f"event: {each.get('type', 'message')}\ndata: {json.dumps(each)}\n\n" for each in body
        )
        return self._send(200, "text/event-stream", "".join(events))

    def _fail(self, status, message):
        error = message if self.path == "/api/chat" else {"type": "error", "message": message}
        self._send(status, "application/json", json.dumps({"error": error}))

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_): ...


class Provider(ThreadingHTTPServer):
    """Gives ``replies`` in order. Each is text, a `Says`, or the status of an HTTP error."""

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
        options["api_key"] = "sk-test-0123456789"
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
