"""Tells whether two names mean one model, however each provider spells it."""

from __future__ import annotations

import re

from rna.foundation.providers import is_provider

_LONGEST = 256
_PROVIDER = re.compile(
    r"^(openai|azure\w*|anthropic\w*|ollama|google\w*|bedrock\w*|groq|together|fireworks|cohere"
    r"|mistralai|deepseek|xai|openrouter|huggingface|litellm):"
)
_SNAPSHOT = re.compile(r"([-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|latest|main)|:latest)$")
_HOSTING = re.compile(
    r"""
      ^(us|us-gov|eu|apac|jp|au|ca|global)\.              # a Bedrock region
    | -v?\d:\d(:\w{1,8})?$ | -v\d(?=@)                    # a Bedrock or Vertex version
    | [-@](\d{4}-\d\d-\d\d|\d{8}|\d\d-\d{4}|\d{4}|0\d\d|\d\d-\d\d)(?!\w)  # a snapshot
    | :(free|beta|nitro|floor|online|exacto|extended|thinking|cloud)$     # a route
    | [-:](q\d(_\w{1,3}){0,2}|[bf][fp]\d{1,2})(?!\w)      # a quantisation
    | (?<=instruct)-turbo
    | (?<=\d)[-.]0(?![\w.])                               # "4.0" is "4"
    """,
    re.VERBOSE,
)
_PARTS = re.compile(r"\d+|[^\W\d_]+")
_MAKERS = {"anthropic", "openai", "meta", "amazon", "google", "cohere"}
_FILLERS = {"instruct", "it", "versatile", "instant", "latest", "preview", "maas", "v", "p"}


def same_model(one: str, other: str, *, aliases: bool = True) -> bool:
    """Whether two names mean one model, whatever their provider, gateway prefix or snapshot.

    Without ``aliases``, what is left of the names must be spelt alike.
    """
    if aliases and _identity(one) == _identity(other) != (frozenset(), ()):
        return True
    one, other = (_SNAPSHOT.sub("", name.lower().rpartition("/")[2]) for name in (one, other))
    # A reply's name has no provider. In "llama3:8b" the colon sets off a tag, not a provider.
    if other == one.partition(":")[2] or one == other.partition(":")[2]:
        return True
    return _PROVIDER.sub("", one) == _PROVIDER.sub("", other)


def _identity(name: str) -> tuple[frozenset[str], tuple[str, ...]]:
    """The words in any order, and the numbers in theirs: claude-4.5-sonnet is claude-sonnet-4-5."""
    provider, colon, model = name.lower().partition(":")
    model = model if colon and is_provider(provider) else name.lower()
    parts = _PARTS.findall(_HOSTING.sub("", model.rpartition("/")[2][:_LONGEST]))
    words = frozenset(part for part in parts if not part.isdigit()) - _MAKERS - _FILLERS
    return words, tuple(part for part in parts if part.isdigit())
