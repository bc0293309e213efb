"""Names, caps, windows, prices and errors that are particular to one provider."""

import itertools

import pytest
from langchain_core.exceptions import ModelRateLimitError

from rna import Agent, Budget, Chat
from rna.errors import InputError
from rna.models.chat import Usage, charge, classified, same_model
from tests.support.protocols import Says
from tests.support.providers import PLAN, Fails, planning

pytestmark = pytest.mark.xdist_group("conformance")

# Each line spells one model, and no two lines spell the same.
MODELS = """
anthropic:claude-sonnet-4-5 bedrock_converse:us.anthropic.claude-sonnet-4-5-20250929-v1:0 \
  openrouter:anthropic/claude-sonnet-4.5 anthropic/claude-4.5-sonnet-20250929 \
  google_anthropic_vertex:claude-sonnet-4-5@20250929 \
  amazon_bedrock:arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0
anthropic:claude-sonnet-4-0 claude-sonnet-4-20250514 openrouter:anthropic/claude-sonnet-4
anthropic:claude-3-5-sonnet-latest claude-3-5-sonnet-v2@20241022 \
  anthropic.claude-3-5-sonnet-20241022-v2:0 openrouter:anthropic/claude-3.5-sonnet:beta
anthropic:claude-haiku-4-5
groq:llama-3.3-70b-versatile ollama:llama3.3:70b us.meta.llama3-3-70b-instruct-v1:0 \
  together:meta-llama/Llama-3.3-70B-Instruct-Turbo ollama:llama3.3:70b-instruct-q4_K_M \
  fireworks:accounts/fireworks/models/llama-v3p3-70b-instruct
ollama:llama3.1:8b groq:llama-3.1-8b-instant
ollama:llama3.1:70b
google_genai:models/gemini-2.0-flash openrouter:google/gemini-2.0-flash-001
google_genai:gemini-2.5-flash gemini-2.5-flash-preview-05-20
google_genai:gemini-2.5-flash-lite
mistral:mistral-large-latest bedrock:mistral.mistral-large-2407-v1:0
openai:gpt-4o azure:gpt-4o-2024-08-06
openai:gpt-4o-mini
openai:o4-mini
openai:gpt-4
openai:gpt-4-turbo
openai:gpt-4.1 azure_ai:gpt-4.1
groq:openai/gpt-oss-120b bedrock:openai.gpt-oss-120b-1:0 ollama:gpt-oss:120b
deepseek:deepseek-v3
deepseek:deepseek-v2
"""


def test_a_model_is_known_under_every_providers_name_for_it_and_no_other_is():
    lines = MODELS.strip().splitlines()
    named = [(name, number) for number, line in enumerate(lines) for name in line.split()]
    pairs = itertools.permutations(named, 2)
    assert [(a, b) for (a, one), (b, other) in pairs if same_model(a, b) != (one == other)] == []


@pytest.mark.parametrize("kind", ["bedrock", "openrouter"])
def test_a_model_cannot_check_its_own_answers_through_another_provider(api, kind):
    with pytest.raises(InputError, match="check its own answers"):
        Agent(api.client("anthropic"), evaluator=api.client(kind))


@pytest.mark.parametrize(
    "name",
    [
        "anthropic_bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "anthropic-bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "azure_ai:gpt-4o",
        "google_genai:models/gemini-2.5-flash",
    ],
)
def test_each_spelling_of_a_provider_is_priced(name):
    provider, _, model = name.partition(":")
    assert charge(Usage(input=1000, output=100), provider, model, None)[0] > 0


@pytest.mark.parametrize(
    ("kind", "options", "sent"),
    [
        ("anthropic", {"model": "claude-opus-4-6"}, {"max_tokens": 2048}),
        ("anthropic", {"max_tokens": 5000}, {"max_tokens": 5000}),
        (
            "anthropic",
            {"thinking": {"type": "enabled", "budget_tokens": 4000}},
            {"max_tokens": 6048},
        ),
        ("openai", {"model": "gpt-5"}, {"max_completion_tokens": 16384}),
        (
            "openai",
            {"model": "gpt-5.1", "reasoning_effort": "none"},
            {"max_completion_tokens": 2048},
        ),
        ("openai", {"extra_body": {"max_tokens": 900}}, {"max_completion_tokens": 900}),
        ("openai", {"model": "qwen3:8b"}, {"max_tokens": 2048}),  # as at Ollama's /v1
        ("responses", {"model_kwargs": {"max_output_tokens": 900}}, {"max_output_tokens": 900}),
        ("groq", {"model_kwargs": {"max_completion_tokens": 900}}, {"max_tokens": 900}),
    ],
)
def test_the_cap_suits_the_model_and_is_the_only_one_sent(store, api, kind, options, sent):
    api.replies += [PLAN, PLAN]
    model = api.client(kind, **options)
    result = planning(store, model).run("Leave?")
    [intent] = store.get(result.episode_id).record.intents.values()
    assert [intent.data["reserve"]["output_tokens"]] == list(sent.values())
    planning(store, Chat(model, max_tokens=7000)).run("Leave?")
    caps = [{k: v for k, v in each.items() if k.startswith("max_")} for each in api.requests]
    assert caps == [sent, dict.fromkeys(sent, 7000)]


def test_anthropics_own_maximum_does_not_use_up_a_budget(store, api):
    api.replies.append(PLAN)
    model = api.client("anthropic", model="claude-opus-4-6")
    assert model.max_tokens == 128_000
    assert planning(store, model, budget=Budget(usd=1)).run("Leave?").status == "answered"


def test_a_cap_that_rna_chooses_leaves_recorded_settings_and_calibrations_as_they_were(api):
    assert Chat(api.client("openai", model="gpt-5")).settings()["max_tokens"] == 2048
    assert (
        Chat(api.client("anthropic", model="claude-opus-4-6")).settings()["max_tokens"] == 128_000
    )


def test_a_prompt_that_cannot_fit_ollamas_window_is_an_error(store, api):
    api.replies.append(PLAN)
    agent = planning(store, api.client("ollama", num_ctx=4096))
    assert "num_ctx=4096" in agent.run("word " * 5000).reason
    assert agent.run("Leave?").status == "answered"
    assert [each["truncate"] for each in api.requests] == [False]


@pytest.mark.parametrize(
    "failure",
    [
        Fails(429, code="insufficient_quota"),
        Fails(200, code="insufficient_quota"),
        Fails(400, code="content_filter"),
        Fails(200, code=400),
    ],
)
def test_an_error_that_no_repeat_can_mend_is_asked_once(store, api, failure):
    api.replies.append(failure)
    result = planning(store, api.client("openai")).run("Leave?")
    assert (result.status, result.cost.usd, str(failure.code) in result.reason) == (
        "failed",
        0,
        True,
    )


def test_langchains_own_word_on_an_error_is_taken_from_any_client():
    failure = classified(ModelRateLimitError("slow down"))
    assert (failure.code, failure.billed) == ("transient", False)


def test_the_applications_own_bedrock_client_still_retries(api, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    Chat(model := api.client("bedrock"))
    api.replies += [503, "Hello."]
    assert model.invoke("Hi.").text == "Hello."


@pytest.mark.parametrize("before", ['Perhaps {"steps": []}.</think>', 'Or {"a": 1} </think>\n\n'])
def test_thinking_that_is_closed_and_never_opened_is_left_out(store, api, before):
    api.replies.append(Says(before + PLAN))
    assert planning(store, api.client("openai")).run("Leave?").status == "answered"
