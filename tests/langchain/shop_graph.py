"""A small ``create_agent`` application with a guard. As a script it makes one invocation."""

import os
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool as langchain_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from rna import Principal, tool
from rna.langchain import Guard
from rna.testing import ScriptedModel

CUSTOMER = Principal(id="ann", scopes={"orders"}, tenant="shop")
REVIEWER = Principal(id="lee", scopes={"escalations:decide"})
CONFIG = {"configurable": {"thread_id": "t", "principal": CUSTOMER}}
ASK = {"messages": [("user", "Cancel W-1.")]}


class App:
    """``made`` lists the calls that the tools really got. ``cancel`` holds that tool's options."""

    def __init__(
        self, store, replies, *, cancel=None, before=(), saver=None, act=None, prompt="Be brief.",
        model=ScriptedModel, **options,
    ):  # fmt: skip
        self.made, self.keys = [], []

        @langchain_tool
        def look_up(order: str) -> str:
            """Find an order."""
            self.made.append(("look_up", order))
            return f"{order} is pending."

        @langchain_tool("cancel")
        def cancel_order(order: str, config: RunnableConfig) -> str:
            """Cancel an order."""
            self.made.append(("cancel", order))
            self.keys.append(config["configurable"]["idempotency_key"])
            return (act and act(order)) or f"Cancelled {order}."

        if cancel is not None:
            options["tools"] = [
                tool(look_up, effect="read", trusted=options.pop("trusted", True)),
                tool(cancel_order, scopes={"orders"}, trusted=True, **cancel),
            ][: options.pop("declared", 2)]
        self.model, self.guard = model(replies), Guard(store=store, **options)
        self.graph = create_agent(
            self.model,
            [look_up, cancel_order],
            system_prompt=prompt,
            middleware=[*before, self.guard],
            checkpointer=saver or InMemorySaver(),
        )

    def ask(self, text="Cancel W-1."):
        return self.graph.invoke({"messages": [("user", text)]}, CONFIG)

    def resume(self, value):
        return self.graph.invoke(Command(resume=value), CONFIG)

    def episode(self, output):
        return self.guard.store.get(output["rna_episode_id"])


def escalation_in(output, number=0):
    return output["__interrupt__"][number].value["escalations"][0]


def approval(output, by=REVIEWER, number=0, **more):
    decision = {"choice": "approve", "by": by.model_dump(mode="json"), **more}
    return {"id": escalation_in(output, number)["id"], **decision}


def on_disk(folder, replies, *, die=False, **options):
    """The application with its checkpoints, its episodes and its effects in ``folder``."""
    import sqlite3

    from langgraph.checkpoint.sqlite import SqliteSaver

    def act(order):
        with Path(folder, "effects").open("a") as effects:
            effects.write(f"{order}\n")
        if die:
            os.kill(os.getpid(), 9)

    saver = SqliteSaver(sqlite3.connect(Path(folder, "graph.db"), check_same_thread=False))
    return App(Path(folder, "episodes.db"), replies, saver=saver, act=act, **options)


if __name__ == "__main__":
    app = on_disk(sys.argv[1], [ScriptedModel.calls("cancel", order="W-1")], die=True, cancel={})
    app.graph.invoke(ASK, CONFIG, durability="sync")
