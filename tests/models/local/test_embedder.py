import numpy as np
import pytest

from rna.errors import ModelUnavailableError
from rna.knowledge.documents import Block, Document, headed
from rna.knowledge.index.chunks import chunk
from rna.models.local.embedder import LocalEmbedder
from rna.models.local.reranker import Reranker

TEXTS = ["Staff get twenty days of annual leave.", "The printer is on the second floor."]


@pytest.mark.models
def test_meaning_is_matched_and_a_vector_does_not_depend_on_its_neighbours():
    embedder = LocalEmbedder()
    leave, printer, _ = embedder.embed([*TEXTS, "word " * 2000])
    query = embedder.embed_query("How much vacation is there?")
    assert query @ leave > query @ printer + 0.2
    assert np.array_equal(leave, embedder.embed(TEXTS[:1])[0])


@pytest.mark.models
def test_no_chunk_is_cut_by_the_embedder():
    embedder = LocalEmbedder()
    text = " ".join(f"Dose {n}.5 mg of acetylsalicylate (批次 {n})." for n in range(300))
    document = Document("a", (Block(text, "Dosage > Adults"),), title="Formulary")
    pieces = chunk(document, embedder.count, embedder.limit)
    sizes = [embedder.count(headed(document.title, p.section, p.text)) + 2 for p in pieces]
    assert embedder.limit / 2 < min(sizes) <= max(sizes) <= embedder.limit


@pytest.mark.models
def test_the_reranker_prefers_the_answer_and_takes_any_length():
    leave, printer, _ = Reranker().score("How many days of leave?", [*TEXTS, "word " * 2000])
    assert leave > 0 > printer


def test_a_folder_with_no_model_is_explained(tmp_path):
    with pytest.raises(ModelUnavailableError, match="ONNX"):
        LocalEmbedder(str(tmp_path)).embed_query("text")
