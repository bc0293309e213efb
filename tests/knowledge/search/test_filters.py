import datetime
import json
from pathlib import Path

import pytest

from rna.contracts.principal import Principal
from rna.errors import InputError
from tests.knowledge.support import call, knowledge_at, texts, write

RECORDS = [
    {"_id": "a", "team": "legal", "year": 2021, "tags": ["eu", "tax"], "date": "2021-06-01"},
    {"_id": "b", "team": "legal-ops", "year": 2023, "draft": True, "date": "2023-06-01"},
    {"_id": "c", "team": "sales", "year": "unknown", "draft": 1, "date": "2024-01-01T00:30+02:00"},
]


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    lines = "\n".join(json.dumps({**record, "text": "A policy."}) for record in RECORDS)
    knowledge = knowledge_at(folder / "index")
    knowledge.add(write(folder / "docs", {"r.jsonl": lines}))
    return knowledge


@pytest.mark.parametrize(
    ("where", "sources"),
    [
        ({"team": "legal"}, "a"),
        ({"team": {"$ne": "legal"}}, "bc"),
        ({"not": {"team": {"prefix": "legal"}}}, "c"),
        ({"team": {"suffix": "ops"}}, "b"),
        ({"team": {"contains": "al"}, "year": {"gte": 2021, "lt": 2023}}, "a"),
        ({"year": {"gt": 0}}, "ab"),
        ({"team": {"in": ["sales", "legal"]}}, "ac"),
        ({"team": {"in": []}}, ""),
        ({"source": {"nin": ["a"]}}, "bc"),
        ({"tags": {"contains": "eu"}}, "a"),
        ({"tags": "tax"}, "a"),
        ({"draft": True}, "b"),
        ({"draft": {"exists": False}}, "a"),
        ({"or": [{"year": 2021}, {"team": "sales"}]}, "ac"),
        ({"timestamp": {"gte": datetime.date(2023, 1, 1), "lt": "2024-01-01"}}, "bc"),
        ({"team": "x' OR 1=1 --"}, ""),
    ],
)
def test_a_filter_keeps_what_it_names(records, where, sources):
    assert "".join(sorted(p.source for p in records.search("policy", where=where))) == sources


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"year": {"gtee": 1}}, "Did you mean 'gte'"),
        ({"$nor": [{"year": 1}]}, "where a field's name belongs"),
        ({"or": [{"year": 2021}, {"year": {"about": 1}}]}, "unknown operator"),
        ({"team": {"in": "legal"}}, "a list"),
        ({"team": None}, "one value"),
        ({"team": {}}, "no condition"),
        ({"or": {"team": "legal"}}, "list of filters"),
    ],
)
def test_a_filter_that_is_not_understood_is_an_error(records, where, message):
    with pytest.raises(InputError, match=message):
        records.search("policy", where=where)
    with pytest.raises(ValueError, match=message):
        records.as_tool().validate({"query": "policy", "where": where})


@pytest.mark.parametrize("query", ['policy" OR "', "NEAR(a b) AND * ^ -", "???", "a\x00\ud800"])
def test_a_query_stays_text(records, query):
    assert len(records.search(query)) == 3


async def test_a_planners_filter_cannot_reach_another_tenant(knowledge, docs):
    knowledge.add(write(docs, {"all.txt": "Shared salary."}))
    knowledge.add(write(Path("a"), {"a.txt": "Acme salary."}), metadata={"tenant": "acme"})
    knowledge.add(write(Path("b"), {"b.txt": "Bolt salary."}), metadata={"tenant": "bolt"})
    tool, acme = knowledge.as_tool(), Principal(tenant="acme")
    assert texts(await call(tool, acme, query="salary")) == ["Acme salary.", "Shared salary."]
    assert await call(tool, acme, query="Bolt salary", where={"tenant": "bolt"}) == []
    widened = {"or": [{"tenant": "bolt"}, {"not": {"tenant": "bolt"}}]}
    assert "Bolt salary." not in texts(await call(tool, acme, query="Bolt", where=widened))
    assert texts(await call(tool, query="salary")) == ["Shared salary."]


def test_a_tenant_does_not_lapse_when_a_folder_is_indexed_again(knowledge, docs):
    knowledge.add(write(docs, {"a.md": "Old."}), metadata={"tenant": "acme"})
    knowledge.add(write(docs, {"a.md": "---\ntenant: bolt\n---\nEdited.", "sub/b.md": "New."}))
    assert (
        knowledge.search("new") == knowledge.search("x", principal=Principal(tenant="bolt")) == []
    )
    assert texts(knowledge.search("new", principal=Principal(tenant="acme"))) == ["Edited.", "New."]


@pytest.mark.parametrize("query", ["salary", "salamander"], ids=["by words", "by vector alone"])
def test_a_small_tenant_is_not_crowded_out_by_a_large_one(knowledge, docs, query):
    lines = [{"text": f"Salary salary {n}", "tenant": "big"} for n in range(300)]
    lines.append({"text": "Our one salary note, among many other words.", "tenant": "small"})
    knowledge.add(write(docs, {"r.jsonl": "\n".join(map(json.dumps, lines))}))
    assert texts(knowledge.search(query, principal=Principal(tenant="small"))) == [
        lines[-1]["text"]
    ]


def test_an_access_rule_of_ones_own(tmp_path, docs):
    knowledge = knowledge_at(tmp_path / "index", access=lambda who: {"scope": {"in": who.scopes}})
    knowledge.add(write(docs, {"a.md": "---\nscope: hr\n---\nPay.", "b.md": "Unlabelled."}))
    assert texts(knowledge.search("pay", principal=Principal(scopes={"hr"}))) == ["Pay."]
    assert knowledge.search("pay") == []
