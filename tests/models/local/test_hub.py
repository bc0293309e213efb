import huggingface_hub.constants
import pytest

from rna.errors import ModelUnavailableError
from rna.models.local import DEFAULT_READER, DEFAULT_RERANKER, DEFAULT_VERIFIER
from rna.models.local.embedder import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from rna.models.local.hub import PINNED, model_folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache, and a hub whose one model has a configuration and weights."""
    root = tmp_path / "models--acme--tiny"
    downloads = []

    def download(name, **_):
        downloads.append(name)
        if name != "acme/tiny":
            raise OSError("no route\nto the hub")
        for path, text in {
            "refs/main": "v1",
            "snapshots/v1/config.json": "",
            "snapshots/v1/w.bin": "",
        }.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        return str(root / "snapshots/v1")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return downloads


def test_a_model_is_downloaded_once_even_if_it_lacks_an_optional_file(hub):
    patterns = ["*.json", "w.bin", "optional.txt"]
    assert model_folder("acme/tiny", patterns) == model_folder("acme/tiny", patterns)
    assert hub == ["acme/tiny"]


def test_a_cut_download_is_finished(hub):
    (model_folder("acme/tiny", ["*.json"]) / "w.bin").unlink()
    assert (model_folder("acme/tiny", ["*.json", "w.bin"]) / "w.bin").exists()


def test_a_folder_is_used_as_it_is(hub, tmp_path):
    assert model_folder(str(tmp_path), ["*.json"]) == tmp_path
    with pytest.raises(ModelUnavailableError, match="does not exist"):
        model_folder(str(tmp_path / "absent"), ["*.json"])
    assert hub == []


def test_a_failed_download_is_one_line_with_the_next_step(hub):
    with pytest.raises(ModelUnavailableError, match=r"^[^\n]*no route[^\n]*name a folder[^\n]*$"):
        model_folder("acme/absent", ["*.json"])


def test_one_shard_of_two_is_not_a_whole_model(hub):
    folder = model_folder("acme/tiny", ["*.bin"])
    (folder / "w-00001-of-00002.bin").touch()
    with pytest.raises(ModelUnavailableError, match="w-00002-of-00002"):
        model_folder("acme/tiny", ["*.bin"])
    (folder / "w-00002-of-00002.bin").touch()
    assert (model_folder("acme/tiny", ["*.bin"]), len(hub)) == (folder, 2)


def test_a_pinned_model_keeps_its_weights_when_the_hub_has_new_ones(hub, monkeypatch):
    first = model_folder("acme/tiny", ["w.bin"])
    (newer := first.with_name("v2")).mkdir()
    (newer / "w.bin").touch()
    (first.parent.parent / "refs" / "main").write_text("v2")
    monkeypatch.setitem(PINNED, "acme/tiny", "v1")
    assert [model_folder(f"acme/tiny{at}", ["w.bin"]) for at in ("", "@v2")] == [first, newer]


def test_every_default_model_is_pinned():
    embedders = {DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER}
    assert set(PINNED) == {*embedders, DEFAULT_READER, DEFAULT_RERANKER, DEFAULT_VERIFIER}
