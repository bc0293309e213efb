"""Reads a request and a response of the existing code, whatever their shapes."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from rna.contracts.conversation import ChatMessage
from rna.contracts.evidence import Passage
from rna.contracts.principal import ANONYMOUS, Principal
from rna.contracts.result import Result, Status
from rna.contracts.updates import Said
from rna.errors import InputError
from rna.rollout.history import find_history, read_history
from rna.rollout.traffic.streams import Chunks

_QUESTION = ("question", "query", "input", "q", "message", "prompt", "text")
_ANSWER = ("answer", "result", "output", "response", "content", "text")
_PASSAGES = ("context", "source_documents", "documents", "docs", "passages")
_NOT_THE_REQUEST = ("self", "cls", "config")
_TAKE_A_RESPONSE = ("respond", "stream", "answer", "passages")
_DECLINED = re.compile(
    r"\W*(?:(?:(?:i['’]m|i am) )?sorry\W+(?:but )?)?"
    r"(?:i (?:do not|don['’]t) know(?: the answer)?(?: to (?:that|this|your)(?: question)?)?"
    r"|unanswerable)\W*",
    re.IGNORECASE,
)

Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class Asked:
    question: str
    principal: Principal | None
    thread: str | None
    history: tuple[ChatMessage, ...] | None = None
    """What came before the question in a chat. None if the request is not one."""

    @property
    def caller(self) -> str:
        """What the canary sticks to."""
        if self.principal is not None and self.principal.id != ANONYMOUS:
            return f"{self.principal.tenant}\n{self.principal.id}"
        said = (each.text for each in self.history or () if each.role == "user")
        return self.thread or next(said, self.question)


class Adapter:
    """A user's function, which takes by name any arguments of the code that is wrapped."""

    def __init__(
        self, role: str, function: Callable[..., Any], names: Collection[str], leading: int = 0
    ) -> None:
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise InputError(f"{role}= takes a plain function. Give a def or a lambda.")
        try:
            wanted = list(inspect.signature(function).parameters.values())[leading:]
        except ValueError:  # str, itemgetter and the like
            wanted = []
        self._function, self._names = function, [p.name for p in wanted if p.name in names]
        for each in wanted:
            if each.name not in names and each.default is each.empty:
                raise InputError(
                    f"{role}= takes {each.name!r}, which the wrapped code has no argument for. "
                    f"Use any of: {', '.join(names)}."
                )

    def __call__(self, arguments: Arguments, *leading: Any) -> Any:
        return self._function(*leading, **{name: arguments[name] for name in self._names})


class Adapters:
    def __init__(self, given: Mapping[str, Callable[..., Any] | None], names: list[str]) -> None:
        self._given = {
            role: Adapter(role, function, names, role in _TAKE_A_RESPONSE)
            for role, function in given.items()
            if function is not None
        }

    def asked(self, arguments: Arguments) -> Asked:
        question, principal, thread = (
            self._given[role](arguments) if role in self._given else None
            for role in ("question", "principal", "thread")
        )
        request = {k: v for k, v in arguments.items() if k not in _NOT_THE_REQUEST}
        own = self._given.get("history")
        given, history = own(arguments) if own else find_history(request), None
        if "question" not in self._given:
            question = _question({k: v for k, v in request.items() if v is not given})
        if given is not None and isinstance(question, str | None):
            question, history = read_history(given, question)
        if not isinstance(question, str):
            raise InputError("No question was found in the arguments. Pass question= to migrate().")
        if isinstance(principal, str | int | UUID):
            principal = None if principal == "" else Principal(id=str(principal))
        if not isinstance(principal, Principal | None):
            raise InputError("principal= must give a Principal, an id or None.")
        return Asked(question, principal, None if thread is None else str(thread), history)

    def answer(self, response: Any, arguments: Arguments) -> str | None:
        """None when the old code declined to answer."""
        if "answer" in self._given:
            answer = self._given["answer"](arguments, _whole(response))
            answer = _field(answer, ("text",), str) if hasattr(answer, "content") else answer
        elif isinstance(response, Chunks):
            if (answer := response.text()) is None:
                raise InputError("No text was found in the stream. Pass answer= to migrate().")
        elif (answer := _text(body := _body(response))) is None and not _is_blank(body):
            raise InputError("No answer was found in the response. Pass answer= to migrate().")
        text = "" if answer is None else str(answer).strip()
        return text if text and not declines(text) else None

    def passages(self, response: Any, arguments: Arguments) -> list[Any] | None:
        if "passages" in self._given:
            found = self._given["passages"](arguments, _whole(response))
            return None if found is None else [found] if isinstance(found, str) else list(found)
        found = _field(_body(response), _PASSAGES, list | tuple)
        # A list of plain strings is as likely to name sources as to quote them.
        return list(found) if found and _field(found[0], ("page_content",), str) else None

    def respond(self, result: Result, arguments: Arguments) -> Any:
        if result.status == "replied":  # code written for questions shows only the answer
            result = result.model_copy(update={"answer": result.reply})
        return self._given["respond"](arguments, result)

    def has(self, role: str) -> bool:
        return role in self._given

    def stream(self, sentences: Any, arguments: Arguments) -> Any:
        return self._given["stream"](arguments, sentences) if self.has("stream") else sentences

    def chunk(self, said: Said, arguments: Arguments) -> Any:
        """With no ``stream``, ``respond`` shapes each sentence as if it were a whole answer."""
        if self.has("stream") or not self.has("respond"):
            return said.text
        piece = Result(
            episode_id=said.episode_id, status=Status.ANSWERED, answer=said.text, reply=said.text
        )
        return self.respond(piece, arguments)


def declines(text: str) -> bool:
    return bool(_DECLINED.fullmatch(text))


def _whole(response: Any) -> Any:
    return response.joined() if isinstance(response, Chunks) else response


def _question(arguments: Arguments) -> str | None:
    """None unless it is plain which text is meant: another may be a key or a system prompt."""
    if (named := _field(arguments, _QUESTION[:2], str)) is not None:
        return str(named)
    holders = (arguments, *arguments.values())
    for names in (_QUESTION[:2], _QUESTION[2:]):
        if found := {_field(each, names, str) for each in holders} - {None}:
            rivalled = names != _QUESTION[:2] and any(map(_names_a_question, holders))
            return str(found.pop()) if len(found) == 1 and not rivalled else None
    match [each for each in arguments.values() if not isinstance(each, int | float | None)]:
        case [str(only)]:
            return only
        case [dict(only)]:
            return _question(only)
    return None


def _names_a_question(holder: Any) -> bool:
    """As ``user_question`` does, beside which a ``text`` is something else."""
    fields = holder if isinstance(holder, Mapping) else getattr(holder, "__dict__", {})
    return any(
        isinstance(value, str) and re.search("(?:question|query)$", str(name), re.IGNORECASE)
        for name, value in fields.items()
    )


def is_http_error(error: Exception) -> bool:
    return any(kind.__name__ == "HTTPException" for kind in type(error).__mro__)


def http_status(outcome: Any) -> int:
    """Of a web framework's response or ``HTTPException``. A provider's error has a status too."""
    if isinstance(outcome, Exception):
        if not is_http_error(outcome):
            return 500
        return int(_field(outcome, ("status_code", "code"), int) or 500)
    return int(_field(outcome, ("status_code",), int) or 200)


def _body(response: Any) -> Any:
    """What a ``JSONResponse`` or a ``PlainTextResponse`` was made from."""
    if not isinstance(body := getattr(response, "body", None), bytes):
        return response
    return json.loads(body) if "json" in (response.media_type or "") else body.decode()


def _is_blank(response: Any) -> bool:
    fields = response if isinstance(response, Mapping) else getattr(response, "__dict__", {})
    return response is None or any(fields.get(name, "") is None for name in _ANSWER)


def _field(holder: Any, names: tuple[str, ...], kind: Any) -> Any:
    for name in names:
        value = holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
        if isinstance(value, kind):
            return value
    return None


def _text(response: Any) -> Any:
    if isinstance(response, str):
        return response
    found = _field(response, _ANSWER, str)
    return _field(_field(response, _ANSWER, object), _ANSWER, str) if found is None else found


def passage_of(found: Any, number: int) -> Passage:
    """From a `Passage`, a LangChain ``Document``, a dict or text."""
    if isinstance(found, Passage):
        return found
    text = found if isinstance(found, str) else _field(found, ("page_content", "text"), str)
    if text is None:
        raise InputError(f"A {type(found).__name__} is no passage. Give documents or text.")
    about = _field(found, ("metadata",), Mapping) or (found if isinstance(found, Mapping) else {})
    source = about.get("source") or _field(found, ("id",), str) or f"passage {number}"
    return Passage(source=str(source), text=text, title=_field(about, ("title",), str))
