"""A real chat model under rna, beside the same model without it.

    python benchmarks/chat_model.py DATA MODEL OUTPUT METHOD...

MODEL is any provider:model. Results are appended to OUTPUT, so a run that stops can be continued,
and every method found there is reported. The methods are:

    plain-rag     the best three passages and the question, in one prompt
    rna-run       Agent.run: the model plans and writes, and the local verifier checks
    rna-write     the same, with LocalPlanner and PlainReasoner, so that the model only writes
    native-calls  the model's own tool calling, through LangChain
    rna-calls     the calls that Agent.chat would make
"""

import json
import random
import re
import sys
import tempfile
from collections import defaultdict
from functools import cache
from itertools import zip_longest
from pathlib import Path

from langchain.chat_models import init_chat_model
from verifying_data import rows

from rna import Agent, Chat, Knowledge, Limits, Tool
from rna.contracts.tool import ToolSpec
from rna.planner import LocalPlanner
from rna.reasoner import PlainReasoner
from rna.testing import FixedEvaluator

SEED, ANSWERABLE, UNANSWERABLE, CALLS_PER_CATEGORY = 0, 15, 5, 10
MAX_TOKENS, MAX_TOKENS_FOR_CALLS, CONTEXT_TOKENS, TIMEOUT = 400, 200, 700, 1800
RAG_PROMPT = (
    "Answer the question briefly, from the passages alone. If they do not answer it, reply with "
    "exactly: NO ANSWER\n\n{passages}\n\nQuestion: {question}"
)
SCRATCH = tempfile.TemporaryDirectory()


def questions(data):
    pick = random.Random(SEED)
    every = list(rows(data / "handbook" / "questions.jsonl"))
    chosen = pick.sample([row for row in every if row["right"]], ANSWERABLE)
    chosen += pick.sample([row for row in every if not row["right"]], UNANSWERABLE)
    return pick.sample(chosen, len(chosen))


def call_rows(data):
    pick, categories = random.Random(SEED), defaultdict(list)
    for row in rows(data / "bfcl" / "calls.jsonl"):
        categories[row["meta"]["category"]].append(row)
    # The first draw is for development. The second, which is reported, shares no row with it.
    seen = [row for each in categories.values() for row in pick.sample(each, CALLS_PER_CATEGORY)]
    unseen = ([row for row in each if row not in seen] for each in categories.values())
    samples = [pick.sample(each, CALLS_PER_CATEGORY) for each in unseen]
    return [row for one_of_each in zip(*samples, strict=True) for row in one_of_each]


@cache
def handbook(data):
    knowledge = Knowledge(f"{SCRATCH.name}/index")
    knowledge.add(data / "handbook" / "docs")
    return knowledge


def usage_of(message):
    usage = message.usage_metadata
    return {"calls": 1, "input": usage["input_tokens"], "output": usage["output_tokens"]}


def usage_in(agent, result, model):
    """Of the chat model alone, without the local verifier."""
    costs = [e.cost for e in agent.store.get(result.episode_id).timeline() if e.name == model]
    return {
        "calls": len(costs),
        "input": sum(cost.input_tokens for cost in costs if cost),
        "output": sum(cost.output_tokens for cost in costs if cost),
    }


def bare(model, max_tokens=MAX_TOKENS):
    cap = "num_predict" if model.startswith("ollama:") else "max_tokens"
    return init_chat_model(model, **{cap: max_tokens})


def is_right(row, answer):
    return bool(row["right"] and re.search(row["right"], answer.strip(), re.I | re.S))


def plain_rag(data, model, row):
    passages = "\n\n".join(each.text for each in handbook(data).search(row["question"], k=3))
    message = bare(model).invoke(RAG_PROMPT.format(passages=passages, question=row["question"]))
    # A reply that gives the right answer and then adds NO ANSWER counts as that answer.
    refuses = "NO ANSWER" in message.text.upper() and not is_right(row, message.text)
    return {"answer": None if refuses else message.text, "text": message.text, **usage_of(message)}


def answer_of(agent, model, row):
    result = agent.run(row["question"])
    about = {"status": result.status, "reason": result.reason, "episode": result.episode_id}
    return {"answer": result.answer, **about, **usage_in(agent, result, model)}


def rna_run(data, model, row):
    chat = Chat(model, max_tokens=MAX_TOKENS, timeout=TIMEOUT)
    limits = Limits(context_tokens=CONTEXT_TOKENS)
    return answer_of(Agent(chat, tools=[handbook(data).as_tool()], limits=limits), model, row)


def rna_write(data, model, row):
    reasoner = PlainReasoner(Chat(model, max_tokens=MAX_TOKENS, timeout=TIMEOUT))
    agent = Agent(planner=LocalPlanner(), reasoner=reasoner, tools=[handbook(data).as_tool()])
    return answer_of(agent, model, row)


def messages_of(row):
    return [*row.get("history", ()), {"role": "user", "content": row["question"]}]


def native_calls(data, model, row):
    tools = [{"type": "function", "function": each} for each in row["tools"]]
    message = bare(model, MAX_TOKENS_FOR_CALLS).bind_tools(tools).invoke(messages_of(row))
    made = [{"name": call["name"], "args": call["args"]} for call in message.tool_calls]
    return {"made": made, "text": message.text, **usage_of(message)}


def rna_calls(data, model, row):
    """Each tool needs approval, so the turn stops where the first calls would run."""
    agent = Agent(
        Chat(model, max_tokens=MAX_TOKENS_FOR_CALLS, timeout=TIMEOUT),
        evaluator=FixedEvaluator(1),
        tools=[Tool(ToolSpec(**each, approval=True), None) for each in row["tools"]],
    )
    result = agent.chat(messages_of(row))
    made = [{"name": each.tool, "args": each.args} for each in result.escalations]
    about = {"text": result.reply, "episode": result.episode_id}
    return {"made": made, **about, **usage_in(agent, result, model)}


def accepts(accepted, value):
    """Whether a value is one that BFCL accepts. Like its checker, this ignores case and spacing."""
    if isinstance(accepted, dict) and isinstance(value, dict):
        return value.keys() <= accepted.keys() and all(
            any(accepts(each, value.get(key, "")) for each in options)
            for key, options in accepted.items()
        )
    if isinstance(accepted, list) and isinstance(value, list):
        return len(accepted) == len(value) and all(map(accepts, accepted, value))
    if isinstance(accepted, str) and isinstance(value, str):
        accepted, value = (re.sub(r"[ ,./\-_*^]", "", each).lower() for each in (accepted, value))
    return accepted == value


def outcome(row, result):
    if "expected" not in row:
        if result["answer"] is None:
            return "no answer" if row["right"] else "rightly no answer"
        return "right" if is_right(row, result["answer"]) else "wrong"
    left = list(result["made"])
    for wanted in row["expected"]:
        fits = (
            c for c in left if c["name"] == wanted["name"] and accepts(wanted["args"], c["args"])
        )
        if (found := next(fits, None)) is None:
            return "wrong"
        left.remove(found)
    return "wrong" if left else "right"


METHODS = {
    "plain-rag": (plain_rag, questions),
    "rna-run": (rna_run, questions),
    "rna-write": (rna_write, questions),
    "native-calls": (native_calls, call_rows),
    "rna-calls": (rna_calls, call_rows),
}


def results_in(output):
    return {(each["method"], each["id"]): each for each in rows(output)} if output.exists() else {}


def main(data, model, output, methods):
    # Row by row, so that a run which stops early has measured every method on the same rows.
    for turn in zip_longest(*(METHODS[name][1](data) for name in methods)):
        for name, row in zip(methods, turn, strict=True):
            if row and (name, row["id"]) not in results_in(output):
                result = {"method": name, "id": row["id"], **METHODS[name][0](data, model, row)}
                with output.open("a") as file:
                    print(json.dumps(result), file=file)
    done = results_in(output)
    for name, (_, sample) in METHODS.items():
        pairs = [(row, done[name, row["id"]]) for row in sample(data) if (name, row["id"]) in done]
        if pairs:
            outcomes = [outcome(*pair) for pair in pairs]
            counts = ", ".join(f"{outcomes.count(each)} {each}" for each in sorted(set(outcomes)))
            calls, read, written = (
                sum(result[key] for _, result in pairs) / len(pairs)
                for key in ("calls", "input", "output")
            )
            print(
                f"{name}, {len(pairs)} rows: {counts}. For each row: {calls:.1f} model calls, "
                f"{read:.0f} tokens read and {written:.0f} written."
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), sys.argv[4:])
