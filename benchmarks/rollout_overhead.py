"""What observe and shadow add to an endpoint: python benchmarks/rollout_overhead.py [--models]

A client in another process sends requests back to back over HTTP on loopback, which keeps the
queue full. The old endpoint is a LangChain retriever and chain whose model waits 5 ms, so that it
hides little. Conditions take turns in short blocks, so that drift reaches them all alike.
"""

import argparse
import asyncio
import logging
import multiprocessing
import socket
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import httpx

HANDBOOK = Path(__file__).parents[1] / "examples" / "handbook"
QUESTION = "How many days of annual leave do full-time employees get?"


def client(port, seconds):
    times, end = [], time.perf_counter() + seconds
    with httpx.Client(base_url=f"http://127.0.0.1:{port}") as http:
        while (began := time.perf_counter()) < end:
            http.get("/ask", params={"question": QUESTION}).raise_for_status()
            times.append((time.perf_counter() - began) * 1000)
    return times[1:]


def old_endpoint():
    from langchain_core.documents import Document
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.retrievers import BaseRetriever

    leave = Document((HANDBOOK / "leave.md").read_text(), metadata={"source": "leave.md"})

    class Retriever(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [leave]

    model = FakeListChatModel(responses=["Full-time staff have 28 days a year."], sleep=0.005)
    chain = ChatPromptTemplate.from_template("{context} {question}") | model | StrOutputParser()
    retriever = Retriever()
    return lambda question: chain.invoke(
        {"context": retriever.invoke(question), "question": question}
    )


def candidates(folder, real):
    from rna import Agent, FixedPlanner, Knowledge, Plan, Step, Store, tool
    from rna.testing import EchoReasoner, FixedEvaluator

    store = Store(folder / "episodes.db")
    if real:
        knowledge = Knowledge(folder / "index")
        knowledge.add(HANDBOOK)
        agent = Agent(tools=[knowledge.as_tool()], store=store)
        assert agent.run(QUESTION).status == "answered"
        return {"the local models": agent}

    def faulty(fault):
        class Evaluator(FixedEvaluator):
            async def evaluate(self, request, context):
                await context.call("verify", {}, fault, name="verifier")

        return Agent(
            planner=FixedPlanner(Plan(steps=[Step(id="find", tool=fault.__name__)])),
            tools=[tool(fault)],
            reasoner=EchoReasoner(),
            evaluator=Evaluator(1),
            store=store,
        )

    async def hangs() -> str:
        await asyncio.sleep(60)

    async def throws() -> str:
        raise RuntimeError("broken")

    return {"hangs": faulty(hangs), "throws": faulty(throws)}


def main(folder, real, rounds, seconds):
    import uvicorn
    from fastapi import FastAPI

    from rna.rollout import Rollouts, migrate

    logging.getLogger("rna").setLevel(logging.ERROR)
    old, app, agents = old_endpoint(), FastAPI(), candidates(folder, real)
    current = old

    @app.get("/ask")
    def ask(question: str) -> str:
        return current(question)

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_level="error"))
    threading.Thread(target=server.run, daemon=True).start()
    conditions = [(stage, name) for stage in ("observe", "shadow") for name in agents]
    times, added = defaultdict(list), defaultdict(list)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        while not server.started:
            time.sleep(0.05)
        pool.submit(client, port, 1).result()
        for _ in range(rounds):
            current = old
            times["unwrapped"] += (plain := pool.submit(client, port, seconds).result())
            for stage, name in conditions:
                endpoint = f"{stage}-{name.replace(' ', '-')}"
                timeout = 30 if real else 0.5
                Rollouts(agents[name].store).set(endpoint, stage, sample=100, timeout=timeout)
                current = migrate(endpoint, agents[name], respond=lambda result: result.answer)(old)
                current.rollout.flush()
                times[endpoint] += (block := pool.submit(client, port, seconds).result())
                added[endpoint].append(statistics.median(block) - statistics.median(plain))
                current.rollout.close()
    server.should_exit = True
    rollouts, base = Rollouts(next(iter(agents.values())).store), times["unwrapped"]
    for name, each in times.items():
        median, p99 = statistics.median(each), statistics.quantiles(each, n=100)[98]
        line = f"{name:26} {len(each):6} requests  median {median:6.2f} ms  p99 {p99:6.2f} ms"
        if name in added:
            report = rollouts.report(name)
            line += (
                f"  added {median - statistics.median(base):+.2f} ms"
                f" (blocks {min(added[name]):+.2f} to {max(added[name]):+.2f})"
                f"  observed {report.old.requests}, shadowed {report.new.requests}"
            )
        print(line)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--models", action="store_true", help="run the real local models")
    parser.add_argument("--rounds", type=int, default=8)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), given.models, given.rounds, 5 if given.models else 2)
