import json

import pytest
from typer.testing import CliRunner

from rna.cli.main import app
from rna.errors import InputError, RnaError

NO_MODEL = ["--evaluator", "local:/no/such/model"]
SUMS = "Sales were 120 in May and 80 in June."


def check(tmp_path, content, *flags, name="examples.jsonl"):
    path = tmp_path / name
    text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
    path.write_text(text, encoding="utf-8")
    return CliRunner().invoke(app, ["check", str(path), *flags])


@pytest.mark.models
def test_each_row_gets_a_verdict_with_its_claims(tmp_path):
    record = {"name": "Luna", "outdoorSeating": False, "city": "Porto"}
    rows = [
        {"id": "a", "evidence": [record], "answer": "Luna is in Porto. It has outdoor seating."},
        {"id": "b", "evidence": SUMS, "answer": "80", "question": "What were sales in June?"},
        {"id": "c", "evidence": SUMS, "answer": "120", "question": "What were sales in June?"},
    ]
    printed = [json.loads(line) for line in check(tmp_path, rows, "--json").stdout.splitlines()]
    assert {row["id"]: row["supported"] for row in printed} == {"a": False, "b": True, "c": False}
    assert [claim["verdict"] == "supported" for claim in printed[0]["claims"]] == [True, False]
    assert printed[0]["findings"][0]["claim"] == "c2"


def test_a_spreadsheet_gives_findings_as_text(tmp_path):
    table = f'id,evidence,answer\nx,"[""{SUMS}""]",Sales were 120 + 80 = 210.\n'
    done = check(tmp_path, table, *NO_MODEL, name="examples.csv")
    assert done.exit_code == 0
    assert "x: not supported" in done.stdout
    assert "reasoning error: 120 + 80 is 200" in done.stdout


def test_no_evidence_supports_nothing(tmp_path):
    done = check(tmp_path, [{"evidence": [], "answer": "It is so."}], "--json", *NO_MODEL)
    assert (done.exit_code, json.loads(done.stdout)["supported"]) == (0, False)


def test_a_bad_row_is_named_before_anything_is_checked(tmp_path):
    done = check(tmp_path, [{"evidence": SUMS, "answer": SUMS}, {"evidence": SUMS}], *NO_MODEL)
    assert isinstance(done.exception, InputError)
    assert ("line 2" in str(done.exception), done.stdout) == (True, "")


def test_a_verifier_that_keeps_failing_stops_the_run(tmp_path):
    done = check(tmp_path, [{"evidence": SUMS, "answer": "Sales fell."}] * 9, "--json", *NO_MODEL)
    assert isinstance(done.exception, RnaError)
    assert [json.loads(line)["supported"] for line in done.stdout.splitlines()] == [False] * 3
