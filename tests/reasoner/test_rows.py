"""Which rows and sentences the keyless reader is shown."""

import pytest

from rna.contracts.seams import ReasonRequest
from rna.episodes.journal.unrecorded import Unrecorded
from rna.reasoner import ExtractiveReasoner
from rna.reasoner.pages import shortlist
from tests.evaluator.support import documents

TABLE = documents(
    "Invoice: INV-2090 | Order id: 17 | Payer: Tom Baker | Amount: 90 | Due: 2025-03-15\n\n"
    "Invoice: INV-2099 | Order id: 71 | Payer: Tom Becker | Amount: 60 | Due: 2025-04-01"
)


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("Is inv-2090 paid?", ["INV-2090"]),
        ("Is INV-2091 paid?", []),
        ("Who pays INV-2090 or INV-2099?", ["INV-2090", "INV-2099"]),
        ("When is order #71 due?", ["INV-2099"]),
        ("What does Tom Becker's firm owe?", ["INV-2099"]),
        ("What does Tom Barker owe?", []),
        ("What is due in Q2 2025 for the Finance Team?", ["INV-2090", "INV-2099"]),
        ("What is the total of INV-2090?", ["INV-2090"]),
        ("Which invoice is the largest?", []),
        ("When is the invoice due?", []),
        ("What does Mr Baker owe?", ["INV-2090", "INV-2099"]),
        ("Please list the invoices.", []),
        ("Which invoices are due?", []),
    ],
)
def test_only_a_row_that_could_be_the_answer_is_read(question, rows):
    said = [said for page in shortlist(TABLE, question) for said in page.said]
    assert [each.cells[0].removeprefix("Invoice: ") for each in said] == rows


async def test_a_question_about_the_whole_table_says_what_can_answer_it():
    request = ReasonRequest(question="What is the total amount?", evidence=TABLE)
    draft = await ExtractiveReasoner().reason(request, Unrecorded())
    assert (draft.answer, draft.missing.endswith("Name a chat model.")) == (None, True)


@pytest.mark.parametrize(
    ("name", "read"), [("Dana Whitford", False), ("Dana Whitfield", True), ("Dana", True)]
)
def test_a_sentence_about_someone_of_a_like_name_is_not_read(name, read):
    evidence = documents("Dana Whitfield is on 555-0177.")
    assert bool(shortlist(evidence, f"What is {name}'s number?")) == read
