"""Answers by the local models: python benchmarks/local_answers.py DATA SET... [--half report]

The sets are handbook, squad2, hotpotqa, musique, techqa and mtrag. Indexes and each set's answers
are kept in --work. Thresholds were chosen on the "fit" half. The handbook's own questions are in
that half. The model-written, model-labelled natural_questions.jsonl adds more to both.

Any other folder in DATA that has docs/ and a questions.jsonl like the handbook's is asked whole.
"""

import argparse
import json
import re
import time
from pathlib import Path

from verifying_data import corpus, half, rows

from rna import Agent, Knowledge
from rna.evaluator.labels import is_right

MOST_WORDS = 60
LONG_ANSWERS = ("techqa", "mtrag")


def questions(data, name, part):
    every = rows(data / name / "questions.jsonl")
    if name == "handbook":
        every += rows(Path(__file__).with_name("natural_questions.jsonl"))
        return [row for row in every if row.get("half", "fit") == part]
    if (data / name / "docs").is_dir():
        return every
    if name == "squad2":
        titles = {key: row["title"] for key, row in corpus(data / name).items()}
        return [row for row in every if half(titles[row["candidates"][0]]) == part]
    return [row for row in every if half(row["meta"].get("group", row["id"])) == part]


def agent_for(data, name, work):
    knowledge = Knowledge(work / name)
    docs = data / name / "docs"
    knowledge.add(docs if docs.is_dir() else data / name / "corpus.jsonl")
    return Agent(tools=[knowledge.as_tool()], store="sqlite://")


def ask(agent, row):
    began = time.process_time()
    messages = [*row.get("history", ()), {"role": "user", "content": row["question"]}]
    result = agent.chat(messages) if "history" in row else agent.run(row["question"])
    answer = result.answer or ""
    if "right" in row:
        answerable, short = row["right"] is not None, len(answer.split()) <= MOST_WORDS
        right = answerable and short and bool(re.search(row["right"], answer, re.I | re.S))
    else:
        answerable, right = bool(row["answers"]), is_right(answer, row["answers"])
    first = list(dict.fromkeys(item.source for item in result.evidence))[:5]
    relevant = row.get("relevant") or []
    return {
        "id": row["id"],
        "question": row["question"],
        "expected": row.get("right") or row.get("answers"),
        "answer": result.answer,
        "reason": result.reason,
        "answerable": answerable,
        "right": right,
        "recall": sum(each in first for each in relevant) / len(relevant) if relevant else None,
        "seconds": time.process_time() - began,
    }


def summary(name, asked):
    answerable = [one for one in asked if one["answerable"]]
    others = [one for one in asked if not one["answerable"]]
    given = [one for one in asked if one["answer"]]
    recalls = [one["recall"] for one in answerable if one["recall"] is not None]
    right = sum(one["right"] for one in asked)
    parts = [f"{name}: {len(asked)} questions"]
    if name in LONG_ANSWERS:
        answered = sum(bool(one["answer"]) for one in answerable)
        parts.append(f"answerable answered {answered}/{len(answerable)}")
    else:
        parts.append(f"right {right}/{len(answerable)} ({right / len(answerable):.3f})")
        wrong = len(given) - right
        parts.append(f"wrong {wrong}/{len(given)} answered ({wrong / (len(given) or 1):.1%})")
    if others:
        parts.append(f"abstained on {sum(not o['answer'] for o in others)}/{len(others)} others")
    if recalls:
        parts.append(f"recall@5 {sum(recalls) / len(recalls):.3f}")
    return ", ".join(parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--half", choices=["fit", "report"], default="report")
    parser.add_argument("--most", type=int, help="Ask only the first so many of each set.")
    parser.add_argument("--work", type=Path, default=Path(".cache/local_answers"))
    options = parser.parse_args()
    for name in options.sets:
        agent, asked = agent_for(options.data, name, options.work), []
        with (options.work / f"{name}.{options.half}.jsonl").open("w", buffering=1) as kept:
            for row in questions(options.data, name, options.half)[: options.most]:
                asked.append(ask(agent, row))
                print(json.dumps(asked[-1]), file=kept)
        print(summary(name, asked), flush=True)


if __name__ == "__main__":
    main()
