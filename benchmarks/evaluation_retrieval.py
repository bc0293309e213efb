"""rna eval's retrieval metrics beside trec_eval's: python benchmarks/evaluation_retrieval.py DATA

Both score the same searches of SciFact. The index is kept under $RNA_HOME/benchmarks.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path
from statistics import mean

import pytrec_eval
from verifying_data import rows

from rna import Agent, Knowledge
from rna.evals import evaluate
from rna.foundation.home import home

K = 10
NAMES = {"recall": f"recall_{K}", "precision": f"P_{K}", "mrr": "recip_rank"}
NAMES["ndcg"] = f"ndcg_cut_{K}"

data = Path(sys.argv[1]) / "scifact"
knowledge = Knowledge(home() / "benchmarks" / "scifact", reranker=False)
knowledge.add(data / "corpus.jsonl")
search, found = knowledge.as_tool(), {}


async def overheard(args, context):
    found[args["query"]] = await search.invoke(args, context)
    return found[args["query"]]


with tempfile.TemporaryDirectory() as scratch:
    agent = Agent(tools=[dataclasses.replace(search, invoke=overheard)], store=":memory:")
    name = f"{scratch}/run.jsonl"
    run = evaluate(agent, data / "questions.jsonl", stages=["retrieval"], k=K, name=name)

truth, ranked = {}, {}
for row in rows(data / "questions.jsonl"):
    sources = list(dict.fromkeys(each.source for each in found[row["question"].strip()]))[:K]
    truth[row["id"]] = dict.fromkeys(row["relevant"], 1)
    ranked[row["id"]] = {source: -rank for rank, source in enumerate(sources)}
theirs = pytrec_eval.RelevanceEvaluator(truth, set(NAMES.values())).evaluate(ranked)
for mine, name in NAMES.items():
    gap = max(abs(row.scores[mine] - theirs[row.id][name]) for row in run.rows)
    print(
        f"{mine}@{K} over {len(run.rows)} questions: rna {run.summary()[mine].value:.4f}, "
        f"trec_eval {mean(each[name] for each in theirs.values()):.4f}, largest gap {gap:.1e}"
    )
