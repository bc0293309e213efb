"""Ollama's window, on a real Ollama server that holds a tiny model with random weights."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from rna import Chat, Limits
from tests.support.providers import planning
from tests.support.servers import free_port, is_listening, require, wait_until

pytestmark = pytest.mark.xdist_group("ollama")
TRAINED_WINDOW = 16_384
WIDTH = 32


def write_model(path):
    """A one-layer Llama whose tokens are single bytes."""
    import gguf
    import numpy

    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(TRAINED_WINDOW)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([2, 3, 3, *[6] * 256, 1])
    squares = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = {f"blk.0.{name}": (WIDTH, WIDTH) for name in squares}
    shapes |= dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), WIDTH)
    shapes |= dict.fromkeys(("token_embd", "output"), (len(tokens), WIDTH))
    for name, shape in shapes.items():
        weights = numpy.random.default_rng(0).normal(0, 0.02, shape)
        writer.add_tensor(f"{name}.weight", weights.astype("float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    from ollama import Client

    program = require("ollama", str(Path(__file__).parents[3] / ".ollama/bin/ollama"))
    folder, port = tmp_path_factory.mktemp("ollama"), free_port()
    env = {"HOME": folder, "PATH": os.environ["PATH"], "OLLAMA_HOST": f"127.0.0.1:{port}"}
    env |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "4096"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "serve"], env=env, start_new_session=True, **quiet) as server:
        try:
            wait_until(lambda: is_listening(port))
            write_model(folder / "tiny.gguf")
            client = Client(f"http://127.0.0.1:{port}")
            files = {"tiny.gguf": client.create_blob(folder / "tiny.gguf")}
            client.create("tiny", files=files, template="{{range .Messages}}{{.Content}}{{end}}")
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def first_call(store, url, question, **options):
    from langchain_ollama import ChatOllama

    model = Chat(ChatOllama(model="tiny", base_url=url, num_thread=1, **options), max_tokens=1)
    result = planning(store, model, limits=Limits(plan_attempts=1)).run(question)
    return next(each for each in store.get(result.episode_id).timeline() if each.kind == "model")


def test_a_prompt_beyond_the_servers_default_window_is_read_whole(store, url):
    assert first_call(store, url, "a" * 4200).result["usage"]["input"] > 4200


@pytest.mark.parametrize(("letters", "window"), [(6300, 4096), (TRAINED_WINDOW, None)])
def test_a_prompt_that_cannot_fit_is_an_error_and_is_never_cut(store, url, letters, window):
    error = first_call(store, url, "a" * letters, num_ctx=window).error
    assert (error["code"], "context length" in error["message"]) == ("error", True)


def test_the_cap_holds_at_the_openai_compatible_endpoint(store, url):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="tiny", base_url=f"{url}/v1", api_key="none", max_tokens=3)
    result = planning(store, model, limits=Limits(plan_attempts=1)).run("Leave?")
    assert result.cost.output_tokens == 3
