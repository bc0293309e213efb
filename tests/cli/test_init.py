import json
import runpy
import sys

import pytest


def test_every_file_has_an_owner_and_nothing_is_overwritten(rna_command, tmp_path):
    files = json.loads(rna_command("init", tmp_path / "new", "--org", "acme", "--json").stdout)
    owners = (tmp_path / "new/CODEOWNERS").read_text()
    for seam in ("planner", "tools", "policy", "reasoner", "evaluator"):
        assert f"assistant/{seam}.py" in files["files"]
        assert f"/assistant/{seam}.py " in owners
    assert "@acme/security" in owners
    (tmp_path / "CODEOWNERS").write_text("mine")
    assert rna_command("init", tmp_path).returncode == 2
    assert (tmp_path / "CODEOWNERS").read_text() == "mine"
    assert not (tmp_path / "assistant").exists()


@pytest.mark.models
def test_the_scaffold_answers_evaluates_and_replays(rna_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    rna_command("init")
    rna_command("index", "documents")
    app = ("--app", "assistant.app:agent")
    done = rna_command("eval", "questions.jsonl", *app, "--fail-under", "1", "--json")
    assert done.returncode == 0, done.stdout
    episode_id = json.loads(done.stdout)["rows"][0]["episode_id"]
    rna_command("episodes", "export", episode_id, "-o", "tests/first.json")
    replay = runpy.run_path("tests/test_replay.py")
    replay["test_the_episode_replays"](*replay["EPISODES"])
    for name in [name for name in sys.modules if name.partition(".")[0] == "assistant"]:
        del sys.modules[name]
