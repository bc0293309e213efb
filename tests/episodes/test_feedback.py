import pytest

from rna import Audit, Feedback, Principal
from rna.errors import InputError, NotAllowedError
from tests.support.shop import CUSTOMER, Shop


def test_feedback_is_replaced_filtered_on_erased_and_kept_out_of_the_audit(any_store):
    shop, feedback = Shop(any_store, ["Hello?", "Hello?"]), Feedback(any_store)
    marked, _ = (shop.say(text).episode_id for text in ("One", "Two"))
    feedback.give(marked, correct=True, by=CUSTOMER)
    latest = feedback.give(marked, correct=False, by=CUSTOMER, note="Not what I asked.")
    assert feedback.of(marked) == [latest]
    assert [each.episode_id for each in any_store.find(feedback="wrong")] == [marked]
    assert (any_store.find(feedback="right"), Audit(any_store).reviews()) == ([], [])
    with pytest.raises(NotAllowedError):
        feedback.give(marked, correct=True, by=Principal(id="eve", tenant="rival"))
    any_store.erase(marked)
    assert feedback.of(marked) == []


def test_a_note_passes_through_the_agents_redaction_and_shows_in_the_terminal(store, rna_command):
    def redact(text):
        return text.replace("0171", "[phone]")

    episode_id = Shop(store, ["Hello?"], redact=redact).say("Hi").episode_id
    given = {"correct": False, "by": CUSTOMER, "note": "Call 0171."}
    with pytest.raises(InputError, match="redacts"):
        Feedback(store).give(episode_id, **given)
    Feedback(store, redact=redact).give(episode_id, **given)
    shown = rna_command("episodes", "show", episode_id, "--store", "sqlite:///" + path_of(store))
    assert "Marked wrong by ann: Call [phone]." in shown.stdout


def path_of(store):
    from rna.episodes import database_of

    return database_of(store).url.database
