import re
import runpy
from pathlib import Path

import pytest


@pytest.mark.models
def test_the_demo_shows_each_outcome_with_the_real_models(capfd):
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(Path(__file__).parents[1] / "examples" / "demo.py"), run_name="__main__")
    assert not ended.value.code
    _, one, two, unknown, conflict, chat, replay = re.split(r"\n\d\. ", capfd.readouterr().out)
    assert re.search(r"ANSWERED: .*two hours.*\n.*\(security.md\)", one)
    assert re.search("ANSWERED: .*20 weeks.*three years", two)
    assert set(re.findall(r"\((\w+\.\w+)\)", two)) == {"leave.md", "equipment.txt"}
    assert "INCONCLUSIVE" in unknown
    assert "ESCALATED" in conflict
    assert set(re.findall(r"(\d+) euros.\" \((\w+).md\)", conflict)) == {
        ("45", "expenses"),
        ("60", "travel"),
    }
    assert re.findall(r"\[(\w+)\]", chat) == ["replied", "answered", "answered", "replied"]
    assert re.search(r"Can it be split\?\n.*blocks", chat)
    assert ": identical\n" in replay
    assert "loaded: none" in replay
