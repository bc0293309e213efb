import sqlite3
from contextlib import closing

import pytest

from rna import Knowledge
from rna.knowledge.index.catalog import Catalog
from rna.knowledge.search.results import keywords
from tests.knowledge.support import knowledge_at, write

TEXTS = {
    "住宿费用": "员工出差的住宿费用由部门经理审批。",
    "年假": "公司年假为每年十五个工作日。",
    "iphone": "丢失iPhone须在两小时内报告。",
    "駐車場": "駐車場の利用には総務部への申請が必要です。",
    "パソコン": "パソコンを紛失した場合は警備室へ連絡します。",
    "휴가": "직원은 매년 휴가를 받습니다.",
    "วันหยุด": "พนักงานมีวันหยุดพักผ่อนประจำปี",
    "parking": "Parking is free.",
}


def best(catalog, word):
    return [chunk.text.strip() for chunk, _ in catalog.matches([keywords(word)], 1, 0)]


@pytest.fixture
def catalog(knowledge, docs, tmp_path):
    knowledge.add(write(docs, {f"{n}.txt": text for n, text in enumerate(TEXTS.values())}))
    return tmp_path / "index" / "catalog.db"


def test_a_word_is_found_in_text_without_spaces(catalog):
    assert {word: best(Catalog(catalog), word)[0] for word in TEXTS} == TEXTS


def test_a_catalog_of_the_first_format_is_upgraded_and_can_be_changed(catalog, docs, tmp_path):
    with closing(sqlite3.connect(catalog)) as old:
        old.executescript("INSERT INTO words (words) VALUES ('rebuild'); PRAGMA user_version = 1")
        assert not list(old.execute("SELECT 1 FROM words WHERE words MATCH '年 假'"))
    assert best(Catalog(catalog), "年假") == [TEXTS["年假"]]
    knowledge_at(tmp_path / "index").remove(docs / "1.txt")
    assert best(Catalog(catalog), "假") == []


@pytest.mark.models
def test_the_multilingual_setting_searches_by_meaning_with_no_english_reranker(docs, monkeypatch):
    monkeypatch.delattr("rna.models.local.reranker.Reranker.score")
    texts = {"a.txt": "Der Drucker steht im zweiten Stock.", "b.txt": "Es gibt 30 Tage Urlaub."}
    knowledge = Knowledge("index", embedder="multilingual")
    knowledge.add(write(docs, texts))
    for question, name in (("¿Cuántas vacaciones tengo?", "b.txt"), ("打印机在哪里？", "a.txt")):
        assert knowledge.search(question, 1)[0].text == texts[name]
