"""With no extras installed: an agent on chat models works, and each missing extra names itself."""

import re
import subprocess
import sys
from pathlib import Path

import rna
from rna import Agent, Knowledge
from rna.testing import ScriptedModel

package = Path(rna.__file__).parent
assert "site-packages" in package.parts, package
assert (package / "py.typed").is_file()
assert list(package.glob("server/**/index.html")), "the console is not in the package"


def command(*args):
    program = Path(sys.executable).with_name("rna")
    return subprocess.run([program, *args], capture_output=True, text=True, timeout=300)


FACT = "Employees get 28 days of annual leave."
Path("leave.md").write_text(FACT)
handbook = Knowledge(".rna/knowledge")
handbook.add("leave.md")
plan = {"steps": [{"id": "s1", "tool": "search", "args": {"query": "annual leave"}}]}
claim = {"text": FACT, "citations": [{"evidence": "e1", "quote": FACT}]}
writer = ScriptedModel([plan, {"answer": FACT, "claims": [claim]}], name="writer")


def agree(messages):
    return {"rulings": [{"supports": 1}] * len(re.findall(r"Case \d+: ", messages[-1].text))}


judge = ScriptedModel([agree] * 9, name="judge")
result = Agent(writer, evaluator=judge, tools=[handbook.as_tool()]).run("How long is leave?")
assert result.answer == FACT, result.reason
assert ": identical" in command("replay", result.episode_id).stdout
assert command("init", "scaffold").returncode == 0

for extra, args in {
    "local": ["ask", "How long is leave?"],
    "openai": ["ask", "q", "--model", "openai:a", "--evaluator", "openai:b"],
    "anthropic": ["ask", "q", "--model", "anthropic:a", "--evaluator", "anthropic:b"],
    "ollama": ["ask", "q", "--model", "ollama:a", "--evaluator", "ollama:b"],
    "postgres": ["episodes", "list", "--store", "postgresql://127.0.0.1/none"],
    "server": ["serve"],
    "temporal": ["worker", "--app", "none:agent", "--temporal", "127.0.0.1:1"],
}.items():
    done = command(*args)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), (extra, done.stderr)
    assert f"rna-agents[{extra}]" in done.stderr, (extra, done.stderr)

for extra, code in {"sandbox": "sandbox()", "mcp": "McpServer(['server'])"}.items():
    name = re.match(r"\w+", code)[0]
    program = [sys.executable, "-c", f"from rna.tools import {name}; {code}"]
    said = subprocess.run(program, capture_output=True, text=True).stderr
    assert f"rna-agents[{extra}]" in said.splitlines()[-1], said

print(f"The core alone works on Python {sys.version.split()[0]}.")
