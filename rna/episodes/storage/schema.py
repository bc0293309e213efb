"""The tables as the code uses them. ``migrations/`` creates them, and a test compares the two."""

from __future__ import annotations

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from rna.episodes.storage.compression import Deflated

VERSION_TABLE = "rna_version"

metadata = MetaData()

episodes = Table(
    "rna_episodes",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("started", BigInteger, nullable=False),
    Column("ended", BigInteger),
    Column("span", Integer, nullable=False),
    Column("parent", Text),
    Column("trace_id", Text),
    Column("usd", Text),
    Column("tokens", BigInteger),
    Column("principal", Text),
    Column("tenant", Text),
    Column("thread", Text),
    Column("question", Text),
    Column("answer", Text),
    Column("erased", Boolean, nullable=False),
    Column("imported", Boolean, nullable=False),
    Index("rna_episodes_id", "id", unique=True),
    Index("rna_episodes_started", "started"),
    Index("rna_episodes_span", "span", "started"),
    Index("rna_episodes_status", "status", "started"),
    Index("rna_episodes_agent", "agent", "started"),
    Index("rna_episodes_principal", "principal", "started"),
    Index("rna_episodes_tenant", "tenant", "started"),
    Index("rna_episodes_thread", "thread", "started"),
    Index("rna_episodes_trace", "trace_id"),
    Index("rna_episodes_parent", "parent"),
    sqlite_autoincrement=True,
)

# Apart from the episode's row, because every commit rewrites it.
heads = Table(
    "rna_heads",
    metadata,
    Column(
        "episode",
        BigInteger().with_variant(Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("length", Integer, nullable=False),
    Column("head", LargeBinary, nullable=False),
    Column("salt", LargeBinary),
    Column("key_id", Text),
    Column("token", BigInteger, nullable=False),
    Column("holder", Text),
    Column("expires", BigInteger),
    Column("cancel", Text),
)

events = Table(
    "rna_events",
    metadata,
    Column("episode", BigInteger, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("hash", LargeBinary, nullable=False),
    Column("payload", Deflated),
)

labels = Table(
    "rna_labels",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("episode", BigInteger, primary_key=True),
    Index("rna_labels_episode", "episode"),
)

escalations = Table(
    "rna_escalations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("episode", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("expires", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
    Column("decision", Text),
    Column("signature", LargeBinary),
    Column("journaled", Boolean, nullable=False),
    Column("notified", Boolean, nullable=False),
    Index("rna_escalations_episode", "episode"),
    Index("rna_escalations_state", "state", "expires"),
)

costs = Table(
    "rna_costs",
    metadata,
    Column("episode", BigInteger, primary_key=True),
    Column("day", Text, primary_key=True),
    Column("seam", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("nano_usd", BigInteger, nullable=False),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("calls", Integer, nullable=False),
    Column("unpriced", Integer, nullable=False),
    Column("estimated", Integer, nullable=False),
)

allowances = Table(
    "rna_allowances",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("day", Text, primary_key=True),
    Column("nano_usd", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("calls", BigInteger, nullable=False),
)

memories = Table(
    "rna_memories",
    metadata,
    Column("id", Text, primary_key=True),
    Column("episode", BigInteger, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("position", Integer, nullable=False),
    Column("role", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("retracted", Boolean, nullable=False),
    Index("rna_memories_conversation", "conversation", "created"),
    Index("rna_memories_episode", "episode"),
)

reviews = Table(
    "rna_reviews",
    metadata,
    Column(
        "episode",
        BigInteger().with_variant(Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("created", BigInteger, nullable=False),
    Column("correct", Boolean),
    Column("reviewer", Text),
    Column("reviewed", BigInteger),
    Column("note", Text),
)

feedback = Table(
    "rna_feedback",
    metadata,
    Column("episode", BigInteger, primary_key=True),
    Column("giver", Text, primary_key=True),
    Column("correct", Boolean, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("note", Text),
)

keys = Table(
    "rna_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("principal", Text, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("expires", BigInteger),
)

# Append-only: an endpoint's highest revision is in force.
rollouts = Table(
    "rna_rollouts",
    metadata,
    Column("endpoint", Text, primary_key=True),
    Column("revision", Integer, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),
)

# Ids and numbers only. What was asked and answered is in the two episodes.
observations = Table(
    "rna_observations",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("endpoint", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("served", Integer),
    Column("old", Text),
    Column("new", Text),
    Column("shadow_nano_usd", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
    Index("rna_observations_endpoint", "endpoint", "at"),
    Index("rna_observations_served", "endpoint", "served", "at"),
)
