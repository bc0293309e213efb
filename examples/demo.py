"""The local models answer questions about a handbook and hold a conversation. Then a replay."""

import subprocess
import sys
import tempfile
from pathlib import Path

from rna import Agent, Knowledge

QUESTIONS = {
    "One that the handbook answers": "How soon must a stolen laptop be reported?",
    "One that needs two files": "How long is parental leave and how often are laptops replaced?",
    "One that it cannot answer": "How much does the company pay into my pension?",
    "One on which two documents disagree": "What is the daily meal allowance on business trips?",
}
CONVERSATION = ("Hello!", "How long is parental leave?", "Can it be split?", "Thanks.")

# The replay runs in a new process, to show that it needs the record and nothing else.
REPLAY = """
import atexit, sys
from rna.cli.main import main
loaded = lambda: [name for name in ("onnxruntime", "chromadb") if name in sys.modules]
atexit.register(lambda: print("Model and index libraries loaded:", ", ".join(loaded()) or "none"))
main()
"""


def show(result):
    print(f"   {result.status.upper()}: {result.answer or result.reason}")
    if result.status == "inconclusive":
        return
    parts = [side for conflict in result.conflicts for side in conflict.sides] or result.claims
    for citation in (each for part in parts for each in part.citations):
        print(f'     "{" ".join(citation.quote.split())}" ({Path(citation.source).name})')


def main():
    with tempfile.TemporaryDirectory() as folder:
        print("Indexing the handbook. The first run downloads the models.", flush=True)
        handbook = Knowledge(f"{folder}/knowledge")
        handbook.add(Path(__file__).parent / "handbook")
        store = f"sqlite:///{folder}/episodes.db"
        with Agent(tools=[handbook.as_tool()], store=store) as agent:
            results = []
            for number, (title, question) in enumerate(QUESTIONS.items(), 1):
                print(f"\n{number}. {title}\n   {question}", flush=True)
                results.append(agent.run(question))
                show(results[-1])
            print("\n5. A conversation, in which a question refers to the one before", flush=True)
            for message in CONVERSATION:
                results.append(agent.chat(message, thread="demo"))
                print(f"   > {message}\n   {results[-1].reply} [{results[-1].status}]", flush=True)
        print("\n6. The first question again, replayed from its record", flush=True)
        arguments = ["replay", results[0].episode_id, "--store", store]
        replayed = subprocess.run([sys.executable, "-c", REPLAY, *arguments])
    sys.exit(replayed.returncode or any(each.status == "failed" for each in results))


if __name__ == "__main__":
    main()
