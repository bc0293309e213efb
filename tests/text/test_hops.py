import pytest

from rna.contracts.claims import Claim
from rna.evaluator.checks.hops import answered_by
from rna.text.english.hops import hops


@pytest.mark.parametrize(
    ("question", "first", "then"),
    [
        ("Where was the head of Norlink born?", "the head of Norlink", "Where was X born?"),
        ("What team was Ann Lee's husband on?", "Ann Lee's husband", "What team was X on?"),
        (
            "Who owns the firm that supplies the laptops?",
            "the firm that supplies the laptops",
            "Who owns X?",
        ),
        (
            "When did the town where Norlink is based open its port?",
            "the town where Norlink is based",
            "When did X open its port?",
        ),
    ],
)
def test_a_description_is_asked_first_and_replaced_by_its_answer(question, first, then):
    [hop] = hops(question)
    assert (hop.question, hop.then("X")) == (f"Who or what is {first}?", then)


@pytest.mark.parametrize(("body", "settled"), [("European Union", True), ("African Union", False)])
def test_a_name_in_full_stands_for_its_initials(body, settled):
    [hop] = hops("Where was the president of the EU born?")
    sentence = "Its president was born in Ghent."
    assert hop.is_settled_by(sentence, f"This is about the {body}. {sentence}") == settled


def test_a_question_that_asks_at_its_end_is_split_there():
    [hop] = hops("Ann teaches at a college that was founded in what year?")
    assert (hop.question, hop.then("X")) == (
        "Ann teaches at what college?",
        "X was founded in what year?",
    )


@pytest.mark.parametrize(
    "question",
    ["Who is the head of Norlink?", "How long is the period of notice?", "", "the", "a b of", "?"],
)
def test_a_question_of_one_hop_has_none(question):
    assert hops(question) == []


@pytest.mark.parametrize(("subject", "whole"), [("Ann", True), ("Norlink", False)])
def test_a_chain_answers_the_question_only_if_each_answer_was_put_into_the_next(subject, whole):
    question = "Where was the head of Norlink born?"
    first = Claim(text="", question="Who or what is the head of Norlink?", answer="Ann")
    last = Claim(id="c2", text="", premises=("c1",), question=f"Where was {subject} born?")
    assert (answered_by(last, [first, last], question) == question) == whole
