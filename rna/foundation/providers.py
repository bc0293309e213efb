"""The one table of what differs between the providers of chat models."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Provider:
    """One provider, and LangChain's client for it.

    Attributes:
        names: What stands before the colon in a model's name. LangChain has one spelling for
            loading a model, and often another for reporting it.
        prices: Its id in genai-prices.
        span: Its ``gen_ai.provider.name`` in OpenTelemetry's conventions.
        package: The LangChain integration whose behaviour the remaining fields describe.
        extra: The extra of rna that installs that package.
        streams_say_why: Whether every stream says why it ended, unless the connection was lost.
        thinks_unasked: Whether a model that can reason does so without being asked to.
        fills_cap: Whether the client sets its output cap to the model's maximum by itself.
        marks_cache: Whether a prompt is cached only where it is marked.
        schema: How a reply is constrained to a schema. With ``"if_able"``, it is OpenAI's option,
            for a model whose profile allows it.
    """

    names: tuple[str, ...]
    prices: str
    span: str
    package: str | None = None
    extra: str | None = None
    streams_say_why: bool = True
    thinks_unasked: bool = True
    fills_cap: bool = False
    marks_cache: bool = False
    schema: Literal["openai", "anthropic", "google", "ollama", "if_able"] | None = None


_BEDROCK = (
    "bedrock",
    "bedrock_converse",
    "amazon_bedrock",
    "anthropic_bedrock",
    "anthropic-bedrock",
    "bedrock_mantle_anthropic",
    "anthropic-mantle",
    "bedrock_mantle_openai",
    "openai-mantle",
)

PROVIDERS = (
    Provider(("openai",), "openai", "openai", "langchain_openai", "openai", schema="openai"),
    Provider(("azure_openai", "azure"), "azure", "azure.ai.openai", extra="openai"),
    Provider(("azure_ai",), "azure", "azure.ai.inference"),
    Provider(
        ("anthropic",),
        "anthropic",
        "anthropic",
        "langchain_anthropic",
        "anthropic",
        thinks_unasked=False,
        fills_cap=True,
        marks_cache=True,
        schema="anthropic",
    ),
    Provider(("google_genai",), "google", "gcp.gemini", "langchain_google_genai", schema="google"),
    Provider(
        ("google_vertexai", "google_anthropic_vertex"),
        "google",
        "gcp.vertex_ai",
        "langchain_google_vertexai",
        streams_say_why=False,
        schema="google",
    ),
    Provider(_BEDROCK, "aws", "aws.bedrock", "langchain_aws"),
    Provider(
        ("mistralai", "mistral"), "mistral", "mistral_ai", "langchain_mistralai", schema="if_able"
    ),
    Provider(("groq",), "groq", "groq", "langchain_groq", schema="if_able"),
    Provider(("openrouter",), "openrouter", "openrouter", "langchain_openrouter", schema="if_able"),
    Provider(("ollama",), "ollama", "ollama", "langchain_ollama", "ollama", schema="ollama"),
    Provider(("xai",), "x-ai", "x_ai"),
    Provider(("ibm",), "ibm", "ibm.watsonx.ai"),
    *(
        Provider((name,), name, name)
        for name in (
            "baseten",
            "cohere",
            "deepseek",
            "fireworks",
            "huggingface",
            "litellm",
            "nvidia",
            "perplexity",
            "together",
        )
    ),
)
_BY_NAME = {name: each for each in PROVIDERS for name in each.names}
_BY_PACKAGE = {each.package: each for each in PROVIDERS if each.package}


def is_provider(name: str) -> bool:
    return name in _BY_NAME


def provider_named(name: str) -> Provider:
    """A provider that is not in the table is known everywhere by the name that it gives."""
    return _BY_NAME.get(name) or Provider((name,), name, name, streams_say_why=False)


def provider_with(package: str) -> Provider:
    """The provider whose client is in this LangChain package."""
    return _BY_PACKAGE.get(package) or provider_named(package)
