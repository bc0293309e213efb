import io
import json

import pytest

from rna.cli.answers.knowledge import knowledge_tools
from rna.errors import InputError
from tests.knowledge.support import call, pdf, texts, write

pytestmark = pytest.mark.models


@pytest.fixture
def rna(tmp_path, monkeypatch, rna_command):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        done = rna_command(*words)
        return done.returncode, done.stdout, done.stderr

    write(tmp_path / "docs", {"leave.md": "# Leave\n## Annual\nStaff get twenty days off.\x1b[2J"})
    write(tmp_path / "docs", {"printer.txt": "The printer is upstairs.", "scan.pdf": pdf(None)})
    write(tmp_path / "other", {"cat.txt": "The cat is called Tom."})
    return run


def test_index_then_search(rna):
    code, out, err = rna("index", "docs", "--meta", "year=2024", "--json")
    assert (code, json.loads(out)["added"]) == (0, 2)
    assert "docs/scan.pdf: it is a scanned document" in err

    _, out, _ = rna("search", "How much vacation?", "--where", '{"year": {"gt": 2023}}', "--json")
    best, other = json.loads(out)
    assert (best["source"], best["section"]) == ("docs/leave.md", "Leave > Annual")
    assert best["timestamp"]
    assert 1 > best["score"] > other["score"] > 0

    _, out, _ = rna("search", "vacation", "-k", "1")
    assert out.startswith("1. docs/leave.md > Leave > Annual")
    assert "\x1b" not in out


def test_a_tenants_documents_need_the_tenant_and_can_be_removed(rna):
    rna("index", "docs")
    rna("index", "other", "--meta", "tenant=7")
    assert "Tom" not in rna("search", "cat")[1]
    assert "Tom" in rna("search", "cat", "--tenant", "7")[1]
    assert "1 removed" in rna("index", "other", "--remove")[1]
    assert "Tom" not in rna("search", "cat", "--tenant", "7")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["index", "nowhere"], "no file or folder"),
        (["index", "docs/scan.pdf"], "Run OCR"),
        (["index", "docs", "--meta", "year"], "KEY=VALUE"),
        (["index", "docs", "--encoding", "klingon"], "not an encoding"),
        (["search", "leave"], "rna index"),
        (["search", " "], "query is empty"),
        (["search", "leave", "-k", "0"], "between 1 and"),
        (["search", "leave", "--where", "{year"], "not valid JSON"),
        (["search", "leave", "--where", "[1]"], "not an object"),
        (["search", "leave", "--where", '{"year": {"gtt": 1}}'], "unknown operator"),
    ],
)
def test_bad_input_is_one_line(rna, words, message):
    code, out, err = rna(*words)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


async def test_docs_and_the_default_index_stay_apart(rna):
    with pytest.raises(InputError, match="rna index"):
        knowledge_tools([], None)
    rna("index", "docs")
    [own], [default] = knowledge_tools(["other"], "search"), knowledge_tools([], "search")
    assert texts(await call(own, query="printer")) == ["The cat is called Tom."]
    assert "The cat is called Tom." not in texts(await call(default, query="cat"))


@pytest.mark.parametrize("mode", ["search", "hybrid", "read"])
def test_every_mode_answers(rna, mode):
    _, out, _ = rna("ask", "What is the cat called?", "--docs", "other", "--mode", mode, "--json")
    result = json.loads(out)
    assert result["answer"] == "Tom"
    assert result["evidence"][0]["tool"] == {"hybrid": "search_and_read"}.get(mode, mode)


def test_with_no_answer_the_nearest_passages_are_shown_as_unverified(rna):
    _, out, _ = rna("ask", "Who founded the Lisbon office?", "--docs", "other")
    assert out.startswith("Inconclusive")
    assert 'not verified as an answer:\n    "The cat is called Tom."' in out


def test_a_chat_turn_with_no_answer_shows_them_too(rna, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("Who founded the Lisbon office?\n"))
    _, out, err = rna("chat", "--docs", "other")
    assert 'not verified as an answer:\n    "The cat is called Tom."' in err
    assert "Tom" not in out
