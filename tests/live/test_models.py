"""Whole saved models against real Paddle: a sample of `python -m parity models`."""

import numpy as np
import pytest
import torch

import paddle_compat
from parity import oracle
from parity.models import MODELS, RELEASES, judge
from parity.models.exports import Export

TRAINED = {"outputs", "gradients", "saved weights"}
COLUMNS = {
    **dict.fromkeys(["ocr_cls", "ocr_det", "ocr_rec"], frozenset({"outputs", "gradients"})),
    "lac_model": {"outputs"},
    "lstm": TRAINED,
    **dict.fromkeys(["mobilenet_v3_small", "pp_liteseg", "yolov3"], TRAINED | {"statistics"}),
    "slanet": {"outputs", "other forms", "gradients", "statistics"},
}
ROWS = [(name, n) for name in COLUMNS for n in RELEASES if n not in MODELS[name].cannot_export]


@pytest.fixture(scope="module")
def paddles():
    with oracle.paddles("models") as workers:
        yield workers


@pytest.mark.parametrize(("name", "release"), ROWS)
def test_a_loaded_model_meets_every_target(name, release, paddles):
    figures = dict(judge.measure(MODELS[name], release, paddles))
    assert set(figures) == {"optimized", "changed files", "saved model", *COLUMNS[name]}
    assert {column: figure for column, figure in figures.items() if not figure.is_met} == {}


@pytest.mark.parametrize("name", ["ocr_det", "mobilenet_v3_small", "yolov3"])
def test_a_small_change_in_the_first_convolution_shows(name, paddles):
    export = Export(MODELS[name], RELEASES[0])
    answers = export.answers(paddles)
    module = paddle_compat.load_model(export.path)
    with torch.no_grad():
        next(p for p in module.parameters() if p.ndim == 4 and p.shape[1] == 3).mul_(1.02)
    assert not judge.outputs(export.model, module, answers).is_met


def test_boxes_may_change_places_only_within_an_image_and_with_their_labels():
    boxes = np.array([[0, 0.9, 1, 2, 8, 9], [1, 0.8, 3, 3, 7, 10], [1, 0.5, 0, 0, 4, 4]])
    counts = np.array([2, 1])

    def error(changed, changed_counts=counts):
        return judge.error_of_boxes((changed, changed_counts), (boxes, counts))

    assert error(boxes[[1, 0, 2]]) == 0
    assert error(boxes + np.array([0, 0, 0, 1, 0, 0])) == pytest.approx(0.1)
    assert error(boxes[[0, 2, 1]]) > 0.1
    assert error(boxes[[0, 0, 2]]) == np.inf
    assert error(np.column_stack([[1, 0, 1], boxes[:, 1:]])) > 0.1
    assert error(boxes, counts[::-1]) == np.inf


def test_one_wrong_token_or_a_missing_step_shows():
    tokens, scores = np.arange(24).reshape(2, 12), np.ones((2, 12, 3))

    def error(changed):
        return judge.error_of_outputs(MODELS["slanet"], [changed, scores], [tokens, scores])

    assert error(tokens) == 0
    assert error(np.where(tokens == 5, 6, tokens)) > judge.OUTPUTS
    assert error(tokens[:, :-1]) == np.inf


def test_a_quantised_model_may_miss_on_fewer_than_half_of_its_images():
    scores = np.ones((5, 10))

    def error(images):
        changed = scores + 0.01 * (np.arange(5) < images)[:, None]
        return judge.error_of_outputs(MODELS["mobilenet_qat"], [changed], [scores])

    assert error(2) == 0
    assert error(3) == pytest.approx(0.01)
