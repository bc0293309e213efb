import pytest

from rna.text.english.prose import assertions


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        ("I cannot answer that, but pets stay free.", ["pets stay free."]),
        ("I hope this helps, and pets stay free.", ["pets stay free."]),
        ("I hope this helps, and let me know if you need more.", []),
    ],
)
def test_a_claim_that_follows_an_aside_is_checked(answer, claims):
    assert assertions(answer) == claims
