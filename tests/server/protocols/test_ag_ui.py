import httpx
from ag_ui import core
from pydantic import TypeAdapter

from tests.server.hosting import NO_TLS

EVENT = TypeAdapter(core.Event)


def post(served, key, text=None, thread="t", **more):
    messages = [core.UserMessage(id="m", content=text)] if text else []
    given = core.RunAgentInput(thread_id=thread, run_id="r", messages=messages, **more)
    return httpx.post(
        f"{served.url}/ag-ui",
        json=given.model_dump(mode="json", by_alias=True),
        headers={"Authorization": f"Bearer {key}"},
        timeout=60,
        verify=NO_TLS,
    )


def events(response):
    lines = response.raise_for_status().text.splitlines()
    return [EVENT.validate_json(each[6:]) for each in lines if each.startswith("data: ")]


def answer(asked, payload, status="resolved"):
    id = asked[-1].outcome.interrupts[0].id
    return [core.ResumeEntry(interrupt_id=id, status=status, payload=payload)]


def test_a_turn_streams_tool_progress_and_then_verified_text(served):
    got = events(post(served, served.key("ui"), "Find W-1"))
    assert " ".join(each.type.value for each in got) == (
        "RUN_STARTED TOOL_CALL_START TOOL_CALL_ARGS TOOL_CALL_END TOOL_CALL_RESULT "
        "TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END RUN_FINISHED"
    )
    assert (got[4].content, got[-1].result["status"]) == ("W-1 of ui is pending.", "answered")


def test_a_confirmation_is_an_interrupt_that_only_its_requester_resumes_and_only_once(served):
    key = served.key("ui-own")
    asked = events(post(served, key, "Cancel W-1"))
    assert asked[-1].outcome.interrupts[0].tool_call_id == asked[1].tool_call_id
    yes = answer(asked, {"approved": True})
    assert post(served, served.key("ui-other"), resume=yes).status_code == 404
    assert post(served, key, thread="another", resume=yes).status_code == 404
    assert post(served, key, resume=answer(asked, "false")).status_code == 422
    assert served.writes("ui-own") == []
    done = events(post(served, key, resume=yes))
    assert (done[1].tool_call_id, done[1].content) == (asked[1].tool_call_id, "W-1 is cancelled.")
    assert done[-1].outcome.type == "success"
    assert post(served, key, resume=yes).status_code == 409
    assert served.writes("ui-own") == [{"order": "W-1"}]


def test_a_cancelled_interrupt_makes_no_write(served):
    key = served.key("ui-no")
    asked = events(post(served, key, "Cancel W-1"))
    done = events(post(served, key, resume=answer(asked, None, "cancelled")))
    assert done[-1].result["actions"][0]["status"] == "rejected"
