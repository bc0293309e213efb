"""With the lowest versions: an index is built, an episode runs and replays, and prices work."""

import re
from pathlib import Path

from langchain_core.embeddings import DeterministicFakeEmbedding

from rna import Agent, Knowledge
from rna.models.chat import Usage, charge
from rna.testing import ScriptedModel

FACT = "Employees get 28 days of annual leave."
Path("leave.md").write_text(FACT)
handbook = Knowledge("index", embedder=DeterministicFakeEmbedding(size=16), reranker=False)
assert handbook.add("leave.md").added == 1

plan = {"steps": [{"id": "s1", "tool": "search", "args": {"query": "annual leave"}}]}
claim = {"text": FACT, "citations": [{"evidence": "e1", "quote": FACT}]}
writer = ScriptedModel([plan, {"answer": FACT, "claims": [claim]}], name="writer")


def agree(messages):
    return {"rulings": [{"supports": 1}] * len(re.findall(r"Case \d+: ", messages[-1].text))}


judge = ScriptedModel([agree] * 9, name="judge")
agent = Agent(writer, evaluator=judge, tools=[handbook.as_tool()])
result = agent.run("How long is leave?")
assert result.answer == FACT, result.reason
assert agent.replay(result.episode_id).identical

usage = Usage(input=1000, output=100, cache_write=500, cache_write_1h=200, tier="flex")
for provider, model in (("openai", "gpt-5"), ("anthropic", "claude-sonnet-4-5")):
    assert charge(usage, provider, model, None)[0] > 0

print("The lowest declared versions work.")
