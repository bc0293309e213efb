"""Retrieval quality beside plain dense search: python benchmarks/retrieval.py DATA [SET…]

Weights were chosen on the even-numbered questions of each set. The odd ones are held out.
Indexes are kept under $RNA_HOME/benchmarks, so a second run does not embed again.
"""

import math
import sys
import tempfile
from pathlib import Path
from statistics import mean

from verifying_data import rows

from rna import Agent, Knowledge
from rna.evaluator.labels import is_right
from rna.foundation.home import home
from rna.knowledge.index.index import Index
from rna.models.local.embedder import LocalEmbedder
from rna.testing import EchoReasoner, FixedEvaluator

ANSWERED = 30


def distinct(found, count):
    return list(dict.fromkeys(each.source for each in found))[:count]


def ndcg_at_10(found, relevant):
    gains = [source in relevant for source in distinct(found, 10)]
    ideal = sum(1 / math.log2(rank + 2) for rank in range(min(10, len(relevant))))
    return sum(gain / math.log2(rank + 2) for rank, gain in enumerate(gains)) / ideal


def recall_at_5(found, relevant):
    return len(set(distinct(found, 5)) & set(relevant)) / len(relevant)


def report(name, measure, questions, find):
    scores = [measure(find(row["question"]), row["relevant"]) for row in questions]
    print(f"  {name:<22} all {mean(scores):.3f}  held out {mean(scores[1::2]):.3f}", flush=True)


def run(data, name):
    folder = (home() / "benchmarks" / name).resolve()
    knowledge = Knowledge(folder)
    knowledge.add(data / name / "corpus.jsonl")
    questions = rows(data / name / "questions.jsonl")
    index = Index(folder, LocalEmbedder(), None)

    def dense(question):
        nearest = index.dense(index.embedder.embed_query(question), 50, lambda _: True)
        return [chunk for chunk, _ in nearest]

    measure, k = (ndcg_at_10, 10) if name == "scifact" else (recall_at_5, 5)
    print(f"{name}: {measure.__name__}, {len(questions)} questions")
    report("dense", measure, questions, dense)
    plain = Knowledge(folder, reranker=False)
    report("search, no reranker", measure, questions, lambda text: plain.search(text, k))
    report("search", measure, questions, lambda text: knowledge.search(text, k))
    if name != "scifact":
        ask(knowledge, questions)


def ask(knowledge, questions):
    with tempfile.TemporaryDirectory() as folder:
        settings = {"tools": [knowledge.as_tool()], "store": f"sqlite:///{folder}/episodes.db"}
        # The keyless planner gathers all its evidence before any reasoning, which is the slow part.
        with Agent(reasoner=EchoReasoner(), evaluator=FixedEvaluator(1), **settings) as agent:
            report("an agent's evidence", recall_at_5, questions, lambda q: agent.run(q).evidence)
        sample = questions[1::2][:ANSWERED]
        with Agent(**settings) as agent:
            results = [(row, agent.run(row["question"])) for row in sample]
    given = [is_right(result.answer, row["answers"]) for row, result in results if result.answer]
    print(f"  answered {len(given)} of {len(sample)} held-out questions, {sum(given)} rightly")


if __name__ == "__main__":
    for each in sys.argv[2:] or ("scifact", "hotpotqa", "musique"):
        run(Path(sys.argv[1]), each)
