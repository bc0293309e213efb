"""The converted graphs against transformers itself, on tiny networks with random weights."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from rna.errors import MissingExtraError, ModelUnavailableError
from rna.models.local import conversion, fetch, is_ready, networks, verifier
from rna.models.local.embedder import LocalEmbedder
from rna.models.local.runtime import open_session

pytestmark = pytest.mark.xdist_group("conversion")

WORDS = ["<pad>", "</s>", "<s>", "unanswerable", *(f"w{n}" for n in range(60))]
TEXT = " ".join(f"w{n * 7 % 60}" for n in range(150))
SIZES = {"vocab_size": 64, "hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
ENCODER = {**SIZES, "num_hidden_layers": 2, "initializer_range": 0.1, "pad_token_id": 0}
DEBERTA = {
    **ENCODER,
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "position_buckets": 32,
    "pos_att_type": ["p2c", "c2p"],
    "norm_rel_ebd": "layer_norm",
    "pooler_hidden_size": 64,
}
T5 = {"vocab_size": 64, "d_model": 64, "d_kv": 16, "d_ff": 128, "num_heads": 4, "num_layers": 2}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "rna"


@pytest.fixture
def saved(tmp_path):
    import torch
    import transformers

    def save(kind, **settings):
        torch.manual_seed(0)
        network = getattr(transformers, kind)
        network = network(network.config_class(**settings)).eval()
        network.save_pretrained(tmp_path / kind)
        tokenizer = Tokenizer(models.WordLevel({w: n for n, w in enumerate(WORDS)}, "<pad>"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.post_processor = processors.TemplateProcessing(
            "$A </s>", "$A </s> $B:1", [("</s>", 1)]
        )
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(
            tmp_path / kind
        )

        def run(**inputs):
            with torch.inference_mode():
                return network(**{name: torch.tensor([ids]) for name, ids in inputs.items()})

        return str(tmp_path / kind), run

    return save


def close(found, expected, precision):
    error = np.abs(found - np.asarray(expected)).max() / np.abs(np.asarray(expected)).max()
    return error < (1e-4 if precision == "float32" else 0.05)


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("family", ["Bert", "Roberta", "DebertaV2"])
def test_readers_and_rerankers_agree_with_transformers(saved, monkeypatch, family, precision):
    monkeypatch.setenv("RNA_PRECISION", precision)
    for head, job in (("QuestionAnswering", "reader"), ("SequenceClassification", "reranker")):
        name, run = saved(f"{family}For{head}", **(DEBERTA if family == "DebertaV2" else ENCODER))
        model = networks.encoder(name, job)
        assert is_ready(name, job)
        pair = model.tokenizer.encode("w1 w2", TEXT)
        output = run(input_ids=pair.ids, token_type_ids=pair.type_ids)
        if job == "reader":
            output.logits = np.stack([output.start_logits, output.end_logits], -1)
        assert close(model.logits(pair), output.logits[0], precision)


def test_an_embedder_that_is_published_without_onnx_is_converted(saved):
    name, run = saved("BertModel", **ENCODER)
    mean = run(input_ids=[5, 6, 1]).last_hidden_state[0].mean(0).numpy()
    assert LocalEmbedder(name).embed_query("w1 w2") @ mean / np.linalg.norm(mean) > 0.999


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("activation", ["gated-gelu", "relu"])
def test_t5_agrees_with_transformers(saved, monkeypatch, activation, precision):
    monkeypatch.setenv("RNA_PRECISION", precision)
    settings = {**T5, "feed_forward_proj": activation, "decoder_start_token_id": 0}
    name, run = saved("T5ForConditionalGeneration", **settings)
    model = networks.TextToText(name)
    ids, reply = model.tokenizer.encode(TEXT).ids, list(range(5, 30))
    expected = run(input_ids=ids, decoder_input_ids=[0, *reply[:-1]]).logits[0].log_softmax(-1)
    assert close(model.follow(model.read(ids), [reply, [1]])[0], expected, precision)
    alone = [model.first_words([each])[0] for each in (ids, ids[:20])]
    assert close(model.first_words([ids, ids[:20]]), alone, precision)


def test_guessing_ahead_gives_the_greedy_answer(saved, monkeypatch):
    monkeypatch.setenv("RNA_PRECISION", "float32")
    settings = {**T5, "decoder_start_token_id": 0, "initializer_factor": 4.0}
    name, run = saved("T5ForConditionalGeneration", **settings)
    model, greedy = networks.TextToText(name), []
    source = model.tokenizer.encode(TEXT).ids
    while len(greedy) < 16 and 1 not in greedy:
        greedy.append(
            int(run(input_ids=source, decoder_input_ids=[0, *greedy]).logits[0, -1].argmax())
        )
    prompt = model.read(source)
    for guess in ([9, 1], [*greedy[:3], 9, 1]):
        scores = model.follow(prompt, [guess])[0]
        assert verifier._likeliest(model, prompt, source, guess, scores, 2)[0][:16] == greedy


def test_another_architecture_runs_on_torch_or_says_that_it_needs_it(saved, monkeypatch):
    name, run = saved("ElectraForSequenceClassification", **ENCODER)
    with monkeypatch.context() as without:
        without.setattr(networks, "has_torch", lambda: False)
        with pytest.raises(MissingExtraError, match="pip install torch"):
            networks.encoder(name, "reranker")
    model = networks.encoder(name, "reranker")
    pair = model.tokenizer.encode("w1", "w2")
    expected = run(input_ids=pair.ids, token_type_ids=pair.type_ids).logits[0]
    assert close(model.logits(pair), expected, "float32")


def test_a_users_own_folder_is_never_said_to_be_safe_to_delete(saved):
    name, _ = saved("BertForQuestionAnswering", **ENCODER)
    Path(name, "config.json").write_text("{")
    with pytest.raises(ModelUnavailableError, match="Check its files") as refusal:
        fetch(name, "reader")
    assert "Delete" not in str(refusal.value)


def test_a_model_that_cannot_do_the_job_is_refused_and_leaves_nothing(saved, cache, tmp_path):
    name, _ = saved("BertForQuestionAnswering", **ENCODER)
    with pytest.raises(ModelUnavailableError, match="not trained for this job"):
        fetch(name, "reranker")
    with pytest.raises(ModelUnavailableError, match="Name a FLAN-T5"):
        fetch(name, "verifier")
    with pytest.raises(ModelUnavailableError, match="cannot be loaded"):
        fetch(str(tmp_path), "reader")
    assert not [path for path in cache.iterdir() if path.is_dir()]


def test_a_killed_conversion_is_done_again_once_by_those_who_come_next(saved, cache, monkeypatch):
    name, _ = saved("BertForQuestionAnswering", **ENCODER)
    program = (
        "import os, sys; from rna.models.local import conversion as c\n"
        "c._tokenizer = lambda *_: os.kill(os.getpid(), 9)\n"
        "c.converted(sys.argv[1], 'reader', 'int8')"
    )
    settings = {**os.environ, "HF_ASSETS_CACHE": str(cache.parent)}
    killed = subprocess.run([sys.executable, "-c", program, name], env=settings)
    assert killed.returncode == -signal.SIGKILL
    assert not is_ready(name, "reader")
    written, write = [], conversion._write
    monkeypatch.setattr(conversion, "_write", lambda *args: written.append(write(*args)))
    with ThreadPoolExecutor(3) as pool:
        places = set(pool.map(lambda _: conversion.converted(name, "reader", "int8"), range(3)))
    assert len(written) == 1
    assert places == {path for path in cache.iterdir() if path.is_dir()}


def test_changed_weights_in_a_folder_are_converted_again(saved):
    name, _ = saved("BertForQuestionAnswering", **ENCODER)
    fetch(name, "reader")
    saved("BertForQuestionAnswering", **{**ENCODER, "num_hidden_layers": 1})
    assert not is_ready(name, "reader")


@pytest.mark.models
def test_the_command_shows_what_is_missing_and_fetches_it(saved, cache):
    reranker, _ = saved("BertForSequenceClassification", **ENCODER)
    reader, _ = saved("BertForQuestionAnswering", **ENCODER)
    t5, _ = saved("T5ForConditionalGeneration", **T5)
    named = ["--reranker", reranker, "--reader", reader, "--verifier", f"local:{t5}", "--json"]

    def ready(*more):
        command = [sys.executable, "-m", "rna", "models", *named, *more]
        settings = {**os.environ, "HF_ASSETS_CACHE": str(cache.parent)}
        done = subprocess.run(command, env=settings, capture_output=True, check=True)
        return [row["ready"] for row in json.loads(done.stdout)]

    assert ready()[1:] == [False] * 3
    assert ready("--fetch") == [True] * 4


def test_the_largest_int8_product_does_not_overflow(tmp_path):
    """Both sides are as large as they can be once they are rotated."""
    row = np.tile(np.eye(32, dtype=np.float32)[0], 8)[None]
    with conversion._graph(tmp_path / "product.onnx", "int8") as graph:
        graph.save({"product": graph.linear(graph.input("rows", np.float32, 8, 256), row)})
    session = open_session(tmp_path / "product.onnx")
    assert session.run(None, {"rows": row.repeat(8, 0)})[0] == pytest.approx(8, rel=0.01)
