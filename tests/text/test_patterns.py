"""No regular expression takes more than linear time on text that a user or a tool can send."""

import re

from tests.support.patterns import patterns_in, worse_than_linear


def test_every_pattern_is_linear_on_seeded_repetitive_text():
    found = {
        where: example
        for where, pattern, method in patterns_in("rna")
        if (example := worse_than_linear(pattern, method))
    }
    assert found == {}


def test_patterns_in_tables_and_in_a_functions_variables_are_found():
    found = {pattern.pattern for _, pattern, _ in patterns_in("rna/evals")}
    assert r"(?<![a-z])(?:required|mandatory)\b" in found


def test_the_search_finds_patterns_and_notices_a_quadratic_one():
    assert "rna/text/english/words.py:_STOP" in {each[0] for each in patterns_in("rna/text")}
    assert worse_than_linear(re.compile(r"[.!?]+\s"), "finditer")
