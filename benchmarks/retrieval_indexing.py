"""The cost of indexing: python benchmarks/retrieval_indexing.py DATA

Each measurement is a process of its own, so that its peak memory is its own. The large runs
use random vectors, which leaves rna's and Chroma's own costs in plain view. Times are CPU
seconds over all threads, which other work on the machine disturbs less than the clock.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from verifying_data import rows

from rna import Knowledge
from rna.models.local.embedder import DEFAULT_EMBEDDER, LocalEmbedder
from rna.models.local.hub import model_folder


class RandomEmbeddings:
    def embed_documents(self, texts):
        return np.random.default_rng().standard_normal((len(texts), 384), dtype="float32")

    def embed_query(self, text):
        return self.embed_documents([text])[0]


def alone(work, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *args).result()


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def index(folder, real):
    started = time.process_time()
    knowledge = Knowledge(folder / "index", embedder=None if real else RandomEmbeddings())
    report = knowledge.add(folder / "docs")
    return time.process_time() - started, peak_megabytes(), report.chunks


def vectors_only(folder, count):
    started = time.process_time()
    import chromadb

    collection = chromadb.PersistentClient(folder / "bare").create_collection("bare")
    for start in range(0, count, 256):
        ids = [f"{number:024x}-0" for number in range(start, min(count, start + 256))]
        collection.add(ids=ids, embeddings=RandomEmbeddings().embed_documents(ids))
    return time.process_time() - started, peak_megabytes()


def scale(texts, files, real):
    """Index ``files`` files and ten times as many, each twice."""
    measured = []
    for count in (files, files * 10):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "docs").mkdir()
            for number in range(count):
                path = folder / "docs" / f"{number}.txt"
                path.write_text(texts[number % len(texts)], encoding="utf-8")
            first, memory, chunks = alone(index, folder, real)
            again, _, _ = alone(index, folder, real)
            bare_time, bare = alone(vectors_only, folder, chunks)
        measured.append((first, memory, bare))
        print(
            f"  {count} files: {first:.1f} s, again {again:.2f} s ({again / first:.1%}), "
            f"peak {memory:.0f} MB; Chroma with the vectors alone {bare_time:.1f} s, {bare:.0f} MB",
            flush=True,
        )
    small, large = measured
    print(
        f"  ten times the files: {large[0] / small[0]:.1f} times as long, "
        f"{large[1] - small[1]:+.0f} MB; with the vectors alone {large[2] - small[2]:+.0f} MB"
    )


def embedding_speed(texts):
    """Against the same model in fp32, in padded batches of 32."""
    import onnxruntime
    from tokenizers import Tokenizer

    folder = model_folder(DEFAULT_EMBEDDER, ["tokenizer.json", "onnx/model.onnx"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Idle threads spin, which would count against it.
    session = onnxruntime.InferenceSession(str(folder / "onnx/model.onnx"), options)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()
    embedder = LocalEmbedder()
    embedder.embed_query("load")
    started = time.process_time()
    embedder.embed(texts)
    ours = time.process_time() - started
    started = time.process_time()
    for start in range(0, len(texts), 32):
        batch = tokenizer.encode_batch(texts[start : start + 32])
        ids, mask = (np.array([getattr(e, n) for e in batch]) for n in ("ids", "attention_mask"))
        session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0})
    plain = time.process_time() - started
    print(f"embedding {len(texts)} texts: {ours:.1f} s, plain fp32 {plain:.1f} s")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    paragraphs = [
        row["text"]
        for name in ("hotpotqa", "musique")
        for row in rows(data / name / "corpus.jsonl")
    ]
    np.random.default_rng(0).shuffle(paragraphs)
    print("the default embedder")
    scale(paragraphs, 380, real=True)
    print("random vectors")
    scale(paragraphs, 3000, real=False)
    embedding_speed(paragraphs[:320])
