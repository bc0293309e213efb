from rna.contracts.evidence import Evidence
from rna.text.statements import heading


def test_a_heading_names_each_level_once():
    item = Evidence(id="e1", source="a.md", title="Leave", section="Leave > Sickness", text="x")
    assert heading(item) == "Leave, Sickness"


def test_a_long_heading_keeps_its_title_and_its_innermost_level():
    levels = [f"A long part of the outline, number {n}" for n in range(9)]
    section = " > ".join([*levels, "Can I carry days over?"])
    found = heading(Evidence(id="e1", source="a.md", title="Leave", section=section, text="Yes."))
    assert found.startswith("Leave, ")
    assert found.endswith("Can I carry days over?")
