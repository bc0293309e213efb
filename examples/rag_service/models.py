"""The service's models. They are small and local, so that the example needs no key."""

from functools import cache

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import SimpleChatModel
from tokenizers import Tokenizer


class MiniLM(Embeddings):
    def __init__(self, name="Xenova/all-MiniLM-L6-v2"):
        self._tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._network = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"))

    def embed_query(self, text):
        ids = np.array([self._tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = self._network.run(None, inputs)[0][0].mean(axis=0)
        return (vector / np.linalg.norm(vector)).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class SmolLM(SimpleChatModel):
    """Put any LangChain chat model in its place."""

    _llm_type = "smollm"

    def _call(self, messages, stop=None, run_manager=None, **kwargs):
        chat = [{"role": "user", "content": message.content} for message in messages]
        [reply] = _generator()(chat, max_new_tokens=32, do_sample=False, return_full_text=False)
        return reply["generated_text"]


@cache
def _generator():
    from transformers import pipeline

    return pipeline("text-generation", "HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")


embeddings, model = MiniLM(), SmolLM()
