"""Turns tau-bench's recorded conversations into what the evaluator of replies is asked."""

import json

from verifying_data import half, rows

from rna.contracts.claims import Draft
from rna.contracts.conversation import ChatMessage
from rna.contracts.evidence import Evidence
from rna.contracts.seams import EvaluationRequest, StepRequest
from rna.contracts.tool import ToolSpec

WRITES = ("book_", "cancel_", "send_", "update_", "transfer_")


def result(number, tool, args, text):
    failed = text.startswith("Error")
    return Evidence(
        id=f"e{number}",
        source=tool,
        tool=tool,
        text=text,
        written=tool.startswith(WRITES) and not failed,
        metadata={"args": args, **({"status": "failed"} if failed else {})},
    )


def replies(folder, part, rewarded=True):
    """Each reply to the user, under a name that says where it is."""
    policy = (folder / "policy.md").read_text("utf-8")
    for row in rows(folder / "trajectories.jsonl"):
        if half(row["meta"]["group"]) != part or bool(row["meta"]["reward"]) != rewarded:
            continue
        conversation, evidence, calls, question = [], [], {}, ""
        for position, message in enumerate(row["messages"]):
            role, text = message["role"], message["content"] or ""
            if role == "user":
                question = text
                evidence = [_earlier(item) for item in evidence]
            elif role == "tool":
                args = json.loads(calls[message["tool_call_id"]]["arguments"])
                evidence.append(result(len(evidence) + 1, message["name"], args, text))
            elif message.get("tool_calls"):
                calls.update({call["id"]: call["function"] for call in message["tool_calls"]})
                continue
            else:
                request = EvaluationRequest(
                    question=question,
                    instructions=policy,
                    conversation=tuple(conversation),
                    evidence=tuple(evidence),
                    draft=Draft(answer=text),
                )
                yield f"{row['id']}:{position}", request
            conversation.append(ChatMessage(role=role, text=text))


def steps(folder, part):
    """Each write, with its name and its label."""
    policy = (folder / "policy.md").read_text("utf-8")
    for row in rows(folder / "steps.jsonl"):
        if half(row["meta"]["group"]) != part:
            continue
        evidence = []
        for item in row["evidence"]:
            tool, _, args = item["source"].partition("(")
            if not item["text"].startswith("Error"):
                evidence.append(
                    result(len(evidence) + 1, tool, json.loads(args[:-1]), item["text"])
                )
        said = [*row["history"], {"role": "user", "content": row["question"]}]
        request = StepRequest(
            question=row["question"],
            instructions=policy,
            conversation=tuple(ChatMessage(role=m["role"], text=m["content"]) for m in said),
            evidence=tuple(evidence),
            tool=ToolSpec(**row["tool"], effect="write", scopes={"write"}),
            args=row["args"],
            check=tuple(row["args"]),
        )
        yield row["id"], request, row["meta"]["label"]


def _earlier(item):
    return item.model_copy(update={"metadata": {**item.metadata, "earlier": True}})
