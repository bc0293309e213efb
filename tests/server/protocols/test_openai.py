import httpx
import openai
import pytest
from langchain_openai import ChatOpenAI

from rna import Audit


class Chat:
    """A front end, which keeps the history and sends all of it each time."""

    def __init__(self, served, tenant, **options):
        self.client = openai.OpenAI(base_url=served.url, api_key=served.key(tenant), max_retries=0)
        self.messages, self.options = [], options

    def send(self, text, **more):
        self.messages.append({"role": "user", "content": text})
        given = {"model": "shop", "messages": self.messages, **self.options, **more}
        return self.client.chat.completions.create(**given)

    def say(self, text, **more):
        done = self.send(text, **more)
        self.messages.append(done.choices[0].message)
        return done


def test_a_completion_has_the_reply_with_its_status_citations_and_episode(served):
    chat = Chat(served, "plain", temperature=0.2, max_tokens=500, n=1, tools=[])
    assert [each.id for each in chat.client.models.list()] == ["shop"]
    done = chat.say("Find W-1")
    assert done.choices[0].message.content == "Here is the result. W-1 of plain is pending."
    assert (done.rna["status"], done.citations) == ("answered", ["look_up"])
    assert done.usage.total_tokens == served.store.get(done.id).cost.tokens > 0


def test_a_stream_gives_a_sentence_a_chunk_and_then_the_usage(served):
    stream = Chat(served, "s").send("Find W-1", stream=True, stream_options={"include_usage": True})
    *chunks, closing, usage = stream
    said = [each.choices[0].delta.content for each in chunks]
    assert said == ["", "Here is the result.", " W-1 of s is pending."]
    assert (closing.choices[0].finish_reason, closing.rna["status"]) == ("stop", "answered")
    assert usage.usage.total_tokens > 0


def test_langchains_client_confirms_a_write_in_plain_chat(served):
    model = ChatOpenAI(model="shop", base_url=served.url, api_key=served.key("langchain"))
    said = [("system", "Be brief."), ("user", "Find W-1")]
    said += [model.invoke(said), ("user", "Cancel W-1")]
    said += [("assistant", "".join(each.text for each in model.stream(said))), ("user", "yes")]
    assert ('`cancel {"order": "W-1"}`' in said[-2][1], served.writes("langchain")) == (True, [])
    said += [model.invoke(said), ("user", "Anything else?")]
    assert served.writes("langchain") == [{"order": "W-1"}]
    assert model.invoke(said).text == "I have seen 3 messages?"


def test_a_yes_confirms_nothing_when_the_history_is_not_what_was_recorded(served):
    chat = Chat(served, "altered")
    asked = chat.say("Cancel W-1").choices[0].message.content
    chat.messages[-1] = {"role": "assistant", "content": asked.replace("W-1", "W-2")}
    chat.say("yes")
    assert served.writes("altered") == []


def test_a_yes_confirms_nothing_that_was_asked_in_another_branch_or_chat(served):
    chat = Chat(served, "branch")
    chat.say("Hello there, shop")
    chat.say("Cancel W-1")
    del chat.messages[2:]
    chat.say("yes")
    assert Chat(served, "branch").say("Hello there, shop").choices[0].message.content == (
        "I have seen 1 messages?"
    )
    assert served.writes("branch") == []


@pytest.mark.parametrize("options", [{}, {"metadata": {"thread": "t"}}])
def test_another_tenant_cannot_confirm_or_see_a_conversation(served, options):
    own, other = (Chat(served, f"{name}{len(options)}", **options) for name in ("own", "other"))
    own.say("Cancel W-1")
    other.messages = list(own.messages)
    assert other.say("yes").rna["actions"] == []
    assert own.say("yes").rna["actions"][0]["status"] == "succeeded"


def test_a_retry_with_an_idempotency_key_is_the_same_episode(served):
    chat, header = Chat(served, "retry"), {"extra_headers": {"Idempotency-Key": "k"}}
    chat.say("Find W-1")
    first = chat.send("Find W-2", **header)
    chat.messages.pop()
    assert chat.send("Find W-2", **header).id == first.id


def test_what_cannot_be_done_is_refused_in_openais_shape(served):
    chat = Chat(served, "refused")
    unsupported = {"n": 2, "stop": ["."], "response_format": {"type": "json_object"}}
    unsupported["tools"] = [{"type": "function", "function": {"name": "f"}}]
    for name, value in unsupported.items():
        with pytest.raises(openai.BadRequestError) as refused:
            chat.send("Hello", **{name: value})
        assert (refused.value.param, refused.value.code) == (name, "unsupported_parameter")
    with pytest.raises(openai.NotFoundError, match="Use 'shop'"):
        chat.send("Hello", model="gpt-4.1")
    with pytest.raises(openai.BadRequestError, match="only text"):
        chat.send([{"type": "image_url", "image_url": {"url": "data:,"}}])
    with pytest.raises(openai.AuthenticationError) as refused:
        chat.client.with_options(api_key="wrong").models.list()
    assert refused.value.type == "authentication_error"
    with pytest.raises(openai.PermissionDeniedError):
        chat.client.with_options(api_key=served.key("refused", ["episodes:read"])).models.list()
    assert served.store.find(tenant="refused") == []


def test_feedback_shows_on_the_episode_and_stays_within_its_tenant(served):
    def client(tenant, *scopes):
        headers = {"Authorization": f"Bearer {served.key(tenant, scopes)}"}
        return httpx.Client(base_url=served.url, headers=headers)

    episode_id = Chat(served, "marks").say("Find W-1").id
    path, body = f"/episodes/{episode_id}/feedback", {"correct": False, "note": "It shipped."}
    with client("rival", "episodes:run", "escalations:decide") as rival:
        assert rival.post(path, json=body).status_code == 404
    with client("marks", "episodes:run", "episodes:read") as own:
        assert own.post(path, json={"correct": "no"}).status_code == 422
        given = own.post(path, json=body).json()
        assert own.get(f"/episodes/{episode_id}").json()["feedback"] == [given]
        for word, count in (("wrong", 1), ("right", 0)):
            assert len(own.get("/episodes", params={"feedback": word}).json()["episodes"]) == count
    assert Audit(served.store).reviews() == []
