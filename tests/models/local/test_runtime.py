import pytest

from rna.errors import ModelUnavailableError
from rna.models.local.reader import DEFAULT_READER
from rna.models.local.runtime import LocalModel, batches


def test_batches_hold_each_row_once_and_little_padding():
    lengths = [300, 20, 290, 22, 150, 2000]
    assert list(batches(lengths)) == [[5], [0, 2], [4], [3, 1]]


@pytest.mark.models
@pytest.mark.parametrize("failure", ["missing kernel", "not a number"])
def test_a_fast_path_that_fails_falls_back_to_full_precision(monkeypatch, failure):
    monkeypatch.setenv("RNA_PRECISION", "bfloat16")
    model = LocalModel(DEFAULT_READER, "AutoModelForQuestionAnswering")

    def work(network):
        fast = network.dtype == model.torch.bfloat16
        if fast and failure == "missing kernel":
            raise RuntimeError("could not create a primitive descriptor")
        logits = network(model.torch.tensor([[0, 100, 2]])).start_logits
        return model.finite(logits * (float("nan") if fast else 1)), network.dtype

    assert model.run(work)[1] == model.torch.float32


@pytest.mark.models
def test_a_model_that_was_not_trained_for_the_job_is_refused(tmp_path):
    with pytest.raises(ModelUnavailableError, match="not trained for this job"):
        LocalModel(DEFAULT_READER, "AutoModelForSequenceClassification")
    with pytest.raises(ModelUnavailableError, match="cannot be loaded"):
        LocalModel(str(tmp_path), "AutoModelForQuestionAnswering")
