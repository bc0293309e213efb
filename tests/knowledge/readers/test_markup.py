import datetime
import json
from email.message import EmailMessage

import pytest

from rna.knowledge import UnreadableError
from tests.knowledge.support import packed, pdf, read_blocks, read_documents, read_texts


def test_mail_is_read_with_its_attachments_and_a_bad_one_is_named():
    earlier, mail = EmailMessage(), EmailMessage()
    earlier.set_content("Earlier words.")
    mail["From"], mail["Subject"] = "jo@example.com", "Größe"
    mail["Date"] = "Tue, 05 Mar 2024 10:00:00 +0000"
    mail.set_content("Plain words.")
    mail.add_alternative("<p>Rich words.</p>", subtype="html")
    mail.add_attachment(pdf("The attached terms."), "application", "pdf", filename="terms.pdf")
    mail.add_attachment(b"PK", "application", "zip", filename="all.zip")
    mail.add_attachment(earlier)
    problems = []
    found = read_documents("a.eml", mail.as_bytes(), problems)
    assert [(each.source, each.title, each.blocks[-1].text) for each in found] == [
        ("a.eml", "Größe", "Rich words."),
        ("a.eml#terms.pdf", "terms", "The attached terms."),
        ("a.eml#message.eml", "message", "Earlier words."),
    ]
    assert found[1].timestamp == datetime.datetime(2024, 3, 5, 10, tzinfo=datetime.UTC)
    assert "all.zip: .zip files are not supported. Unpack it" in problems[0]


def test_a_book_is_read_in_the_order_of_its_spine():
    parts = {
        "META-INF/container.xml": '<c><rootfile full-path="b/book.opf"/></c>',
        "b/book.opf": '<p><manifest><item id="a" href="a.html"/><item id="z" href="z%201.html"/>'
        '</manifest><spine><itemref idref="z"/><itemref idref="a"/></spine></p>',
        "b/a.html": "<title/><h1>End</h1><p>Last.</p>",
        "b/z 1.html": "<h1>Start</h1><p>First.</p>",
    }
    assert read_blocks("a.epub", packed(parts)) == [("Start", "First."), ("End", "Last.")]


def test_a_notebook_keeps_its_headings_code_and_output():
    cells = [
        {"cell_type": "markdown", "source": ["# Sums\n", "We add."]},
        {"cell_type": "code", "source": "1 + 1", "outputs": [{"data": {"text/plain": ["2"]}}]},
    ]
    found = read_blocks("a.ipynb", json.dumps({"cells": cells}))
    assert found == [("Sums", "We add."), ("Sums", "1 + 1"), ("Sums", "2")]


def test_restructured_text_nests_its_headings_by_their_first_use():
    text = "=====\n Top\n=====\n\nOne\n===\n\nA.\n\nDeep\n~~~~\nB.\n\n----\n\nTwo\n===\n\nC.\n"
    found = dict(map(reversed, read_blocks("a.rst", text)))
    assert [found[text] for text in ("A.", "B.", "C.")] == [
        "Top > One",
        "Top > One > Deep",
        "Top > Two",
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Žádost o dovolenou schvaluje přímý nadřízený.", "cp1250"),
        ("A szabadságot a vezető előre engedélyezi, időben.", "cp1250"),
        ("İzin talebi yönetici tarafından onaylanır.", "cp1254"),
        ("La demande de congé est validée à l'avance.", "cp1252"),
    ],
)
def test_a_guessed_encoding_is_right_and_is_named(text, encoding):
    notes = []
    assert read_texts("a.txt", text.encode(encoding), note=notes.append) == [text]
    assert f"guessed to be {encoding}" in notes[0]


def test_an_encoding_that_is_certain_is_not_called_a_guess():
    page = '<meta charset="windows-1250"><p>Přes</p>'.encode("cp1250")
    assert read_texts("a.html", page, note=pytest.fail) == ["Přes"]
    assert read_texts("a.log", "\x1b[31mPřes\x1b[0m", note=pytest.fail) == ["Přes"]
    assert read_texts("a.txt", "Přes".encode("utf-16"), encoding="cp1252") == ["Přes"]
    with pytest.raises(UnreadableError, match="not valid utf-8"):
        read_texts("a.txt", b"caf\xe9", encoding="utf-8")


@pytest.mark.parametrize(
    "date",
    [
        "25/03/2019",
        "3/25/2019",
        "25.3.2019",
        "March 25th, 2019",
        "25-Mar-19",
        "2019年3月25日",
        20190325,
    ],
)
def test_an_unambiguous_date_is_read_however_it_is_spelt(date):
    [document] = read_documents("a.json", json.dumps({"text": "Old.", "Date": date}))
    assert document.timestamp == datetime.datetime(2019, 3, 25, tzinfo=datetime.UTC)


@pytest.mark.parametrize(
    ("date", "cause"),
    [
        ("03/04/2019", "could be 2019-03-04 or 2019-04-03"),
        ("soon", "not a date"),
        ("May 4", "not a"),
    ],
)
def test_a_date_that_cannot_be_used_is_reported(date, cause):
    problems = []
    [document] = read_documents("a.md", f"---\ndate: {date}\n---\nText.", problems)
    assert document.timestamp is None
    assert cause in problems[0]


def test_a_class_that_raises_strikes_or_hides_a_span_is_honoured():
    page = """<style>/* a } */ .c1, .c9 {vertical-align: super} .c2 {text-decoration: line-through}
    .c3 {display: none} @media print { .c0 {color: red} .c4 {display: none} }</style>
    <p>10<span class="c1">6</span> at <span class="c0 c2">40</span>55<span class="c3">9</span>
    <span class="c4">euros</span>"""
    assert read_texts("a.html", page) == ["10^6 at 55 euros"]


def test_the_items_and_lines_of_a_cell_stay_apart():
    page = """<table><tr><th>Owners<th>Limits
    <tr><td><ul><li>Jo Smith<li>Ali Khan</ul><td>10<br>250</table>"""
    assert read_texts("a.html", page) == ["Owners: Jo Smith; Ali Khan | Limits: 10; 250"]
