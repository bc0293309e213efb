"""Makes the pieces of a streamed reply add up to the reply."""

from __future__ import annotations

from collections.abc import Callable

from rna.contracts.result import Result
from rna.contracts.updates import Said, Update


class ReplyRelay:
    """Passes updates on, and at the end sends whatever of the reply has not been sent.

    That is the part which code wrote, such as a request for confirmation, or all of the reply when
    the episode had finished before.
    """

    def __init__(self, listener: Callable[[Update], None] | None) -> None:
        self._listener, self._sent = listener, ""

    def __call__(self, update: Update) -> None:
        if isinstance(update, Said):
            self._sent += update.text
        if self._listener is not None:
            self._listener(update)

    def finish(self, result: Result) -> None:
        if self._listener and (rest := (result.reply or "").removeprefix(self._sent)):
            self._listener(Said(episode_id=result.episode_id, text=rest))
