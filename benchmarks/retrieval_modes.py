"""Search, hybrid and read on the same questions: python benchmarks/retrieval_modes.py DATA

SQuAD 2's paragraphs are put back into their articles, so that a document has several.
"""

import sys
import tempfile
import time
from pathlib import Path

from verifying_data import corpus, rows

from rna import Agent, Knowledge
from rna.evaluator.labels import is_right

ARTICLES = 10
PARAGRAPHS = 8
QUESTIONS = 30


def write_articles(paragraphs, folder):
    """Returns the ids of the paragraphs that were written."""
    folder.mkdir()
    written = []
    for number, title in enumerate(
        sorted({row["title"] for row in paragraphs.values()})[:ARTICLES]
    ):
        ids = [id_ for id_, row in paragraphs.items() if row["title"] == title][:PARAGRAPHS]
        texts = [f"# {title}", *(paragraphs[id_]["text"] for id_ in ids)]
        (folder / f"{number}.md").write_text("\n\n".join(texts), encoding="utf-8")
        written += ids
    return written


def has_the_answer(evidence, row, paragraph):
    """Whether one of the first five passages has a gold answer, in its gold sentence."""
    sentences = [s for s in paragraph.split(". ") if any(a in s for a in row["answers"])]
    return any(sentence[:60] in item.text for item in evidence[:5] for sentence in sentences)


def measure(name, agent, questions, paragraphs):
    agent.run("Are the models loaded?")
    started = time.process_time()
    results = [(row, agent.run(row["question"])) for row in questions]
    seconds = (time.process_time() - started) / len(questions)
    answerable = [(row, result) for row, result in results if row["answers"]]
    found = sum(
        has_the_answer(result.evidence, row, paragraphs[row["relevant"][0]]["text"])
        for row, result in answerable
    )
    given = [is_right(result.answer, row["answers"]) for row, result in results if result.answer]
    calls = sum(result.cost.calls for _, result in results) / len(results)
    print(
        f"{name:<8} in evidence {found}/{len(answerable)}  right {sum(given)}  "
        f"wrong {len(given) - sum(given)}  {calls:.1f} calls  {seconds:.1f} CPU s a question",
        flush=True,
    )


def main(data):
    paragraphs = corpus(data / "squad2")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        written = write_articles(paragraphs, folder / "articles")
        questions = [
            row for row in rows(data / "squad2/questions.jsonl") if row["candidates"][0] in written
        ][:QUESTIONS]
        knowledge = Knowledge(folder / "index")
        report = knowledge.add(folder / "articles")
        print(f"{report.documents} documents, {report.chunks} chunks, {len(questions)} questions")
        tools = {mode: knowledge.as_tool(mode) for mode in ("search", "hybrid", "read")}
        choices = {mode: [tool] for mode, tool in tools.items()} | {"default": tools.values()}
        for mode, offered in choices.items():
            with Agent(tools=offered, store=f"sqlite:///{folder}/episodes.db") as agent:
                measure(mode, agent, questions, paragraphs)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
