import time

import pytest

from rna import Memory, Principal, tool
from rna.contracts.evidence import Recollection
from rna.memory import Conversations
from rna.memory.summary import summarise
from rna.models.chat import tokens
from rna.text.english.follow_ups import standalone
from tests.support.agents import BOSS, CLERK, Plans, assert_replays_both_ways, scripted, step


class Chat:
    """An agent that always looks one fact up, and shows what its planner was told."""

    def __init__(self, store, **options):
        self.planner = Plans([step("a", "look")])
        look = tool(lambda: "Leave is 28 days.", name="look")
        self.agent = scripted(store, [], [look], planner=self.planner, **options)

    def say(self, text, principal=CLERK, thread="t"):
        self.last = self.agent.run(text, principal=principal, thread=thread)
        self.request = self.planner.requests[-1]
        return [(item.role, item.text) for item in self.request.memory]


def test_a_thread_remembers_the_users_words_and_verified_claims_apart_from_evidence(any_store):
    chat = Chat(any_store)
    assert chat.say("How long is leave?") == []
    first = chat.last
    assert chat.say("And then?") == [("user", "How long is leave?"), ("claim", "Leave is 28 days.")]
    assert {item.episode_id for item in chat.request.memory} == {first.episode_id}
    assert chat.request.evidence == ()
    second = chat.last
    chat.say("More.")
    assert_replays_both_ways(chat.agent, second)


@pytest.mark.parametrize(
    "other",
    [
        {"thread": "u"},
        {"principal": Principal(id="x")},
        {"principal": Principal(id="clerk", tenant="x")},
    ],
)
def test_a_thread_belongs_to_one_principal(store, other):
    chat = Chat(store)
    chat.say("My salary is private.")
    assert chat.say("What did I say?", **other) == []


def test_an_unverified_claim_is_not_remembered_until_a_person_approves_it(store):
    Chat(store, score=0.1).say("First?")
    unsure = Chat(store, score=0.5)
    assert unsure.say("Second?") == [("user", "First?")]
    unsure.agent.decide(unsure.last.escalations[0].id, "approve", by=BOSS)
    assert Chat(store).say("Third?")[1:] == [("user", "Second?"), ("claim", "Leave is 28 days.")]


def test_what_is_already_done_is_remembered(store):
    pay = tool(lambda amount: "paid", name="pay", effect="write", scopes={"pay"})
    scripted(store, [step("a", "pay", amount=5)], [pay]).run("Pay.", principal=CLERK, thread="t")
    assert ("action", 'pay was run with {"amount": 5}') in Chat(store).say("Did you?")


def test_old_turns_are_summarised_to_the_budget_and_standing_constraints_stay(store):
    chat = Chat(store, memory=Memory(tokens=100))
    chat.say("Always answer in euros. What is the hotel limit in the capital of France?")
    for n in range(8):
        recalled = chat.say(f"Question {n}?")
    assert recalled[0] == ("user", "Always answer in euros.")
    assert recalled[-2] == ("user", "Question 6?")
    assert sum(tokens.estimate(text) + 12 for _, text in recalled) <= 100


def test_memories_expire_and_a_thread_can_be_reset(store):
    Chat(store).say("First?")
    time.sleep(0.01)
    assert Chat(store, memory=Memory(days=1e-8)).say("Second?") == []
    assert Conversations(store).reset("t", CLERK) == 4
    assert Chat(store).say("Third?") == []


def test_retracting_lists_every_later_episode_that_used_it(any_store):
    chat, ids = Chat(any_store, memory=Memory(tokens=40)), []
    for text in ("One?", "Two?", "Three?"):
        chat.say(text)
        ids.append(chat.last.episode_id)
    assert ids[0] not in {item.episode_id for item in chat.request.memory}
    conversations = Conversations(any_store)
    assert conversations.retract(conversations.history("t", CLERK)[1].id) == ids[1:]
    assert conversations.retract(ids[1]) == ids[2:]
    assert [text for _, text in Chat(any_store).say("Four?")] == [
        "One?",
        "Three?",
        "Leave is 28 days.",
    ]


def test_erasing_an_episode_erases_its_memories_and_names_who_quoted_them(store):
    chat = Chat(store)
    chat.say("Secret?")
    first = chat.last.episode_id
    chat.say("Next?")
    assert store.erase(first).quoted_in == (chat.last.episode_id,)
    assert ("user", "Secret?") not in chat.say("Again?")


def test_a_fork_writes_no_memory(store):
    chat = Chat(store)
    chat.say("First?")
    chat.agent.fork(chat.last.episode_id, question="What if?")
    assert len(Conversations(store).history("t", CLERK)) == 2


@pytest.mark.parametrize(
    ("turns", "restated"),
    [
        (["How long is parental leave?", "Can it be split?"], "Can parental leave be split?"),
        (["How long is parental leave?", "What about annual leave?"], "How long is annual leave?"),
        (["What may a hotel cost in Berlin?", "And in Paris?"], "What may a hotel cost in Paris?"),
        (
            ["Who founded Acme Tools?", "Where is it based?", "When did it close?"],
            "When did Acme Tools close?",
        ),
        (
            ["How long is leave?", "How long does it take to get a laptop?"],
            "How long does it take to get a laptop?",
        ),
        (["How long is leave?", "Who approves expenses?"], "Who approves expenses?"),
        (["What is Ana Ruiz's role?", "What is her number?"], "What is Ana Ruiz's number?"),
        (["Who is Ana Ruiz?", "Can I call her at home?"], "Can I call Ana Ruiz at home?"),
        (["When does the gym open?", "And the pool?"], "When does the pool open?"),
        (["How much is a garage space?", "What about an EV bay?"], "How much is an EV bay?"),
        (["Can I bring a cat?", "What about dogs?"], "Can I bring dogs?"),
        (["What was revenue in 2023?", "And 2024?"], "What was revenue in 2024?"),
        (["What is the rent for unit 1B?", "And 2A?"], "What is the rent for unit 2A?"),
        (["What is due after 2 years?", "And after 5 years?"], "What is due after 5 years?"),
        (["How much is the deposit?", "Is that refundable?"], "Is deposit refundable?"),
        *(
            (["How much is the late fee?", whole], whole)
            for whole in (
                "Who do I call in IT?",
                "If I lose my key, who replaces it?",
                "Can guests use the gym if they pay?",
                "When does the gym open and when does it close?",
            )
        ),
    ],
)
def test_a_follow_up_is_made_to_stand_alone(turns, restated):
    memory = [Recollection(id="m", role="user", text=text, episode_id="e") for text in turns[:-1]]
    assert standalone(turns[-1], memory) == restated


@pytest.mark.parametrize(
    ("turns", "person"),
    [
        (["Who is the head of Finance?", "Ana Ruiz"], "Ana Ruiz"),
        (["Who runs Finance?", "Ana Ruiz", "When did she join?", "2019"], "Ana Ruiz"),
        (["Who employs Ana Ruiz?", "Acme Tools"], "Ana Ruiz"),
        (["Who is Ana Ruiz?", "Head of Finance"], "Ana Ruiz"),
        (["Who runs Finance?", "Ana Ruiz", "When did Mia Holm join?", "2019"], "Mia Holm"),
    ],
)
def test_a_pronoun_stands_for_the_person_whom_an_answer_named(turns, person):
    memory = [
        Recollection(id="m", role=("user", "claim")[n % 2], text=text, episode_id="e")
        for n, text in enumerate(turns)
    ]
    assert standalone("Where was she born?", memory) == f"Where was {person} born?"


def recalled(turns, budget=400):
    history = [
        Recollection(id=f"m{n}", episode_id=f"e{n}", role="user", text=text)
        for n, text in enumerate(turns)
    ]
    return [each.text for each in summarise(history, budget)]


def test_what_withdraws_a_constraint_lasts_as_long_as_it_does():
    said = ["Always quote euros.", "Actually, switch to dollars.", "Don’t use DHL."]
    assert recalled([*said, *(f"What does product {n} cost?" for n in range(80))])[:3] == said


def test_a_long_last_turn_keeps_its_question():
    [kept] = recalled(["The supplier delivers monthly. " * 200 + "Who signs it?"])
    assert kept.endswith("monthly. Who signs it?")
