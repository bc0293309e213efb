"""No regular expression takes more than linear time on text that a user or a tool can send."""

import re

import pytest

from tests.support.patterns import patterns_in, worse_than_linear

PACKAGES = "text tools models episodes foundation contracts planner reasoner machine memory runtime"


@pytest.mark.parametrize("package", PACKAGES.split())
def test_every_pattern_is_linear_on_seeded_repetitive_text(package):
    found = {
        where: example
        for where, pattern, method in patterns_in(f"rna/{package}")
        if (example := worse_than_linear(pattern, method))
    }
    assert found == {}


def test_the_search_finds_patterns_and_notices_a_quadratic_one():
    assert "rna/text/english/words.py:_STOP" in {each[0] for each in patterns_in("rna/text")}
    assert worse_than_linear(re.compile(r"[.!?]+\s"), "finditer")
