"""Other languages: python benchmarks/languages.py DATA

Searches XQuAD with embedder="multilingual". Then it gives each sentence that holds a gold answer
to the checks in code, as a claim and its quote, which should never find fault with it. The same
sentence with one figure altered should fail. Nothing was fitted on this data.
"""

import re
import sys
import tempfile
from pathlib import Path

from verifying_data import corpus, evidence, rows

from rna import Knowledge
from rna.contracts.claims import Citation, Claim
from rna.contracts.seams import Request
from rna.evaluator.checks.citations import inspect
from rna.text.statements import statements


def is_refused(said, quote, text):
    claim = Claim(text=said, citations=(Citation(evidence="e1", quote=quote),))
    return inspect(claim, {}, Request(question="", evidence=evidence([text]))).doubted().ceiling < 1


def measure(folder):
    documents, asked = corpus(folder), rows(folder / "questions.jsonl")
    found, refused, altered = [], [], []
    with tempfile.TemporaryDirectory() as index:
        knowledge = Knowledge(index, embedder="multilingual")
        knowledge.add(folder / "corpus.jsonl")
        for row in asked:
            sources = dict.fromkeys(each.source for each in knowledge.search(row["question"], 10))
            found.append(row["relevant"][0] in list(sources)[:5])
            text = documents[row["relevant"][0]]["text"]
            for said in [each for each in statements(text) if row["answers"][0] in each.text][:1]:
                quote = text[said.start : said.end]
                refused.append(is_refused(said.text, quote, text))
                other = re.sub(r"\d{2,}", lambda n: str(int(n[0]) + 137), said.text, count=1)
                altered += [is_refused(other, quote, text)] if other != said.text else []
    print(
        f"{folder.name}: recall@5 {sum(found) / len(found):.3f} of {len(found)}; refused "
        f"{sum(refused)}/{len(refused)} gold sentences and {sum(altered)}/{len(altered)} altered"
    )


if __name__ == "__main__":
    for language in ("de", "es", "zh"):
        measure(Path(sys.argv[1]) / f"xquad-{language}")
