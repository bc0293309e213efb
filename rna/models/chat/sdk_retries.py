"""Turns off each SDK's own retries, which would make requests that nothing records."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from rna.models.chat.providers import package_of

_recorded: ContextVar[bool] = ContextVar("rna_recorded_request", default=False)


def without_retries(model: Any) -> dict[str, Any]:
    """The fields to change in a copy of ``model``. The application's own object still retries."""
    update: dict[str, Any] = {"max_retries": 0} if "max_retries" in type(model).model_fields else {}
    package, resource = package_of(model), getattr(model, "async_client", None)
    if (client := getattr(model, "root_async_client", None)) is not None:
        client = client.with_options(max_retries=0)
        update |= {"root_async_client": client, "async_client": client.chat.completions}
    elif resource is not None and hasattr(resource, "with_options"):
        update["async_client"] = resource.with_options(max_retries=0)
    elif package == "langchain_groq" and resource is not None and hasattr(resource, "_client"):
        update["async_client"] = resource._client.with_options(max_retries=0).chat.completions
    elif package == "langchain_aws" and hasattr(getattr(model, "client", None), "meta"):
        # A boto client cannot be copied, so the handler acts only on rna's own requests.
        model.client.meta.events.register_first(
            "needs-retry.bedrock-runtime", _refuse_retry, unique_id="rna-no-retries"
        )
    return update


def request_options(model: Any) -> dict[str, Any]:
    """OpenRouter's SDK retries for an hour, unless each request says otherwise."""
    return {"retries": None} if package_of(model) == "langchain_openrouter" else {}


@contextlib.contextmanager
def one_request() -> Iterator[None]:
    token = _recorded.set(True)
    try:
        yield
    finally:
        _recorded.reset(token)


def _refuse_retry(**_: object) -> bool | None:
    return False if _recorded.get() else None
