"""What a model call costs. An unknown price is None, never zero."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal

from rna.contracts.base import Frozen, Json, Money

_PROVIDERS = {"azure_openai": "azure", "google_genai": "google", "google_vertexai": "google"}


class Price(Frozen):
    """A chat model's price, in dollars per million tokens.

    Attributes:
        input: The rate for input tokens.
        output: The rate for output tokens.
        cache_read: The rate for input that is read from the provider's cache. By default,
            ``input``.
        cache_write: The rate for input that is written to that cache. By default, ``input``.

    Example:
        >>> Price(input="2.50", output="10", cache_read="1.25")
    """

    input: Money
    output: Money
    cache_read: Money | None = None
    cache_write: Money | None = None


class Usage(Frozen):
    """The tokens of one call. ``input`` includes cached tokens, and ``output`` reasoning tokens."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of ``cache_write`` that is kept for an hour."""
    tier: str | None = None

    @classmethod
    def reported(cls, usage: Mapping[str, Json]) -> Usage:
        """From LangChain's ``usage_metadata``, where a service tier renames the cache keys."""
        details = usage.get("input_token_details") or {}

        def total(*endings: str) -> int:
            return sum(count or 0 for key, count in details.items() if key.endswith(endings))

        return cls(
            input=usage["input_tokens"],
            output=usage["output_tokens"],
            cache_read=total("cache_read"),
            cache_write=total("cache_creation", "_5m_input_tokens", "_1h_input_tokens"),
            cache_write_1h=total("_1h_input_tokens"),
            tier=next((tier for tier in ("flex", "priority") if tier in details), None),
        )


def charge(
    usage: Usage, provider: str, model: str, price: Price | None
) -> tuple[Decimal, str] | None:
    """The dollars for ``usage`` and the rates behind them, or None for an unknown model."""
    if price is not None:
        read = price.input if price.cache_read is None else price.cache_read
        write = price.input if price.cache_write is None else price.cache_write
        fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
        total = fresh * price.input + usage.cache_read * read + usage.cache_write * write
        rates = (
            f"${price.input}/input MTok, ${price.output}/output MTok, "
            f"${read}/input cache read MTok, ${write}/input cache write MTok"
        )
        return (total + usage.output * price.output) / 1_000_000, rates

    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read or None,
        cache_write_tokens=usage.cache_write or None,
        cache_write_1h_tokens=usage.cache_write_1h or None,
    )
    try:
        found = genai_prices.calc_price(
            counts,
            model,
            provider_id=_PROVIDERS.get(provider, provider),
            price_context={"service_tier": usage.tier} if usage.tier else None,
        )
    except LookupError:
        return None
    return found.total_price, str(found.model_price)


def worst_case(usage: Usage, provider: str, model: str, price: Price | None) -> Decimal | None:
    """The most that so many tokens can cost: writing them to a cache may cost more than not."""
    cached = usage.model_copy(update={"cache_write": usage.input})
    charges = [charge(each, provider, model, price) for each in (usage, cached)]
    return max((each[0] for each in charges if each is not None), default=None)
