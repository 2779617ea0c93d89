"""What whole models cost on a GPU, beside their literal graphs."""

import pytest

import paddle_compat
from benchmarks import gpu_sides, launches
from benchmarks.models.cases import INFERENCE, TRAINING
from support import models, skips

pytestmark = [pytest.mark.cuda, skips.needs_simulator]

# For each model: a small input, and the most that a training step may have of the literal graph's
# launches and saved bytes.
LIMITS = {
    "ocr_det": ((2, 3, 64, 64), 0.4, 0.8),
    "ocr_rec": ((2, 3, 48, 32), 0.4, 0.8),
    "ocr_cls": ((2, 3, 48, 64), 0.8, 0.8),
    "mobilenet_v3_small": ((2, 3, 224, 224), 0.8, 0.8),
    "resnet18": ((1, 3, 224, 224), 1, 1),
    "ppyoloe": ((1, 3, 640, 640), 1, 1),
}


def measure(name, task):
    if not gpu_sides.is_cached(name):
        pytest.skip(skips.NO_MODEL)
    return launches.measure(name, task, LIMITS[name][0])


@pytest.mark.parametrize("name", LIMITS)
def test_a_training_step(name):
    result, (_, launch_ratio, bytes_ratio) = measure(name, TRAINING), LIMITS[name]
    assert result.ours.waits == []
    assert result.launch_ratio <= launch_ratio
    assert result.bytes_ratio <= bytes_ratio


@pytest.mark.parametrize("name", LIMITS)
def test_inference(name):
    counts = measure(name, INFERENCE).ours
    assert counts.waits == (["aten::nonzero"] if name == "ppyoloe" else [])  # the count of boxes
    assert [run for run in counts.after_convolutions() if len(run) > 1] == []


@pytest.mark.parametrize("sample", models.CLASSIFIERS, ids=str)
def test_a_sample_model(sample):
    model, inputs = sample.load().cuda(), [each.cuda() for each in sample.inputs()]
    assert launches.count_step(model.train(), inputs).waits == []
    counts = launches.count_inference(paddle_compat.optimize(model), inputs)
    assert counts.waits == []
    assert max(map(len, counts.after_convolutions())) == 1
