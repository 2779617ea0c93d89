"""Operators that only Paddle's GPU builds save or run.

Each is written into a recorded file, in place of the steps that define it.
"""

import numpy as np
import pytest
import torch

from parity.converters import replay
from support import graphs

RELEASES = ["2.6.2", "3.3.1"]
SHARES = [0.25, 0.0625, 0.5, 0.1875]


def with_one_operator(folder, name, kind, inputs, outputs, **attributes):
    """The case, with its first output computed by this operator from the model's inputs.

    `inputs` has the operator's slots in order, each with the position of a model's input or None.
    """
    replay.unpack(f"decoding/{name}", folder)
    case = replay.Recorded(folder / "decoding" / name)
    (graph,) = (*case.model.glob("*.json"), *case.model.glob("*.pdmodel"))
    with graphs.editing(graph) as tree:
        (_replace_in_pir if graph.suffix == ".json" else _replace_in_program_desc)(
            tree, inputs, outputs, kind, attributes
        )
    return case


def _last_step(tree):
    """Paddle ends each output with a scale by 1, which in PIR comes from a `full`."""
    steps = graphs.operations(tree)
    return [each for each in steps if graphs.type_of(each) not in ("fetch", "scale", "full")][-1]


def _set(operation, kind, attributes):
    graphs.set_type(operation, kind)
    for name, value in attributes.items():
        graphs.set_attribute(operation, name, value)


def _replace_in_pir(tree, inputs, _, kind, attributes):
    fed, last = [each["O"][0]["%"] for each in graphs.operations(tree, "data")], _last_step(tree)
    last.update(I=[{"%": 0 if n is None else fed[n]} for n in inputs.values()], A=[])
    _set(last, kind, attributes)


def _replace_in_program_desc(tree, inputs, outputs, kind, attributes):
    last = _last_step(tree)
    written = {each["name"]: each["variables"] for each in last["outputs"]}
    last["inputs"] = [
        {"name": slot, "variables": [f"x{n}"]} for slot, n in inputs.items() if n is not None
    ]
    last["outputs"] = [{"name": new, "variables": written[old]} for old, new in outputs.items()]
    last["attributes"] = []
    _set(last, kind, attributes)


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("dropout", [0.0, 0.5])
@pytest.mark.parametrize("causal", [False, True])
def test_flash_attention(tmp_path, release, dropout, causal):
    name = f"{'causal_attention' if causal else 'attention'}/{release}"
    inputs = {"q": 0, "k": 1, "v": 2, "fixed_seed_offset": None, "attn_mask": None if causal else 3}
    options = {"dropout": dropout, "causal": causal, "return_softmax": False, "rng_name": ""}
    case = with_one_operator(tmp_path, name, "flash_attn", inputs, {"Out": "out"}, **options)
    case.check()
    for check in case.other_checks() if release == RELEASES[-1] else ():
        check()
    model, arguments = case.module(), case.arguments(case.runs[1])
    torch.manual_seed(0)
    assert torch.equal(model.eval()(*arguments), model.train()(*arguments)) == (dropout == 0)


@pytest.mark.slow
def test_rms_norm(tmp_path):
    inputs, options = {"x": 0, "scale": 1}, {"normalized_shape": [4], "epsilon": 0.25}
    case = with_one_operator(tmp_path, "rms_norm/3.3.1", "rms_norm", inputs, {}, **options)
    for check in (case.check, *case.other_checks()):
        check()


def sampler(folder, release, **attributes):
    inputs, outputs = {"x": 0, "ps": 1, "threshold": 2}, {"Out": "out", "Indices": "ids"}
    name = f"likeliest/{release}"
    model = with_one_operator(
        folder, name, "top_p_sampling", inputs, outputs, **attributes
    ).module()

    def sample(top_p, threshold):
        rows = torch.tensor([[*SHARES, top_p, threshold]], dtype=torch.float64).expand(10_000, 6)
        return model(*rows.split([4, 1, 1], 1))

    return sample


@pytest.mark.parametrize(
    ("release", "attributes", "top_p", "threshold", "weights"),
    [
        ("2.6.2", {}, 0.625, 0, [1, 0, 4, 0]),
        ("3.3.1", {"mode": "truncated", "k": 0}, 1, 0, SHARES),
        ("3.3.1", {"mode": "non-truncated"}, 0.625, 0, [1, 0, 2, 0]),
        ("3.3.1", {"mode": "non-truncated"}, 1, 0.125, [4, 0, 8, 3]),
        ("3.3.1", {"mode": "non-truncated"}, 1, 0.75, [0, 0, 1, 0]),
        ("3.3.1", {}, 0, 0, [0, 0, 1, 0]),
    ],
)
def test_top_p_sampling(tmp_path, release, attributes, top_p, threshold, weights):
    torch.manual_seed(0)
    scores, ids = sampler(tmp_path, release, seed=-1, **attributes)(top_p, threshold)
    assert np.array_equal(scores, np.array(SHARES)[ids])
    counts = np.bincount(ids.flatten(), minlength=4)
    np.testing.assert_allclose(counts / len(ids), np.divide(weights, sum(weights)), 0.15)


def test_top_p_sampling_with_a_seed_repeats(tmp_path):
    sample = sampler(tmp_path, "3.3.1", seed=0)
    assert len(torch.cat([sample(1, 0)[1] for _ in range(10)]).unique()) == 1
