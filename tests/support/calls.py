"""One call of a tool, through an agent; and the processes that it may leave."""

import os
from pathlib import Path

import pytest

from rna import Principal
from rna.contracts.updates import Stepped
from tests.support.agents import scripted, step


def call(store, tool, /, **args):
    """The step's outcome, or the episode's result if the plan was refused."""
    agent = scripted(store, [step("call", tool.name, **args)], [tool])
    *updates, result = agent.stream("Call it?", principal=Principal(scopes=tool.spec.scopes))
    return next((each.outcome for each in updates if isinstance(each, Stepped)), result)


def children(named):
    """The ids of this process's children whose command line holds ``named``."""
    if not Path("/proc/self/stat").exists():
        pytest.skip("processes are counted through /proc")
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            parent = int((folder / "stat").read_text().rpartition(") ")[2].split()[1])
            if parent == os.getpid() and named.encode() in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
        except OSError:
            continue
    return found
