import pytest

from rna.contracts.claims import Claim
from rna.text.english.choices import choice_in


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("Who was born later, Ann Lee or Bo Ek", "When was Ann Lee born?"),
        ("Who is older: Ann Lee, or Bo Ek?", "When was Ann Lee born?"),
        ("which shop opened first, Aker or Bryn?", "the Aker shop opened when?"),
        ("Which warranty is longer, Basic or Premium?", "How long is the Basic warranty?"),
        ("Which plan for students is cheaper, Basic or Premium?", None),
        ("Which is cheaper, Basic or Premium for students?", None),
        ("Which is cheaper, Basic or Premium? Who approves it?", None),
        ("Which has more rooms, Aker or Bryn?", "How many rooms does Aker have?"),
        ("Which has the lower rent, Aker or Bryn?", "What is the rent of Aker?"),
        ("What costs less, the bus or the train?", "How much is the bus?"),
        ("Which is an herb, Trachymene or Elaeagnus?", None),
        ("Which is older, Aker, Bryn or Dal?", None),
        ("Which is older, Aker or Bryn or Dal?", None),
        ("Who lived longer, Ann Lee or Bo Ek?", None),
    ],
)
def test_a_choice_is_asked_about_each_option(question, first):
    choice = choice_in(question)
    assert (choice and choice.options[0].question) == first


@pytest.mark.parametrize(
    ("predicate", "one", "other", "winner"),
    [
        ("is older", "1991", "in May 1982", "Bryn"),
        ("is newer", "1991", "in May 1982", "Aker"),
        ("opened first", "3 June 2020", "April 9, 2020", "Bryn"),
        ("opened first", "June 2020", "2020", None),
        ("opened first", "3/4/2020", "4/3/2020", None),
        ("opened first", "1928 to 2012", "1950", None),
        ("opened first", "300 BC", "1950", None),
        ("opened first", "1200 BC", "1100 BC", None),
        ("is bigger", "$2 million", "$900,000", "Aker"),
        ("is cheaper", "$12", "$40", "Aker"),
        ("is cheaper", "$12", "€40", None),
        ("is cheaper", "$12 a month", "$40 a year", None),
        ("is cheaper", "$20/mo", "$100/yr", None),
        ("is cheaper", "$20 a month", "$100 per annum", None),
        ("is cheaper", "$20 a month", "$100 per month", "Aker"),
        ("is cheaper", "$12 per user per month", "$40 per month", None),
        ("is cheaper", "AU$50", "US$40", None),
        ("is cheaper", "$10 more than Bryn", "$40", None),
        ("is cheaper", "from $10", "up to $20", None),
        ("is bigger", "5 acres", "4 hectares", None),
        ("is bigger", "5 acres", "4 acres", "Aker"),
        ("is older", "after 1970", "1980", None),
        ("is longer", "two weeks", "20 days", "Bryn"),
        ("is longer", "two weeks", "14 days", None),
        ("is longer", "two weeks", "12 working days", None),
        ("is longer", "2 to 4 weeks", "20 days", None),
    ],
)
def test_only_figures_that_can_be_compared_pick_an_option(predicate, one, other, winner):
    choice = choice_in(f"Which {predicate}, Aker or Bryn?")
    claims = [
        Claim(text=said, question=option.question, answer=said)
        for option, said in zip(choice.options, (one, other), strict=True)
    ]
    assert choice.pick(claims) == winner
    assert choice.pick(claims[::-1]) is None
