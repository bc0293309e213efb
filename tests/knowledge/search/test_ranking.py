"""How meaning and words are weighed, with the real embedder and no reranker."""

import pytest

from rna import Knowledge
from tests.knowledge.support import write

pytestmark = pytest.mark.models

DOCUMENTS = {
    "parents.txt": "Parental leave is sixteen paid weeks after the birth of a child.",
    "taxes.txt": "Tax forms are due in March.",
    "desks.txt": "Desks are booked in the app.",
    "coffee.txt": "The coffee machine is upstairs.",
    **{f"inv{n}.txt": f"Invoice INV-20{n} was paid by bank transfer." for n in range(88, 92)},
}


@pytest.mark.parametrize(
    ("query", "source"),
    [
        ("My wife is due in March. How long can I stay home with our baby?", "parents.txt"),
        ("INV-2090", "inv90.txt"),
        ("Hello, could somebody tell me what became of INV-2090 in the end?", "inv90.txt"),
    ],
)
def test_a_word_shared_by_chance_counts_for_less_than_an_id(tmp_path, query, source):
    write(tmp_path / "docs", DOCUMENTS)
    knowledge = Knowledge(tmp_path / "index", reranker=False)
    knowledge.add(tmp_path / "docs")
    assert knowledge.search(query)[0].source.endswith(source)
