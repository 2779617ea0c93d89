"""Real Paddle runs a quantised model that has been tuned here."""

import torch

from paddle_compat import save_model
from parity.converters import replay
from support import serving

NAMES = [
    "imperative", "imperative_new", "QAT", "PTQ", "passes", "passes_abs_max", "passes_unfrozen",
    "passes_new", "post_training", "post_training_4_bits", "post_training_new", "loop",
]  # fmt: skip


def test_a_tuned_model_gives_our_outputs(tmp_path):
    replay.unpack("quantization", tmp_path)
    jobs = []
    for name in NAMES:
        case = replay.Recorded(tmp_path / "quantization" / name / "2.6.2")
        model, (x,) = case.module().train(), case.arguments(case.runs[0])
        optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
        for _ in range(5):
            optimizer.zero_grad()
            model(x).sum().backward()
            optimizer.step()
        assert (model.eval()(x) - torch.tensor(case.runs[0]["outputs"][0])).abs().max() > 0.1
        runtime = "jit" if name == "passes_unfrozen" else "inference"  # each fails on some form
        jobs.append(serving.Job(save_model(model, tmp_path / name), model, [x], (runtime,)))
    serving.assert_same_outputs("2.6.2", jobs, tmp_path)
