import json
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rna import Policy, Store, tool
from rna.cli.review.filters import moment
from rna.errors import InputError
from tests.support.agents import CLERK, scripted, step

APP = f"{__name__}:shop"
CALLER = ("--principal", "clerk", "--scope", "pay", "--app", APP)


def small(call):
    return "allow" if call.args["amount"] <= 50 else "ask"


def shop(amount=100):
    look = tool(lambda: "order \x1b[31m7", name="look", cost="0.5")
    pay = tool(
        lambda amount: f"paid {amount}", name="pay", effect="write", scopes={"pay"}, owner="billing"
    )
    steps = [step("look", "look"), step("pay", "pay", "look", amount=amount)]
    return scripted(None, steps, [look, pay], policy=Policy({"pay": small}), name="shop")


def changed_shop():
    return shop(101)


def quitting_shop():
    sys.exit(0)


def noisy_shop():
    print("starting up")
    look = tool(lambda: print("looking") or "7", name="look")
    return scripted(None, [step("look", "look")], [look])


@pytest.fixture
def rna(rna_command):
    def run(*args, code=0):
        done = rna_command(*args)
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout) if "--json" in args else done.stdout + done.stderr

    return run


@pytest.fixture
def waiting(rna):
    return rna("ask", "Pay order 7", *CALLER, "--json")


@pytest.fixture
def done(rna, waiting):
    return rna(
        "escalations", "decide", waiting["escalations"][0]["id"], "approve", "--app", APP, "--json"
    )["episode_id"]


def test_a_decision_made_without_the_application_waits_for_it(rna, waiting):
    assert 'Call: pay {"amount": 100}' in rna("escalations", "list")
    said = rna(
        "escalations", "decide", waiting["escalations"][0]["id"], "edit", "--args", '{"amount": 60}'
    )
    assert f"rna resume {waiting['episode_id']} --app" in said
    assert "--app module:agent" in rna("resume", "--stalled", code=1)
    assert rna("resume", "--stalled", "--app", APP, "--json")["answer"] == "paid 60"
    assert "Resumed 0 of 0" in rna("resume", "--stalled")


def test_a_rejection_or_a_cancellation_needs_no_application(rna, waiting):
    assert "rejected by local:" in rna(
        "escalations", "decide", waiting["escalations"][0]["id"], "reject"
    )
    assert (
        rna("cancel", rna("ask", "Again", *CALLER, "--json")["episode_id"], "--json")["status"]
        == "cancelled"
    )


def test_show_is_one_timeline_and_a_tools_text_cannot_drive_the_terminal(rna, done):
    shown = rna("episodes", "show", done)
    lines = [
        "Question  Pay order 7",
        "order \\x1b[31m7  [$0.5",
        "ask pay (small)",
        "approve by local:",
        "*e2 pay: paid 100",
    ]
    positions = [shown.index(line) for line in lines]
    assert (positions, "\x1b" in shown) == (sorted(positions), False)
    assert rna("episodes", "show", done, "--json")["result"]["answer"] == "paid 100"


def test_list_finds_an_episode_by_local_time(rna, done):
    then = (
        Store().summary(done).started.astimezone(ZoneInfo("Asia/Tokyo")).strftime("%Y-%m-%d %H:%M")
    )
    assert done in rna(
        "episodes", "list", "--at", then, "--tz", "Asia/Tokyo", "--tool", "pay", "--since", "2h"
    )
    assert rna("episodes", "list", "--at", then, "--tz", "Europe/Berlin", "--json") == []


def test_a_time_lasts_as_long_as_it_is_precise():
    berlin = ZoneInfo("Europe/Berlin")
    assert moment("2026-12-22 14:17", berlin) == (
        datetime(2026, 12, 22, 13, 17, tzinfo=UTC),
        timedelta(minutes=1),
    )
    assert moment("2026-12-22 9.05", berlin) == moment("2026-12-22 09:05", berlin)
    assert moment("2026-10-25", berlin)[1] == timedelta(hours=25)
    assert moment("2026-12-22T14:17:05Z", berlin)[1] == timedelta(seconds=1)
    with pytest.raises(InputError, match="clocks changed"):
        moment("2026-10-25 02:30", berlin)


def test_replay_exits_1_on_a_divergence_and_takes_many(rna, done):
    rna("ask", "Again", *CALLER)
    assert "2 of 2 episodes replayed identically" in rna("replay", "--agent", "shop")
    assert rna("replay", done, "--app", APP, "--json")["identical"]
    other = rna("replay", done, "--app", f"{__name__}:noisy_shop", code=1)
    assert "run by the agent 'shop', and --app names 'agent'" in other
    assert "amount: 100 → 101" in rna("replay", done, "--app", f"{__name__}:changed_shop", code=1)


def test_export_verify_import_and_erase(rna, done, tmp_path):
    rna("episodes", "export", done, "-o", file := tmp_path / "e.json")
    assert rna("episodes", "export", done) == file.read_text()
    assert "identical" in rna("replay", file, "--store", other := tmp_path / "other.db")
    assert not other.exists()
    assert done in rna("--store", other, "episodes", "import", file)
    assert done in rna("episodes", "list", "--store", other)
    file.write_text(file.read_text().replace("paid 100", "paid 1"))
    assert "was edited" in rna("episodes", "verify", file, code=1)
    assert "tampered" in rna("replay", file, code=1)
    rna("episodes", "erase", done)
    assert "intact, erased" in rna("episodes", "verify")
    assert "was erased" in rna("replay", done, code=1)
    assert rna("episodes", "prune", "--older-than", "0s", "--json") == {"pruned": 1}


@pytest.mark.parametrize(
    "command",
    [
        "episodes list",
        "episodes verify",
        "episodes erase --principal clerk",
        "episodes prune --older-than 1d",
        "escalations list",
        "audit rate",
        "costs",
        "keys list",
    ],
)
def test_a_mistyped_store_is_not_taken_for_an_empty_one(rna, tmp_path, command):
    typo = tmp_path / "typo.db"
    assert "There is no store at" in rna(*command.split(), "--store", typo, code=2)
    assert not typo.exists()


def test_what_an_application_prints_stays_out_of_the_data(rna_command):
    done = rna_command("ask", "Look", "--app", f"{__name__}:noisy_shop", "--json")
    assert json.loads(done.stdout)["answer"] == "7"
    assert done.stderr.split("\n")[:2] == ["starting up", "looking"]


def test_a_group_without_a_command_shows_its_help(rna):
    assert "List episodes, newest first." in rna("episodes", code=2)


def test_verify_goes_on_past_a_bad_source_and_a_kept_head_finds_a_deletion(rna, done):
    said = rna("episodes", "verify", "missing.json", done, code=1)
    assert f"{done}: intact" in said
    assert "Checked 2 episodes; 1 failed." in said
    head = rna("episodes", "verify", done, "--json")["head"]
    rna("episodes", "prune", "--older-than", "0s")
    found = rna("episodes", "verify", done, "--head", head, "--json", code=1)
    assert (found["ok"], "deleted" in found["problem"]) == (False, True)


def test_verify_names_an_episode_whose_rows_cannot_be_read(rna, done):
    later = rna("ask", "Again", *CALLER, "--json")["episode_id"]
    with Store()._database.write() as connection:
        connection.exec_driver_sql(
            "UPDATE rna_events SET payload = CAST(x'ff' AS TEXT) WHERE episode = 2"
        )
    said = rna("episodes", "verify", code=1)
    assert (f"{later}: FAILED" in said, f"{done}: intact" in said) == (True, True)


def test_a_command_that_changed_nothing_says_so(rna, done):
    assert "Nothing was erased" in rna("episodes", "erase", "--principal", "clrek")
    assert "nothing was erased" in rna("episodes", "erase", done, "--tenant", "other", code=2)
    assert "already ended as answered" in rna("cancel", done)
    assert "Is a directory" in rna("episodes", "export", done, "-o", ".", code=2)
    assert Store().get(done).status == "answered"


def test_an_approver_sees_who_asked_and_every_character(rna):
    pay = tool(lambda to: to, name="pay", effect="write", scopes={"pay"}, approval=True)
    scripted(None, [step("a", "pay", to="Zo\u200bë\u00a0B")], [pay]).run("Pay", principal=CLERK)
    lines = rna("escalations", "list").splitlines()
    assert lines[1] == "  Asked by clerk: Pay"
    assert lines[3] == '  Call: pay {"to": "Zo\\u200bë\\u00a0B"}'


def test_erase_does_not_pass_over_one_of_two_principals(rna, waiting):
    assert "at a time" in rna("episodes", "erase", "--principal", "a", "--principal", "b", code=2)


def test_an_edited_amount_keeps_every_digit(rna, waiting):
    edit = ("edit", "--args", '{"amount": 12345678901234567.89, "rate": 0.25}')
    rna("escalations", "decide", waiting["escalations"][0]["id"], *edit)
    with Store() as store:
        decision = store.escalation(waiting["escalations"][0]["id"]).decision
    assert decision.args == {"amount": "12345678901234567.89", "rate": 0.25}


def test_show_gives_a_decisions_edit_and_its_day_in_the_chosen_zone(rna, waiting, monkeypatch):
    later = time.time_ns() + 2 * 86400 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    edit = ("edit", "--args", '{"amount": 60}', "--reason", "less", "--app", APP)
    rna("escalations", "decide", waiting["escalations"][0]["id"], *edit)
    shown = rna("episodes", "show", waiting["episode_id"], "--tz", "Asia/Tokyo")
    day = datetime.fromtimestamp(later / 10**9, ZoneInfo("Asia/Tokyo")).date()
    assert f"suspended\n{day}\n" in shown
    assert ' JST, args {"amount": 60}, reason "less"' in shown


def test_fork_and_diff(rna, done):
    fork = rna("fork", done, "--result", "look=another order", "--app", APP, "--json")
    assert fork["cost"]["usd"] == "0"
    assert "(fork) Pay order 7" in rna("episodes", "list")
    shown = rna("episodes", "show", fork["episode_id"])
    assert f"Fork of   {done}, another result for plan.1/step.look" in shown
    assert '→ "another order"' in rna("episodes", "diff", done, fork["episode_id"])


def test_tools_explains_and_costs_adds_up(rna, done):
    assert "deny (rule: scopes): anonymous lacks the scope pay" in rna("tools", "--app", APP)
    assert "subject to the rules on its arguments: small" in rna("tools", *CALLER)
    [asked] = rna("tools", "pay", "--args", '{"amount": 51}', *CALLER, "--json")
    assert (asked["owner"], asked["ruling"]["effect"]) == ("billing", "ask")
    assert [
        (row["group"]["tool"], row["usd"]) for row in rna("costs", "--by", "tool", "--json")
    ] == [("look", "0.5"), ("pay", "0")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.jsonl", b'{"id": "a", "question": "One?"}\n\n{"id": "b", "question": "Tw\xc3\xb6?"}\n'),
        (
            "q.json",
            '[{"ID": "a", "Question": "One?"},\r\n {"id": "b", "question": "Twö?"}]'.encode(
                "utf-16"
            ),
        ),
        (
            "Q.CSV",
            "Our questions;\r\n;\r\nid;question\r\na;One?\r\n;\r\nb;Twö?\r\n".encode("cp1252"),
        ),
    ],
)
def test_a_batch_prints_a_result_for_each_row_however_it_was_saved(
    rna_command, tmp_path, name, content
):
    (file := tmp_path / name).write_bytes(content)
    lines = rna_command("ask", "--batch", file, *CALLER, "--json").stdout.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["a", "b"]
    assert [each.question for each in Store().find()] == ["Twö?", "One?"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["ask", ""], "The question is empty"),
        (["ask", "x" * 40_000], "the limit is 32,000"),
        (["ask", "q"], "rna index"),
        (["ask", "q", "--docs", "missing"], "missing"),
        (["ask", "q", "--model", "gpt"], "provider:model"),
        (["ask", "q", "--budget", "abc"], "as in --budget 0.50"),
        (["ask", "q", "--app", "nothing:here"], "cannot be loaded"),
        (["ask", "--batch", "bad.jsonl", "--app", APP], "bad.jsonl, line 2 has no 'question'"),
        (["replay", "ep-unknown"], "rna episodes list"),
        (["replay", "missing.json"], "Check the path"),
        (["replay"], "Name episodes"),
        (["episodes", "list", "--at", "last tuesday"], "is not a time"),
        (["episodes", "list", "--tz", "Mars/Base"], "no time zone"),
        (["episodes", "list", "--status", "done"], "'answered'"),
        (["episodes", "erase"], "Name an episode or a principal"),
        (["escalations", "decide", "esc-1", "approve"], "rna escalations list"),
        (["costs", "--by", "colour"], "Group costs by"),
        (["episodes", "list", "--sttus", "x"], "See: rna episodes list --help"),
        (["episodes", "prune"], "Missing option '--older-than'. See: rna episodes prune --help"),
        (["--store", "a.db"], "Name a command"),
        (["episods"], "No such command"),
        (["episodes", "list", "--principal", ""], "--principal is empty"),
        (["episodes", "list", "--since", "1h", "--until", "2h"], "must be earlier"),
        (["episodes", "verify", "--agent", "typo"], "nothing was checked"),
        (["episodes", "verify", "ep-1", "--head", "abc"], "is not a head"),
        (["episodes", "verify", "ep-1", "--status", "failed"], "not both"),
        (["escalations", "list", "--offset", "9" * 30], "--offset"),
        (["escalations", "list", "--episode", "typo"], "no episode 'typo'"),
        (["fork", "incident.json"], "rna episodes import incident.json"),
        (["resume", "ep-1", "--app", APP, "--model", "a:b"], "cannot go with --app"),
        (["replay", "--all", "--app", f"{__name__}:quitting_shop"], "exited while it was loaded"),
        (["keys", "create", "", "--scope", "episodes:read"], "id is empty"),
        (["keys", "create", "a", "--scope", "episodes:read", "--expires", "0s"], "expired"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(rna_command, tmp_path, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.jsonl").write_text('{"question": "fine"}\n{"id": 2}\n')
    done = rna_command(*args)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert Store().find() == []


@pytest.mark.parametrize("args", [["--help"], ["episodes", "list"]])
def test_light_commands_import_nothing_heavy(args):
    command = [sys.executable, "-X", "importtime", "-m", "rna", *args]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"langgraph", "langchain_core", "chromadb", "torch"}
