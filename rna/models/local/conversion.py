"""Converts a model's published weights for ONNX Runtime, once, into a cache.

A conversion is written beside its final place and renamed when it is whole, under a lock. So a
process that is killed leaves nothing that looks finished, and a second one waits for the first.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rna.errors import ModelUnavailableError, RnaError, import_extra
from rna.models.local.hub import model_folder, version_of

if TYPE_CHECKING:
    from rna.models.local.graphs.builder import Graph

Job = Literal["embedder", "reranker", "reader", "verifier"]
Precision = Literal["int8", "float32"]

FILES = ("*.json", "*.safetensors", "*.txt", "*.model")
_FORMAT = 3
"""Raise it when the graphs change, so that models are converted again."""
_ENCODERS = ("bert", "roberta", "xlm-roberta", "camembert")
_DEBERTA_V3 = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "type_vocab_size": 0,
}


def can_convert() -> bool:
    """Whether the libraries of the ``local`` extra are installed."""
    return all(map(find_spec, ("onnx", "safetensors")))


def has_a_graph(name: str, job: Job) -> bool:
    """Whether the model's architecture is one that rna converts."""
    config = _config(name, model_folder(name, ["config.json"]))
    if job == "verifier":
        return config.get("model_type") in ("t5", "mt5")
    usual = {"hidden_act": "gelu", "position_embedding_type": "absolute", "conv_kernel_size": 0}
    plain = all(config.get(key, value) == value for key, value in usual.items())
    return plain and (config.get("model_type") in _ENCODERS or _is_deberta_v3(config))


def _is_deberta_v3(config: dict[str, Any]) -> bool:
    both_ways = all(way in (config.get("pos_att_type") or "") for way in ("p2c", "c2p"))
    bucketed = config.get("position_buckets", 0) > 0 > config.get("max_relative_positions", -1)
    return _DEBERTA_V3.items() <= config.items() and both_ways and bool(bucketed)


def place_of(name: str, job: Job, precision: Precision) -> Path | None:
    """Where the conversion is or will be. None while the name's version is not yet known."""
    from huggingface_hub import constants

    if (version := version_of(name)) is None:
        return None
    digest = hashlib.sha256(f"{version} {job} {_FORMAT}".encode()).hexdigest()[:12]
    label = Path(name.partition("@")[0]).name
    return Path(constants.HF_ASSETS_CACHE) / "rna" / f"{label}-{precision}-{digest}"


def is_converted(name: str, job: Job, precision: Precision) -> bool:
    place = place_of(name, job, precision)
    return place is not None and place.is_dir()


def converted(name: str, job: Job, precision: Precision) -> Path:
    """The folder of the model's graphs and tokenizer, which is fetched and made if need be."""
    from filelock import FileLock

    if (place := place_of(name, job, precision)) and place.is_dir():
        return place
    import_extra("onnx", "local", f"The local model {name}")
    if not has_a_graph(name, job):
        wanted = "a FLAN-T5" if job == "verifier" else "a BERT, RoBERTa or DeBERTa-v3"
        raise ModelUnavailableError(f"The model {name} cannot be the {job}. Name {wanted} model.")
    source = model_folder(name, FILES)
    place = place_of(name, job, precision)
    assert place is not None
    draft = place.with_name(f"{place.name}.partial")
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(place.with_name(f"{place.name}.lock")):
            if not place.is_dir():
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                try:
                    _write(name, source, draft, job, precision)
                    draft.rename(place)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise ModelUnavailableError(
            f"The model {name} cannot be converted into {place.parent} ({error.strerror}). "
            "Free some space there, or set HF_ASSETS_CACHE to a folder that can be written."
        ) from error
    return place


def _write(name: str, source: Path, draft: Path, job: Job, precision: Precision) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from rna.models.local.graphs import bert, deberta, t5
    from rna.models.local.graphs.builder import Checkpoint, MissingWeights

    config, console = _config(name, source), Console(stderr=True)
    print(f"Converting {name} to {precision}. This is done once.", file=sys.stderr)
    try:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Converting")
            weights = Checkpoint(source, lambda values: bar.advance(task, values))
            bar.update(task, total=weights.size)
            if job == "verifier":
                with _graph(draft / "encoder.onnx", precision) as graph:
                    t5.write_encoder(graph, weights, config)
                with _graph(draft / "decoder.onnx", precision) as graph:
                    t5.write_decoder(graph, weights, config)
            else:
                network = bert.Bert if config["model_type"] in _ENCODERS else deberta.Deberta
                with _graph(draft / "encoder.onnx", precision) as graph:
                    network(graph, weights, config).write(job)
        _tokenizer(source, config).save(str(draft / "tokenizer.json"))
    except MissingWeights as missing:
        raise ModelUnavailableError(
            f"The model {name} was not trained for this job: it has no weights for {missing} in "
            "a safetensors file. Name another model."
        ) from missing
    except (OSError, RnaError):
        raise
    except Exception as error:  # safetensors and tokenizers raise their own from native code.
        raise unloadable(name, source, error) from error
    for small in ("config.json", "1_Pooling/config.json"):
        if (source / small).exists():
            (draft / small).parent.mkdir(exist_ok=True)
            shutil.copyfile(source / small, draft / small)


@contextmanager
def _graph(path: Path, precision: Precision) -> Iterator[Graph]:
    from rna.models.local.graphs.builder import Graph

    with path.with_suffix(".weights").open("wb") as weights:
        yield Graph(path, weights, int8=precision == "int8")
        weights.flush()
        os.fsync(weights.fileno())


def _tokenizer(source: Path, config: dict[str, Any]) -> Any:
    """Older repositories publish a vocabulary in place of a whole tokenizer."""
    import tokenizers  # type: ignore[import-untyped, unused-ignore]

    if (source / "tokenizer.json").exists():
        return tokenizers.Tokenizer.from_file(str(source / "tokenizer.json"))
    if config["model_type"] == "bert":
        settings = source / "tokenizer_config.json"
        lower = not settings.exists() or json.loads(settings.read_bytes()).get(
            "do_lower_case", True
        )
        return tokenizers.BertWordPieceTokenizer(str(source / "vocab.txt"), lowercase=lower)
    made = tokenizers.ByteLevelBPETokenizer(str(source / "vocab.json"), str(source / "merges.txt"))
    end, start = ((mark, made.token_to_id(mark)) for mark in ("</s>", "<s>"))
    made.post_processor = tokenizers.processors.RobertaProcessing(
        end, start, add_prefix_space=False
    )
    return made


def _config(name: str, folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError) as error:
        raise unloadable(name, folder, error) from error


def unloadable(name: str, folder: Path, error: Exception) -> ModelUnavailableError:
    cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
    is_the_users_own = folder.resolve() == Path(name).expanduser().resolve()
    remedy = "Check its files" if is_the_users_own else f"Delete {folder} to fetch it again"
    return ModelUnavailableError(
        f"The model {name} cannot be loaded ({cause}). {remedy}, or name another model."
    )
