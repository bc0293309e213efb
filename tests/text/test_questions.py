import pytest

from rna.text.english.questions import is_a_quiz, is_compound

PASSAGE = "Salaries are reviewed each January, and raises are paid from the spring payroll."


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("From which payroll are raises paid?", True),
        ("When did Norlink open?", True),
        ("Who reviews salaries?", True),
        ("When are salaries reviewed?", False),
        ("Who looks at wages?", False),
        ("How fast does PTO build up?", False),
        ("From which payroll are my raises paid?", False),
        ("spring payroll raises", False),
    ],
)
def test_a_quiz_question_has_names_or_borrows_the_passages_words(question, expected):
    assert is_a_quiz(question, [PASSAGE]) == expected


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("When are meals covered, and at what rate?", True),
        ("The gorge is between Koblenz and what other city?", False),
    ],
)
def test_a_second_question_may_start_with_a_preposition(question, expected):
    assert is_compound(question) == expected
