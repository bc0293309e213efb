import json
import random

import pytest

from rna.errors import InputError
from rna.evaluator import Calibration, ClaimEvaluator
from rna.evaluator.calibration import Label, TooFewLabels, calibrate, fingerprint
from rna.reasoner import ExtractiveReasoner


def sample(size, chance):
    """Scores are uniform and honest, so the error above t is exactly (1 - t) / 2."""
    scores = [chance.random() for _ in range(size)]
    return [Label(score=score, right=chance.random() < score) for score in scores]


def test_the_bound_is_broken_no_more_often_than_allowed_and_is_not_timid():
    chance = random.Random(0)
    errors = [(1 - calibrate(sample(800, chance), 0.2, 0.9).threshold) / 2 for _ in range(100)]
    assert sum(error > 0.2 for error in errors) <= 10
    assert sorted(errors)[50] > 0.14


def test_too_few_labels_says_how_many_would_do():
    flawless = [Label(score=0.99, right=True)]
    with pytest.raises(TooFewLabels, match="are needed") as raised:
        calibrate(flawless * 20, 0.05, 0.95)
    assert calibrate(flawless * raised.value.needed, 0.05, 0.95).wrong == 0
    with pytest.raises(TooFewLabels):
        calibrate(flawless * (raised.value.needed - 2), 0.05, 0.95)


def test_more_labels_are_not_asked_for_when_the_error_is_simply_too_high():
    with pytest.raises(TooFewLabels, match="50% wrong") as raised:
        calibrate([Label(score=0.99, right=n % 2 == 0) for n in range(200)], 0.05, 0.95)
    assert raised.value.needed is None


def test_labels_of_answered_episodes_say_nothing_about_lower_scores():
    labels = [Label(score=0.95, right=True)] * 300
    assert calibrate(labels, 0.05, 0.95, loosest=0.83).threshold == 0.83


@pytest.fixture
def saved(tmp_path):
    tied = {
        "evaluator": fingerprint(ClaimEvaluator().describe()),
        "reasoner": fingerprint(ExtractiveReasoner().describe()),
    }
    path = tmp_path / "calibration.json"
    calibrate(sample(2000, random.Random(1)), 0.1, 0.9).model_copy(update=tied).save(path)
    return path


def test_a_calibration_sets_the_threshold_and_marks_confidence(saved):
    evaluator = ClaimEvaluator(calibration=saved, profile="unattended")
    assert evaluator.thresholds.accept == Calibration.load(saved).threshold > 0.8
    assert evaluator.thresholds.calibrated
    assert not ClaimEvaluator().thresholds.calibrated


def test_a_calibration_holds_only_for_the_models_that_it_was_made_with(saved):
    with pytest.raises(InputError, match="another verifier"):
        ClaimEvaluator("local:google/flan-t5-base", calibration=saved)
    evaluator = ClaimEvaluator(calibration=saved)
    evaluator.admit(ExtractiveReasoner().describe())
    with pytest.raises(InputError, match="another reasoner"):
        evaluator.admit(ExtractiveReasoner(margin=3).describe())


@pytest.mark.parametrize(
    ("content", "message"),
    [(json.dumps({"format": 2}), "newer rna"), ("[]", "not a calibration"), ("{", "not a")],
)
def test_an_unreadable_calibration_is_refused(saved, content, message):
    saved.write_text(content)
    with pytest.raises(InputError, match=message):
        Calibration.load(saved)
