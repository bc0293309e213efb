import json
import sqlite3
from contextlib import closing

import pytest

from rna import Agent, Budget, Chat, Price
from rna.testing import ScriptedModel
from tests.support.providers import Provider


@pytest.fixture
def doctor(rna_command):
    def run(*args):
        done = rna_command("doctor", "--json", *args)
        found = json.loads(done.stdout)
        assert done.returncode == any(each["status"] == "problem" for each in found)
        return "\n".join("{status} {check}: {message}".format(**each) for each in found)

    return run


def unsound():
    writer = Chat(ScriptedModel([], name="writer"), fallback=ScriptedModel([], name="judge"))
    writer.price = None
    return Agent(writer, evaluator=ScriptedModel([], name="judge"), budget=Budget(usd=1))


def sound():
    priced = Chat(ScriptedModel([], name="writer"), price=Price(input=1, output=2))
    return Agent(priced, evaluator=ScriptedModel([], name="judge"), budget=Budget(usd=1))


def test_a_sound_deployment_passes_and_nothing_is_created(doctor, rna_command, tmp_path):
    assert "has no schema yet. Run: rna db upgrade" in doctor("--app", f"{__name__}:sound")
    assert not (tmp_path / ".rna").exists()
    rna_command("db", "upgrade")
    report = doctor("--app", f"{__name__}:sound")
    assert ("ok store" in report, "ok evaluator" in report, "problem" in report) == (
        True,
        True,
        False,
    )


def test_a_missing_price_and_a_fallback_that_is_the_evaluator_are_problems(doctor):
    report = doctor("--app", f"{__name__}:unsound")
    assert "problem prices" in report
    assert "problem evaluator" in report


def test_each_fault_is_found_in_one_run_and_no_request_is_made(
    doctor, store, tmp_path, monkeypatch
):
    store.find()
    with closing(sqlite3.connect(path := tmp_path / "episodes.db")) as connection, connection:
        connection.execute("UPDATE rna_version SET version_num = '9999'")
    (tmp_path / ".rna" / "knowledge").mkdir(parents=True)
    with Provider() as api:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{api.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
        monkeypatch.setattr("rna.models.chat.providers._has_anthropic_credentials", lambda _: False)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test-0123456789")
        models = "--model", "openai:gpt-4o", "--evaluator", "anthropic:claude-opus-4-6"
        report = doctor("--store", path, *models)
    assert api.requests == []
    for expected in ("from a newer rna", "ANTHROPIC_API_KEY", "is empty", "ok prices: openai"):
        assert expected in report


def test_a_local_model_that_is_absent_or_unpinned_is_named(doctor, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    report = doctor("--evaluator", "local:acme/judge")
    assert "acme/judge will be downloaded" in report
    assert report.count("@COMMIT") == 1
