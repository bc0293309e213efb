import huggingface_hub.constants
import pytest

from rna.errors import ModelUnavailableError
from rna.models.local.hub import model_folder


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
