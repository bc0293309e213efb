"""What the checks in code find, and when they are certain of it."""

import pytest

from rna.evaluator.checks.figures import absent_details, wrong_figures
from rna.evaluator.checks.quotes import locate
from rna.text.english.restating import restated

GERMAN = "Der Zuschuss für die Reise beträgt {} und wird von der Abteilung bezahlt."
SPANISH = "El plazo para la solicitud es de {} según el reglamento de la empresa."
CHINESE = "根据公司的规定，员工的额度为{}，由部门经理审批。"
ENGLISH = "The allowance is {} for all of the staff."


@pytest.mark.parametrize(
    ("frame", "one", "other"),
    [
        (ENGLISH, "250 euros", "two hundred and fifty euros"),
        (ENGLISH, "€250", "EUR 250"),
        (ENGLISH, "$2,500,000", "$2.5\u202fmillion"),
        (ENGLISH, "$2,000,000", "two million dollars"),
        (ENGLISH, "€1,250.50", "1.250,50 €"),
        (ENGLISH, "1,250,000", "1\u00a0250\u00a0000"),
        (ENGLISH, "1250", "1'250"),
        (ENGLISH, "₹2,50,000", "₹2.5 lakh"),
        (ENGLISH, "15 days", "１５ days"),
        (ENGLISH, "15%", "١٥٪"),
        (ENGLISH, "90 minutes", "1 hour 30 minutes"),
        (ENGLISH, "due on January 12, 1971", "due on Jan 12, 1971"),
        (ENGLISH, "due on 12 January 1971", "due on 1971-01-12"),
        (GERMAN, "1.250 Euro", "1250 €"),
        (GERMAN, "250 Euro", "zweihundertfünfzig Euro"),
        (GERMAN, "2,5 Millionen Euro", "2.500.000 Euro"),
        (GERMAN, "2,5 Mio. Euro", "2 500 000 Euro"),
        (GERMAN, "3 Wochen", "21 Tagen"),
        (GERMAN, "ab 12. Januar 1971", "ab 12.01.1971"),
        (SPANISH, "treinta y cinco días", "35 días"),
        (SPANISH, "2,5 millones de euros", "2.500.000 euros"),
        (CHINESE, "十五天", "15天"),
        (CHINESE, "250万欧元", "2,500,000欧元"),
    ],
)
def test_one_figure_written_in_two_ways_agrees(frame, one, other):
    one, other = frame.format(one), frame.format(other)
    assert (absent_details(one, other), absent_details(other, one)) == ([], [])


@pytest.mark.parametrize(
    ("frame", "claimed", "known"),
    [
        (ENGLISH, "15\u00a0weeks", "15 days"),
        (ENGLISH, "$2.5\u202fbillion", "$2.5 million"),
        (ENGLISH, "three million dollars", "two million dollars"),
        (ENGLISH, "200 euros", "two hundred and fifty euros"),
        (ENGLISH, "1.250 mg", "1250 mg"),
        (ENGLISH, "$250", "250 €"),
        (ENGLISH, "3 keys", "2 keys"),
        (ENGLISH, "paid in Q4", "paid in Q3"),
        (ENGLISH, "set in 1972", "set in 1971"),
        (ENGLISH, "due on Feb 12", "due on January 12"),
        (GERMAN, "15 Wochen", "15 Tage"),
        (GERMAN, "2,5 Milliarden Euro", "2,5 Millionen Euro"),
        (GERMAN, "1,250 Euro", "1.250 Euro"),
        (SPANISH, "15 meses", "quince días"),
        (CHINESE, "十五周", "15天"),
        (CHINESE, "250亿欧元", "250万欧元"),
    ],
)
def test_two_figures_that_differ_are_a_certain_fault(frame, claimed, known):
    assert absent_details(frame.format(claimed), frame.format(known))[0].certain


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        ("The notice is 14 days.", "The notice is a fortnight."),
        ("There are 3 offices.", "We are in Oslo, Bern and Lisbon since 2017."),
        ("The total is $12.50.", "total cents: 1250."),
        ("The office is in Munich.", "The office is in München."),
    ],
)
def test_what_code_could_have_missed_is_only_a_hint(claim, evidence):
    assert [detail.certain for detail in absent_details(claim, evidence)] == [False]


def test_a_digit_in_a_name_is_no_figure():
    assert wrong_figures("It plays MP3 files.", "It plays audio files since 2020.") == []


def test_german_nouns_are_not_names():
    claim = "Die Beschäftigten bekommen die Kosten für das Hotel zurück."
    assert absent_details(claim, "Mitarbeitern werden Übernachtungen erstattet.") == []


@pytest.mark.parametrize(
    ("source", "quote", "located"),
    [
        ("It takes **14 days** or so.", "takes 14 days or", "takes **14 days** or"),
        ("Set `retries` to _three_.", "Set retries to three", "Set `retries` to _three"),
        ("Ask [IT](https://a.example/b_(c)) now.", "IT now", "IT](https://a.example/b_(c)) now"),
        ("It is <b>not</b> free.", "is **not** free", "is <b>not</b> free"),
        ("It takes **15 days**.", "5 days", None),
        ("It is 2*3*4 in all.", "234 in all", None),
        ("It is ~~not~~ free.", "It is not free", None),
    ],
)
def test_a_quote_of_the_visible_words_is_traced_to_its_source(source, quote, located):
    span = locate(quote, source)
    assert (span and source[slice(*span)]) == located


@pytest.mark.parametrize(
    ("claimed", "doubted"),
    [
        ("Staff can work abroad for at least 30 days.", ["at least 30 days"]),
        ("Staff can work abroad for more than 30 days.", ["more than 30 days"]),
        ("Staff can work abroad for no less than 30 days.", ["no less than 30 days"]),
        ("Gifts under $50 need approval.", ["under $50"]),
        ("Staff can work abroad for at most 30 days.", []),
        ("Staff can work abroad for no more than 30 days.", []),
        ("Staff cannot work abroad for more than 30 days.", []),
        ("Staff can work abroad for 30 days.", []),
        ("Gifts of up to $50 do not need approval.", []),
        ("Gifts under $50 are exempt from approval.", []),
        ("Bags must weigh under 23 kg.", []),
        ("Staff can carry over 5 days.", []),
    ],
)
def test_a_most_that_is_given_as_a_least_is_a_hint(claimed, doubted):
    evidence = (
        "Staff can work abroad for up to 30 days, not counting holidays. Gifts over $50 need "
        "approval. Bags that weigh over 23 kg are refused. Staff can carry over at most 5 days."
    )
    assert [(each.text, each.certain) for each in absent_details(claimed, evidence)] == [
        (text, False) for text in doubted
    ]


@pytest.mark.parametrize(
    ("claimed", "shown"),
    [
        ("It lasts 90 minutes and cost $1,200 million.", "It lasts 1.5 hours and cost $1.2bn."),
        ("It lasts 80 minutes.", "It lasts 80 minutes."),
        ("It lasts 1.5 hrs.", "It lasts 1.5 hrs."),
        ("It cost €1,200 million.", "It cost €1,200 million."),
        ("It cost -$1,200 million.", "It cost -$1,200 million."),
    ],
)
def test_only_an_equal_amount_is_restated_as_its_source_has_it(claimed, shown):
    assert restated(claimed, "The show lasts 1.5 hours and it cost $1.2bn.") == shown


@pytest.mark.parametrize(
    ("claimed", "source"),
    [
        ("It takes 2 to 4 weeks.", "It takes 14 to 28 days."),
        ("It takes 6-12 months.", "It takes from half a year up to 1 year."),
        ("It takes 1 hour 30 minutes.", "It takes 90 minutes, with a break of 60 minutes."),
        ("We are open 7 days a week.", "We are open daily, and need one week of notice."),
        ("It was founded in 2000.", "It was founded long ago and has 2k staff."),
        ("It is 12 months old.", "It is old after the first year."),
    ],
)
def test_a_range_a_sum_a_rate_and_a_year_are_not_restated(claimed, source):
    assert restated(claimed, source) == claimed
