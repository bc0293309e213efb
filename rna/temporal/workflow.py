"""An episode's workflow: drive it, and while it waits for a person, sleep.

Running workflows replay this code, so a change to its commands needs ``workflow.patched``.
"""

from __future__ import annotations

import contextlib
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

WORKFLOW = "rna.episode"
DRIVE = "rna.drive"
WAKE = "wake"
HEARTBEAT = timedelta(seconds=10)
_RETRIES = RetryPolicy(maximum_interval=timedelta(minutes=1))


@workflow.defn(name=WORKFLOW, sandboxed=False)
class EpisodeWorkflow:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        """It carries nothing: a decision is in the store, where it is checked and signed."""
        self._woken = True

    @workflow.run
    async def run(self, episode_id: str) -> None:
        while not workflow.info().is_continue_as_new_suggested():
            self._woken = False
            seconds: float | None = await workflow.execute_activity(
                DRIVE,
                episode_id,
                # The episode's own budget bounds it. A dead worker is noticed by its silence.
                start_to_close_timeout=timedelta(days=30),
                heartbeat_timeout=HEARTBEAT,
                retry_policy=_RETRIES,
            )
            if seconds is None:
                return
            with contextlib.suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._woken, timeout=seconds)
        workflow.continue_as_new(episode_id)
