import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rna.text.english import questions
from rna.text.english.words import words
from rna.text.statements import statements


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dr. J. Smith paid $3.50. Then left.", ["Dr. J. Smith paid $3.50.", "Then left."]),
        (
            "# Leave\nA wrapped\nline.\n1. One\n2. Two",
            ["# Leave", "A wrapped line.", "1. One", "2. Two"],
        ),
        (
            "Plan | Price\n--|--\nTeam Inc. A | $40",
            ["Plan | Price", "Plan: Team Inc. A; Price: $40."],
        ),
        ("Plan: A | Fee: 1\nPlan: B | Fee: 2", ["Plan: A; Fee: 1.", "Plan: B; Fee: 2."]),
        ("A | B\n1 | 2\n\nC | D\n3 | 4", ["A | B", "A: 1; B: 2.", "C | D", "C: 3; D: 4."]),
        ('{"giftWrap": false, "items": [{"sku": 7}]}', ["gift wrap: no.", "items sku: 7."]),
    ],
)
def test_evidence_becomes_statements(text, expected):
    assert [statement.text for statement in statements(text)] == expected


JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.text() | JSON.map(json.dumps))
def test_every_statement_points_into_its_text(text):
    assert all(0 <= said.start < said.end <= len(text) for said in statements(text))


def test_no_word_of_an_endless_sentence_is_lost():
    text = " ".join(f"word {n}" for n in range(2000))
    found = statements(text)
    assert max(len(said.text) for said in found) <= 600
    assert {word for said in found for word in words(said.text)} == set(words(text))


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("Who wrote it, and when was it sold?", ["Who wrote it?", "When was it sold?"]),
        ("What is the fee? Can I pay late?", ["What is the fee?", "Can I pay late?"]),
        ("When and where was she born?", ["When and where was she born?"]),
        (
            "I need a desk. What may it cost, and who pays?",
            ["I need a desk. What may it cost, and who pays?"],
        ),
        (
            "I need a desk. What may it cost? Who orders it?",
            ["I need a desk. What may it cost?", "I need a desk. Who orders it?"],
        ),
        ("I am new. Who are Tom and Jerry?", ["I am new. Who are Tom and Jerry?"]),
    ],
)
def test_a_request_is_split_only_between_questions(request_, expected):
    assert questions.parts(request_) == expected


def test_a_sentence_of_context_does_not_hide_what_is_asked():
    assert questions.needs_comparing("I am new. Who is older, Ann or Bob?", "Ann is 30.")
    assert questions.over_all("I am new here. List the holidays.") == ["List"]
    assert questions.refers_back("I need a desk. What about chairs?")
    assert not questions.over_all("I am the oldest here. What is my leave?")


@pytest.mark.parametrize(
    ("question", "form"),
    [
        ("How long is leave?", "fact"),
        ("Faust, a play, was written in how many parts?", "fact"),
        ("Is the limit $5 or $10?", "fact"),
        ("Can you tell me who approves leave?", "fact"),
        ("In 1990, was it open?", "yes_no"),
        ("The hotel, built in 1908, was sold after which great fire, in Oslo?", "fact"),
        ("Blur and Pulp, are bands of which shared genre?", "fact"),
        ("If I am ill, can I use the form, which is online?", "yes_no"),
        ("Can I get a refund when it rains?", "yes_no"),
        ("Can I get a refund or an exchange?", "yes_no"),
        ("How do I claim?", "procedure"),
        ("Please list the offices.", "list"),
        ("What is our policy on travel?", "overview"),
    ],
)
def test_the_form_of_a_question(question, form):
    assert questions.form(question) == form
