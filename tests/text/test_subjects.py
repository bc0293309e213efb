import pytest
from hypothesis import given
from hypothesis import strategies as st

from rna.text.english.questions import needs_comparing
from rna.text.english.subjects import series, stand_together


@pytest.mark.parametrize(
    ("question", "alone"),
    [
        ("Do both Starter and Team have SSO?", ["Do Starter have SSO?", "Do Team have SSO?"]),
        (
            "Who runs the Bern and Oslo shops?",
            ["Who runs the Bern shops?", "Who runs the Oslo shops?"],
        ),
        (
            "Who runs the Bern shop and the Oslo shop?",
            ["Who runs the Bern shop?", "Who runs the Oslo shop?"],
        ),
        (
            "Are cars, vans, and taxis paid?",
            ["Are cars paid?", "Are vans paid?", "Are taxis paid?"],
        ),
        ("Where are A-17 and B-2?", ["Where are A-17?", "Where are B-2?"]),
        ("Did Ann T. Lee and Bo Ek sign?", ["Did Ann T. Lee sign?", "Did Bo Ek sign?"]),
        ("Do Pro and Team have the same limit?", ["Do Pro have a limit?", "Do Team have a limit?"]),
        (
            "In Oslo, are dogs and cats allowed?",
            ["In Oslo, are dogs allowed?", "In Oslo, are cats allowed?"],
        ),
        ("What happened between May and June?", []),
        ("Who wrote it and was paid?", []),
        ("Who toured Europe and released a record?", []),
        ("When and where was she born?", []),
    ],
)
def test_a_question_is_put_about_each_of_its_subjects(question, alone):
    assert [each.question for subjects in series(question) for each in subjects] == alone


@given(
    st.lists(st.sampled_from(["and", "the", ",", ".", "A", "Oslo", "shop", "7", "?"]), max_size=12)
)
def test_every_subject_is_in_the_question_and_in_its_own(tokens):
    question = " ".join(tokens)
    for subjects in series(question):
        assert len(subjects) > 1
        assert all(each.name in question and each.is_in(each.question) for each in subjects)


@pytest.mark.parametrize(
    ("text", "together"),
    [("Team and Starter cost $8.", True), ("It is $8 for Starter and $19 for Team.", False)],
)
def test_a_text_speaks_of_them_together_or_apart(text, together):
    (subjects,) = series("What do Starter and Team cost?")
    assert stand_together(subjects, text) == together


@pytest.mark.parametrize(
    ("question", "text", "needed"),
    [
        ("Which is older, Oslo or Bern?", "Oslo opened in 2021.", True),
        ("Which is older, Oslo or Bern?", "Bern opened before Oslo.", False),
        ("Is Team or Pro cheaper?", "Team costs $19.", True),
        ("How much more storage has Team than Pro?", "Team has 200 GB.", True),
        ("Which is the newest office?", "Oslo opened in 2021.", True),
        ("What is the most I can spend?", "You may spend up to $60.", False),
        ("How many more days do parents get?", "Parents get 5 extra days.", False),
        ("Who approves orders of $500 or more?", "Finance approves them.", False),
    ],
)
def test_a_comparison_that_the_text_leaves_open_is_noticed(question, text, needed):
    assert needs_comparing(question, text) == needed
