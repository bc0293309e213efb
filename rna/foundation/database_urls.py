"""Reads a database's URL, in SQLAlchemy's form or with several hosts as in PostgreSQL's."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

import sqlalchemy as sa

from rna.foundation.secrets import mark_secret

URL_ADVICE = "Write sqlite:///FILE or postgresql://USER@HOST/NAME, with %40 for @ in a password."


def read_url(text: str, shortest_secret: int) -> sa.URL:
    """A URL or a SQLite file's path. Raises `ValueError`, with a message that holds no password."""
    if "://" not in text:
        return sa.URL.create("sqlite", database=text)
    try:
        url = sa.make_url(_with_hosts_in_the_query(text))
    except (sa.exc.ArgumentError, ValueError):
        raise ValueError("the URL cannot be read") from None
    if "@" in (url.host or ""):  # the rest of a password, which an error would print as the host
        raise ValueError("the URL cannot be read")
    for password in (url.password, *url.normalized_query.get("password", ())):
        mark_secret(password or "", shortest_secret)
    return url


def _with_hosts_in_the_query(text: str) -> str:
    scheme, _, rest = text.partition("://")
    address, _, query = rest.partition("?")
    user, at, place = address.rpartition("@")
    hosts, _, database = place.partition("/")
    if "," not in hosts or "@" in query or not scheme.startswith("postgres"):
        return text
    parsed = [sa.make_url(f"postgresql://{each}") for each in hosts.split(",")]
    names = quote(",".join(each.host or "" for each in parsed))
    ports = ",".join(str(each.port or 5432) for each in parsed)
    return f"{scheme}://{user}{at}/{database}?host={names}&port={ports}&{query}".removesuffix("&")


def libpq_arguments(url: sa.URL) -> dict[str, Any]:
    """The keywords for ``psycopg.connect``. Written as a URL again, some would be mangled."""
    from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

    dialect: Any = PGDialect_psycopg
    return dict(dialect().create_connect_args(url)[1])


def shown(url: sa.URL) -> str:
    """The URL for a message, without its password or its options."""
    hosts = ",".join(url.normalized_query.get("host", ()))
    plain = url.render_as_string(hide_password=True).partition("?")[0]
    return f"{plain}?host={hosts}" if hosts and not url.host else plain
