"""Retrieval quality beside plain dense search: python benchmarks/retrieval.py DATA [SET…]

Weights were chosen on the even-numbered questions of each set. The odd ones are held out.
Indexes are kept under $RNA_HOME/benchmarks, so a second run does not embed again.
"""

import math
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from verifying_data import rows

from rna import Agent, Knowledge
from rna.episodes.home import home
from rna.evaluator.labels import is_right
from rna.knowledge.index import Index
from rna.models.embedder import LocalEmbedder


def distinct(found, count):
    return list(dict.fromkeys(each.source for each in found))[:count]


def ndcg_at_10(found, relevant):
    gains = [source in relevant for source in distinct(found, 10)]
    ideal = sum(1 / math.log2(rank + 2) for rank in range(min(10, len(relevant))))
    return sum(gain / math.log2(rank + 2) for rank, gain in enumerate(gains)) / ideal


def recall_at_5(found, relevant):
    return len(set(distinct(found, 5)) & set(relevant)) / len(relevant)


def report(name, measure, questions, find):
    started = time.process_time()
    scores = [measure(find(row["question"]), row["relevant"]) for row in questions]
    seconds = (time.process_time() - started) / len(questions)
    print(
        f"  {name:<26} all {mean(scores):.3f}  held out {mean(scores[1::2]):.3f}  "
        f"{seconds:.2f} CPU s a question",
        flush=True,
    )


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
    answers = []
    with (
        tempfile.TemporaryDirectory() as folder,
        Agent(tools=[knowledge.as_tool()], store=f"sqlite:///{folder}/episodes.db") as agent,
    ):

        def evidence(question):
            result = agent.run(question)
            answers.append(result.answer)
            return result.evidence

        report("an agent's evidence", recall_at_5, questions, evidence)
    given = [is_right(a, row["answers"]) for a, row in zip(answers, questions, strict=True) if a]
    print(f"  answered {len(given)} of {len(questions)}, and {sum(given)} rightly")


if __name__ == "__main__":
    for each in sys.argv[2:] or ("scifact", "hotpotqa", "musique"):
        run(Path(sys.argv[1]), each)
