"""Why a model's reply ended: it was whole, it was cut off, or the model declined."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

# LangChain's own field comes first. The others are for the clients that do not set it.
_FIELDS = (
    "normalized_finish_reason",
    "finish_reason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "status",
)
_CUT_OFF = {"length", "model_length", "max_tokens", "max_output_tokens", "incomplete"}
_CUT_OFF |= {"context_exceeded", "model_context_window_exceeded"}
_DECLINED = {"refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety"}
_LONGEST_REFUSAL = 300


def _reasons(message: AIMessage) -> set[str]:
    about = message.response_metadata
    return {str(about[key]).lower() for key in _FIELDS if about.get(key)}


def has_ending(message: AIMessage) -> bool:
    return bool(_reasons(message) or message.response_metadata.get("done") or refusal_in(message))


def is_cut_off(message: AIMessage) -> bool:
    return not _reasons(message).isdisjoint(_CUT_OFF | _DECLINED)


def has_failed(message: AIMessage) -> bool:
    """Whether a gateway ended the reply because the server behind it failed."""
    return message.response_metadata.get("finish_reason") == "error"


def refusal_in(message: AIMessage) -> str | None:
    """The provider's reason, and the model's own words, if the request was declined."""
    blocks = message.content if isinstance(message.content, list) else []
    holders = [message.additional_kwargs, *(each for each in blocks if isinstance(each, dict))]
    words = next((str(each["refusal"]) for each in holders if each.get("refusal")), None)
    blocked = (message.response_metadata.get("prompt_feedback") or {}).get("block_reason")
    reasons = sorted(_reasons(message) & _DECLINED)
    if not (reasons or words or blocked):
        return None
    reason = reasons[0] if reasons else "refusal" if words else f"content_filter, {blocked}"
    return f"{reason}: {words[:_LONGEST_REFUSAL]}" if words else reason
