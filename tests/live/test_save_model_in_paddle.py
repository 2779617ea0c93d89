"""Real Paddle runs what `save_model` writes."""

import pytest
import torch

from paddle_compat import load_model, save_model
from support import models, serving, weights
from support.serving import Job


def tuned(path, inputs):
    """After steps that move its outputs far beyond the tolerance."""
    model = load_model(path)

    def first_output():
        outputs = model(*inputs)
        return outputs if isinstance(outputs, torch.Tensor) else outputs[0]

    before, optimizer = first_output(), torch.optim.Adam(model.train().parameters(), lr=0.05)
    for _ in range(3):
        optimizer.zero_grad()
        first_output()[..., 0].sum().backward()
        optimizer.step()
    model.eval()
    assert (first_output() - before).abs().max() > 0.01
    return model


@pytest.mark.parametrize("release", weights.RELEASES)
def test_a_tuned_model_gives_our_outputs(release, tmp_path):
    jobs = []

    def add(path, inputs, name, *runtimes):
        model = tuned(path, inputs)
        jobs.append(Job(save_model(model, tmp_path / name), model, inputs, *runtimes))

    for sample in (models.Sample(name, release) for name in ("eval_export", "two_ends")):
        add(sample.folder, sample.inputs(), sample.name)
    add(weights.FOLDER / release / "tagger", [torch.randn(2, 3, 2)], "tagger")
    if release == "2.6.2":
        for sample in models.FLUID:
            add(sample.folder, sample.inputs(), sample.name, ["inference"])
            add(sample.folder, sample.inputs(), f"{sample.name}-prefixed.pdmodel")
    else:  # over a model of the other format, which Paddle 3 would prefer
        old, new = models.EVAL_EXPORTS
        save_model(new.load(), tmp_path / "replaced")
        add(old.folder, old.inputs(), "replaced", ["inference"])
    serving.assert_same_outputs(release, jobs, tmp_path)
