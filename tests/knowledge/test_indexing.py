import json
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import chromadb
import pytest

from rna.errors import InputError
from tests.knowledge.support import WordEmbeddings, knowledge_at, texts, write

IN_ANOTHER_PROCESS = """
import os, sys
from rna.knowledge.index.catalog import Catalog
from tests.knowledge.support import knowledge_at
for method in sys.argv[1:]:
    setattr(Catalog, method, lambda *_: os._exit(9))
knowledge_at("index").add("docs")
"""


def index_elsewhere(*killed_before):
    root = str(Path(__file__).parents[2])
    command = [sys.executable, "-c", IN_ANOTHER_PROCESS, *killed_before]
    return subprocess.run(command, env={**os.environ, "PYTHONPATH": root}).returncode


def everything(knowledge):
    return texts(knowledge.search("anything", 100))


def test_indexing_again_embeds_only_what_changed(tmp_path, docs):
    embedder = WordEmbeddings()
    knowledge = knowledge_at(tmp_path / "index", embedder=embedder)
    write(docs, {"a.md": "# A\nOld rule.\n# B\nKept rule.", "b.txt": "Same.", "c.txt": "Gone."})
    assert knowledge.add(docs).added == 3
    assert knowledge.add(docs).unchanged == 3
    embedder.seen.clear()

    write(docs, {"a.md": "# A\nNew rule.\n# B\nKept rule.", "b.txt": "Same."})
    (docs / "c.txt").unlink()
    report = knowledge.add(docs)
    assert (report.updated, report.unchanged, report.removed) == (1, 1, 1)
    assert embedder.seen == ["a > A: New rule."]
    assert everything(knowledge) == ["Kept rule.", "New rule.", "Same."]


def test_a_moved_file_keeps_its_vectors_and_a_neighbouring_folder_is_left_alone(knowledge, docs):
    knowledge.add(write(docs, {"a.txt": "Moved."}), write(Path("docs2"), {"b.txt": "Other."}))
    write(docs, {"sub/a.txt": "Moved."})
    (docs / "a.txt").unlink()
    shutil.rmtree("docs2")
    assert knowledge.add(docs).embedded == 0
    assert sorted(p.source for p in knowledge.search("x")) == ["docs/sub/a.txt", "docs2/b.txt"]


def test_a_project_that_moves_is_not_indexed_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "old", {"docs/a.txt": "Once."}))
    knowledge_at(tmp_path / "index").add("docs")
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "new"))
    write(Path("docs"), {"a.txt": "Edited."})
    knowledge = knowledge_at(tmp_path / "index")
    knowledge.add("docs")
    assert everything(knowledge) == ["Edited."]


def test_one_more_chunk_than_chromas_batch_limit_then_an_edit(tmp_path, docs):
    count = chromadb.EphemeralClient().get_max_batch_size() + 1
    lines = [json.dumps({"_id": f"d{n}", "text": f"Part w{n}."}) for n in range(count)]
    knowledge = knowledge_at(tmp_path / "index", embedder=WordEmbeddings(size=8))
    seen = []
    assert (
        knowledge.add(write(docs, {"c.jsonl": "\n".join(lines)}), progress=seen.append).chunks
        == count
    )
    assert 0 < seen[0].chunks < count
    assert f"d{count - 1}" in [p.source for p in knowledge.search(f"w{count - 1}")]

    lines[0] = json.dumps({"_id": "d0", "text": "Rewritten."})
    assert knowledge.add(write(docs, {"c.jsonl": "\n".join(lines)})).chunks == 1
    assert texts(knowledge.search("Part w0", where={"source": "d0"})) == ["Rewritten."]
    assert (
        chromadb.PersistentClient(shutil.copytree("index/chroma", tmp_path / "copy"))
        .list_collections()[0]
        .count()
        == count
    )


@pytest.mark.parametrize("killed_before", ["add", "remove"])
def test_after_a_kill_the_next_run_brings_both_halves_back_in_step(knowledge, docs, killed_before):
    knowledge.add(write(docs, {"a.txt": "First.", "b.txt": "Untouched."}))
    write(docs, {"a.txt": "Second.", "c.txt": "Brief."})
    assert index_elsewhere(killed_before) == 9

    write(docs, {"a.txt": "First."})
    (docs / "c.txt").unlink()
    knowledge.add(docs)
    assert everything(knowledge) == ["First.", "Untouched."]
    copy = chromadb.PersistentClient(shutil.copytree("index/chroma", Path("copy").resolve()))
    assert copy.list_collections()[0].count() == 2


def test_an_open_index_finds_what_another_process_adds(knowledge, docs):
    knowledge.add(write(docs, {"a.txt": "Parking is free."}))
    assert texts(knowledge.search("giraffoid", 1)) == ["Parking is free."]
    write(docs, {"b.txt": "Giraffes."})
    assert index_elsewhere() == 0
    # The query shares no word with the text, so only its vector can find it.
    assert texts(knowledge.search("giraffoid", 1)) == ["Giraffes."]


@pytest.mark.parametrize(("lost", "embedded"), [("catalog.db*", 0), ("chroma", 1)])
def test_either_half_is_rebuilt_when_it_is_lost(tmp_path, docs, lost, embedded):
    knowledge_at(tmp_path / "first").add(write(docs, {"a.txt": "Kept."}))
    shutil.copytree("first", "second", ignore=shutil.ignore_patterns(lost))
    knowledge = knowledge_at(tmp_path / "second")
    assert knowledge.add(docs).embedded == embedded
    assert everything(knowledge) == ["Kept."]


def test_threads_search_while_another_adds(knowledge, docs):
    knowledge.add(write(docs, {"a.txt": "Constant."}))

    def work(n):
        if n % 8 == 0:
            knowledge.add(write(Path(f"more{n}"), {"b.txt": f"Addition {n}."}))
        return texts(knowledge.search("constant", 1))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(40))) == [["Constant."]] * 40
    assert len(everything(knowledge)) == 6


def test_another_embedder_is_refused(knowledge, tmp_path, docs):
    knowledge.add(write(docs, {"a.txt": "Text."}))
    other = knowledge_at(tmp_path / "index", embedder=WordEmbeddings("other"))
    for use in (lambda: other.search("text"), lambda: other.add(docs)):
        with pytest.raises(InputError, match="built with the embedder WordEmbeddings:words"):
            use()


def test_a_newer_format_is_refused(knowledge, tmp_path, docs):
    knowledge.add(write(docs, {"a.txt": "Text."}))
    sqlite3.connect("index/catalog.db").execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade rna"):
        knowledge_at(tmp_path / "index").search("text")


def test_someone_elses_chroma_directory_is_not_opened(tmp_path, docs):
    write(tmp_path / "theirs", {"chroma.sqlite3": "x"})
    with pytest.raises(InputError, match="from_chroma"):
        knowledge_at(tmp_path / "theirs").add(docs)


def test_mistakes_create_nothing(knowledge, docs):
    with pytest.raises(InputError, match="no file or folder at nowhere"):
        knowledge.add("nowhere")
    with pytest.raises(InputError, match="rna index"):
        knowledge.search("anything")
    assert not Path("index").exists()


def test_globs_add_and_remove_only_what_they_match(knowledge, docs):
    write(docs, {"a.md": "One.", "sub/b.md": "Two.", "c.txt": "Three.", "[d].txt": "Four."})
    assert knowledge.add("docs/**/*.md").added == 2
    assert knowledge.add(["docs/[d].txt", "docs/c.txt"], "docs/c*").files == 2
    assert knowledge.remove("docs/*.md").removed == 1
    assert everything(knowledge) == ["Four.", "Three.", "Two."]


def test_a_file_that_is_deleted_or_turns_unreadable_loses_its_old_text(knowledge, docs):
    knowledge.add(write(docs, {"a.json": '{"a": 1}', "b.txt": "Deleted.", "c.txt": "Kept."}))
    write(docs, {"a.json": '{"a":'})
    (docs / "b.txt").unlink()
    knowledge.add("docs/a.json", "docs/b.txt")
    assert everything(knowledge) == ["Kept."]


def test_a_url_survives_an_outage_and_is_dropped_when_gone(knowledge, docs, site):
    write(docs, {"help/index.html": "<h1>Help</h1><p>Ring us.</p>", "b.txt": "Other."})
    page = f"{site}/help"
    knowledge.add(page.replace("://", "://user:password@"), f"{site}/b.txt")
    assert [(p.source, p.section) for p in knowledge.search("ring us", 1)] == [(page, "Help")]
    assert knowledge.add(page).unchanged == 1

    write(docs, {".down": ""})
    assert "503" in knowledge.add(page).problems[0].cause
    assert everything(knowledge) == ["Other.", "Ring us."]
    (docs / ".down").unlink()
    shutil.rmtree(docs / "help")
    assert "404" in knowledge.add(page).problems[0].cause
    assert everything(knowledge) == ["Other."]
