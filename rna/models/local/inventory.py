"""Says whether a local model is ready to run with no network, and makes it so."""

from __future__ import annotations

from rna.models.local import embedder
from rna.models.local.conversion import FILES, Job, converted, has_a_graph, is_converted
from rna.models.local.hub import is_downloaded, model_folder
from rna.models.local.networks import has_torch
from rna.models.local.runtime import precision


def is_ready(name: str, job: Job) -> bool:
    if job == "embedder":
        return embedder.is_fetched(name)
    return is_converted(name, job, precision()) or (is_downloaded(name) and _needs_torch(name, job))


def fetch(name: str, job: Job) -> None:
    if job == "embedder":
        embedder.graph_of(name)
    elif _needs_torch(name, job):
        model_folder(name, FILES)
    else:
        converted(name, job, precision())


def _needs_torch(name: str, job: Job) -> bool:
    return job != "verifier" and has_torch() and not has_a_graph(name, job)
