import pytest
from langchain_core.documents import Document

from rna import Files, Principal
from rna.errors import InputError
from rna.knowledge.readers import formats
from tests.knowledge.support import knowledge_at, pdf, texts, write


def found(knowledge, **options):
    return sorted((p.source, p.section, p.text) for p in knowledge.search("all", k=50, **options))


def test_a_converter_supplies_a_format_or_leaves_a_file_to_rna(tmp_path, docs):
    write(docs, {"a.WIKI": "ignored", "b.txt": "Plain."})
    converters = {"wiki": lambda path: f"# Size\n\n{path.stat().st_size}", ".txt": lambda _: None}
    knowledge = knowledge_at(tmp_path / "index", converters=converters)
    knowledge.add(docs)
    assert found(knowledge) == [("docs/a.WIKI", "Size", "7"), ("docs/b.txt", None, "Plain.")]
    assert Files(docs / "*.WIKI", converters=converters).as_tool().spec.hints["documents"] == 1


def test_scans_are_read_once_a_converter_is_given_and_stay_without_it(tmp_path, docs):
    write(docs, {"a.pdf": pdf("A typed page that has text.", None), "b.png": b"\x89PNG"})
    plain = knowledge_at(tmp_path / "index")
    assert "scanned pages" in plain.add(docs).problems[0].cause

    def ocr(path):
        return [Document(f"Seen in {path.suffix}.", metadata={"source": str(path), "page": 0})]

    report = knowledge_at(tmp_path / "index", converters={"scan": ocr}).add(docs)
    assert (report.problems, report.reread) == ((), 1)
    plain.add(docs)
    assert found(plain)[1:] == [
        ("docs/a.pdf", "page 2", "Seen in .pdf."),
        ("docs/b.png", None, "Seen in .png."),
    ]


def test_a_converter_that_fails_keeps_the_old_text_and_is_tried_again(tmp_path, docs):
    answers = ["First.", ConnectionError("down"), "Second."]

    def convert(_):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    knowledge = knowledge_at(tmp_path / "index", converters={".x": convert})
    knowledge.add(write(docs, {"a.x": "1"}))
    report = knowledge.add(write(docs, {"a.x": "22"}))
    assert "converter failed (ConnectionError: down)" in report.problems[0].cause
    assert texts(knowledge.search("all")) == ["First."]
    knowledge.add(docs)
    assert texts(knowledge.search("all")) == ["Second."]


@pytest.mark.parametrize("converters", [{".pdf": "docling"}, {"*.pdf": str}, [str]])
def test_a_wrong_converter_is_refused(tmp_path, converters):
    with pytest.raises(InputError, match="Write converters="):
        knowledge_at(tmp_path, converters=converters)


def test_langchain_documents_are_added_replaced_and_removed(knowledge):
    def page(text, **fields):
        return Document(text, metadata={"source": "wiki", **fields})

    knowledge.add([page("One.", page=1), page("Two.", page=2)], page("Theirs.", tenant="acme"))
    assert found(knowledge) == [("wiki", "page 1", "One."), ("wiki", "page 2", "Two.")]
    assert knowledge.add(page("New.", date="4 May 2020")).updated == 1
    assert knowledge.search("all")[0].timestamp.year == 2020
    assert texts(knowledge.search("all", principal=Principal(tenant="acme"))) == ["New.", "Theirs."]
    assert knowledge.remove("wiki").removed == 2


def test_files_are_read_again_when_the_readers_have_improved(knowledge, docs, monkeypatch):
    write(docs, {"a.txt": "Café au lait, s'il vous plaît.".encode("cp1252")})
    assert "guessed to be cp1252" in knowledge.add(docs).notes[0].cause
    monkeypatch.setattr(formats, "VERSION", formats.VERSION + 1)
    report = knowledge.add(docs)
    assert (report.reread, report.embedded, knowledge.add(docs).reread) == (1, 0, 0)


def test_a_date_given_as_metadata_is_used_or_reported(knowledge, docs):
    write(docs, {"a.txt": "Old."})
    assert "could be" in knowledge.add(docs, metadata={"date": "1/2/2019"}).problems[0].cause
    knowledge.add(docs, metadata={"date": "13/2/2019"})
    assert knowledge.search("old")[0].timestamp.year == 2019
