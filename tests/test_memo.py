import weakref

from rna.contracts.conversation import ChatMessage
from rna.foundation.memo import once_per_object


def test_a_value_is_computed_once_for_each_object_and_freed_with_it():
    class Value:
        def __init__(self, message):
            self.text = message.text

    value_of = once_per_object(Value)
    message = ChatMessage(role="user", text="first")
    assert value_of(message) is value_of(message)
    assert value_of(message.model_copy(update={"text": "second"})).text == "second"
    value = weakref.ref(value_of(message))
    del message
    assert value() is None
