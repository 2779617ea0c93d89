"""Quantised models: their values to the last bit, their training, and their ways out.

The models and Paddle's answers are the recorded cases of parity/converters/cases/quantization.py.
"""

import copy
import io
import runpy
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import paddle_compat
from paddle_compat import load_model, save_model
from paddle_compat._commands import exporting
from paddle_compat._files.saved_model import SavedModel
from paddle_compat._models import source
from parity.converters import replay
from support import graphs, skips
from support.commands import run_command
from support.models import files_in
from support.onnx import in_onnxruntime

ops = torch.ops.paddle_compat

ANSWERS = replay.answers("quantization")
NAMES = [name.removeprefix("quantization/") for name in ANSWERS if not ANSWERS[name]["raises"]]
EXACT = [name for name in NAMES if name.startswith("exact")]
NETWORKS = [name for name in NAMES if not name.startswith(("exact", "training", "gradients"))]
# Their files hold levels: as floats for the old form, per channel and per tensor, and as int8.
OLD, OLD_4_BITS, NEW = "passes/2.6.2", "post_training_4_bits/2.6.2", "imperative_new/2.6.2"
WITH_LEVELS = [OLD, OLD_4_BITS, NEW, "PTQ_of_one_size/3.3.1", "loop/2.6.2", "weights_only/1.8.5"]


@pytest.fixture
def recorded(tmp_path):
    def unpack(name):
        replay.save(ANSWERS[f"quantization/{name}"], tmp_path / name)
        return replay.Recorded(tmp_path / name)

    return unpack


def images(case):
    return case.arguments(case.runs[0])[0]


def stored(path):
    return SavedModel("test", path).read_weights()


def tune(model, x, steps=5):
    """With a learning rate that would never move an integer."""
    optimizer = torch.optim.Adam(model.train().parameters(), lr=0.02)
    for _ in range(steps):
        optimizer.zero_grad()
        model(x).sum().backward()
        optimizer.step()
    return model.eval()


@pytest.mark.parametrize("name", EXACT)
def test_paddles_bits(recorded, name, device):
    case = recorded(name)
    model = case.module().to(device)
    # On a GPU Paddle has another order for these two; see test_the_order_of_two_scales.
    is_cpu_only = "dequantize/" in name or "last_axis" in name or name == "exact_both/1.8.5"
    for run in case.runs:
        outputs = replay.as_tuple(model(*(x.to(device) for x in case.arguments(run))))
        for ours, paddles in zip(outputs, run["outputs"], strict=True):
            share = 3e-7 if is_cpu_only and device == "cuda" else 0
            np.testing.assert_allclose(ours.detach().cpu(), paddles, rtol=share, atol=0)


def test_the_order_of_two_scales(device):
    x, first, second = np.arange(-99, 99, dtype="float32"), np.float32(0.7), np.float32(1.3)
    scales = [torch.tensor(each, device=device) for each in (first, second)]
    out = ops.dequantize(torch.tensor(x, device=device), scales[0], 127, None, scales[1])
    expected = x * first * second if device == "cpu" else x * (first * second)
    np.testing.assert_array_equal(out.cpu(), expected / np.float32(127))


def test_float8_saturates_where_paddle_gives_nan():
    levels = ops.quantize(torch.tensor([9.0, -9.0]), torch.tensor(1.0), 448, 0)
    assert levels.tolist() == [448, -448]


def test_an_empty_batch_moves_no_scale():
    scale, x = torch.ones(1), torch.ones(0, 3)
    out = ops.fake_quantize(ops.observe_scale(x, scale, True), ops.abs_max(x))
    assert (out.shape, scale.item()) == ((0, 3), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.quantize(x, torch.ones(3)), "scale must have one element"),
        (lambda x: ops.quantize(x, torch.ones(2), axis=1), "each of x's 3 channels"),
        (lambda x: ops.dequantize(x, torch.ones(3), axis=2), "axis must be from -2 to 1"),
        (lambda x: ops.fake_quantize(x, torch.ones(1), 0), "qmax must be from 1"),
        (lambda x: ops.fake_quantize(x, torch.ones(1), 127, 2), "round_type must be 0 or 1"),
        (lambda x: ops.fake_quantize(x.long(), torch.ones(1)), "x must"),
        (lambda x: ops.observe_scale(x, torch.ones(2), True), "scale must have 1 elements"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(2, 3))


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_an_untouched_model_gives_paddles_bytes(recorded, name, tmp_path):
    case = recorded(name)
    model = case.module()
    model(images(case) * 3)  # nothing moves in eval mode
    save_model(model, f"{tmp_path}/again/")
    assert files_in(tmp_path / "again") == files_in(case.model)


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_every_layer_trains_and_no_scale_does(recorded, name):
    case = recorded(name)
    model = case.module().train()
    (model(images(case)) + model(images(case) * 2)).sum().backward()
    weights = [each for each in model.parameters() if each.dim() > 1]
    assert len(weights) == (4 if name.startswith("loop") else 3)
    assert all(each.grad.abs().max() > 0 for each in weights)
    assert all(each.grad is not None for each in model.parameters() if each.requires_grad)
    trained = [key for key, each in model.named_parameters() if each.requires_grad]
    assert not [key for key in trained if "scale" in key or "zero_point" in key]
    assert ops.quantize not in [node.target for node in model.graph.nodes]


def test_stored_levels_become_the_weights_that_they_came_from(recorded):
    """The same network, saved before its weights were rounded and after."""
    before, after = (recorded(name).module() for name in ("passes_unfrozen/2.6.2", OLD))
    for key, weight in before.named_parameters():
        half_a_step = weight.abs().max().item() / 254
        torch.testing.assert_close(after.get_parameter(key), weight, rtol=0, atol=half_a_step)


def test_the_gradient_of_stored_levels_is_in_the_weights_units(recorded):
    """A linear layer's is its input, which here is a value of Paddle's graph."""
    case = recorded(NEW)
    program = SavedModel("test", case.model).program
    (product,) = (each for each in program.operations if each.type == "matmul_v2")
    model = load_model(case.model, outputs=[*program.outputs, *product.inputs["X"]])
    out, x = model(images(case))
    out.sum().backward()
    (weight,) = (each for each in model.parameters() if each.dim() == 2)
    np.testing.assert_allclose(weight.grad.T, [x.detach().numpy().sum(0)] * 2, atol=1e-6)


@pytest.mark.parametrize("name", WITH_LEVELS)
def test_a_tuned_model_goes_back_as_levels(recorded, name, tmp_path):
    case = recorded(name)
    model, x = tune(case.module(), images(case)), images(case)
    path = save_model(model, f"{tmp_path}/tuned/")
    old, new = stored(case.model), stored(path)
    for variable in (each for each in old if ".w_0" in each and old[each].ndim > 1):
        levels = new[variable]
        assert levels.dtype == old[variable].dtype
        assert (levels != old[variable]).mean() > 0.2
        assert np.array_equal(levels, levels.round())
        qmax = 7 if name == OLD_4_BITS else 127
        assert -qmax - (name in (NEW, "PTQ_of_one_size/3.3.1")) <= levels.min()
        assert levels.max() <= qmax
    assert torch.equal(load_model(path)(x), model(x))


def test_a_weight_that_is_not_finite_is_not_saved(recorded, tmp_path):
    model = recorded(NEW).module()
    next(each for each in model.parameters() if each.dim() > 1).data[0] = torch.nan
    with pytest.raises(ValueError, match="is not finite"):
        save_model(model, tmp_path / "tuned")


@pytest.mark.parametrize("name", [OLD_4_BITS, NEW])
def test_source_trains_and_goes_back(recorded, name, tmp_path):
    case = recorded(name)
    source.write(case.module(), tmp_path / "source")
    written = runpy.run_path(str(tmp_path / "source/model.py"))["load"]()
    case.check_values(written)
    model = case.module()
    model.load_state_dict(tune(written, images(case)).state_dict())
    save_model(written, f"{tmp_path}/source's/", like=case.model)
    save_model(model, f"{tmp_path}/model's/")
    assert files_in(tmp_path / "source's") == files_in(tmp_path / "model's") != files_in(case.model)


def test_a_pickle_goes_back(recorded, tmp_path):
    case, file = recorded(OLD_4_BITS), io.BytesIO()
    torch.save(case.module().double(), file)
    save_model(torch.load(io.BytesIO(file.getvalue()), weights_only=False), f"{tmp_path}/again/")
    assert files_in(tmp_path / "again") == files_in(case.model)


@pytest.mark.parametrize("name", [OLD, "QAT/2.6.2"])
def test_levels_with_fractions_stay_as_they_are(recorded, name, tmp_path):
    """As AdaRound leaves them."""
    case = recorded(name)
    arrays = stored(case.model)
    variable = next(each for each in arrays if arrays[each].ndim == 4)
    arrays[variable] = arrays[variable] * np.float32(0.99)
    graphs.write_weights(case.model / "model.pdiparams", arrays)
    path = save_model(tune(case.module(), images(case)), f"{tmp_path}/tuned/")
    assert np.array_equal(stored(path)[variable], arrays[variable])


@pytest.mark.parametrize(
    ("name", "step", "copies"),
    [
        ("imperative/2.6.2", lambda old, found: 0.9 * old + 0.1 * found, 1),
        (OLD, lambda old, found: 0.9 * old + 0.1 * found, 1),
        (NEW, lambda old, found: 0.9 * old + 0.1 * found, 1),
        ("QAT/2.6.2", lambda old, found: 0.9 * old + 0.1 * found, 2),
        ("passes_unfrozen/2.6.2", max, 1),
        ("post_training/2.6.2", lambda old, found: old, 1),
    ],
)
def test_the_inputs_scale_in_train_mode(recorded, name, step, copies):
    case = recorded(name)
    model, x = case.module(), images(case) * 2
    rounding = next(
        node
        for node in model.graph.find_nodes(op="call_function", target=ops.fake_quantize)
        if reads_the_input(node)
    )
    old = model.get_buffer(rounding.args[1].target).item()
    scales = [each for each in model.buffers() if each.numel() == 1 and each.item() == old]
    model.train()(x)
    expected = pytest.approx(step(old, x.abs().max().item()), rel=1e-6)
    assert [each.item() for each in scales] == [expected] * copies


def reads_the_input(node):
    while node.op == "call_function" and node.target in (ops.fake_quantize, ops.observe_scale):
        node = node.args[0]
    return node.op == "placeholder"


@pytest.mark.parametrize("name", [OLD, NEW, "imperative/2.6.2"])
def test_optimize_keeps_every_rounding_and_every_bit(recorded, name):
    case = recorded(name)
    model = case.module()
    fast = paddle_compat.optimize(model)
    counts = [Counter(node.target for node in each.graph.nodes) for each in (model, fast)]
    assert counts[0][ops.fake_quantize] == counts[1][ops.fake_quantize] >= 6
    assert torch.equal(fast(images(case)), model(images(case)))


def test_the_old_form_fits_float16(recorded):
    """Its products of levels would be beyond 65,504."""
    case = recorded(OLD)
    out = case.module().half()(images(case).half())
    np.testing.assert_allclose(out.detach(), case.runs[0]["outputs"][0], atol=0.1)


@pytest.mark.parametrize("name", [OLD, OLD_4_BITS, NEW, "QAT/2.6.2"])
def test_inspect_needs_no_weights(recorded, name, capfd):
    printed = run_command(capfd, "inspect", recorded(name).model)
    assert "supported   yes" in printed
    assert "trainable   119 in 8 tensors" in printed


class Rounding(torch.nn.Module):
    def forward(self, x, scales):
        grids = [(127, 0), (127, 1), (7, 0), (7, 1), (32767, 1)]
        whole = [ops.fake_quantize(x, scales[0] / 127 * qmax, qmax, kind) for qmax, kind in grids]
        return *whole, *(ops.fake_quantize(x, scales, 127, kind, -2) for kind in (0, 1))


@pytest.mark.slow
@pytest.mark.every_torch
def test_onnx_keeps_paddles_range_and_halves():
    x = np.tile(np.arange(-130, 130.5, 0.5, dtype="float32"), (3, 1))
    scales = np.float32([127, 0, 63.5])
    outputs = in_onnxruntime(Rounding().eval(), (torch.tensor(x), torch.tensor(scales)))(x, scales)

    def away(levels):
        return np.trunc(levels + np.copysign(0.5, levels))

    steps = np.float32([[1], [0], [0.5]])
    levels = x / np.where(steps, steps, 1)
    expected = [
        *(np.rint(x).clip(-128, 127), away(x).clip(-127, 127)),
        *(np.rint(x).clip(-8, 7), away(x).clip(-7, 7), away(x)),
        *(np.rint(levels).clip(-128, 127) * steps, away(levels).clip(-127, 127) * steps),
    ]
    np.testing.assert_allclose(outputs, expected, rtol=1e-6, atol=1e-20)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "way"), [(OLD, "convert"), ("imperative/2.6.2", "optimized")])
def test_onnx_has_a_pair_for_each_input_and_weight(recorded, name, way, tmp_path, capfd):
    case, path = recorded(name), tmp_path / "model.onnx"
    if way == "convert":
        run_command(capfd, "convert", case.model, path)
    else:
        torch.onnx.export(paddle_compat.optimize(case.module()), (images(case),), path)
    graph = onnx.load(path).graph
    counts = Counter(node.op_type for node in graph.node)
    assert counts["QuantizeLinear"] == counts["DequantizeLinear"] == 6
    constants = {each.name: each.dims for each in graph.initializer}
    steps = [constants[node.input[1]] for node in graph.node if node.op_type == "QuantizeLinear"]
    assert sorted(map(list, steps)) == [[], [], [], [2], [3], [3]]
    zero_points = {node.input[2] for node in graph.node if node.op_type == "QuantizeLinear"}
    kinds = {each.data_type for each in graph.initializer if each.name in zero_points}
    assert kinds == {onnx.TensorProto.UINT8}  # onnxruntime's signed kernels overflow
    (out,) = onnxruntime.InferenceSession(path).run(None, {"x0": images(case).numpy()})
    np.testing.assert_allclose(out, case.runs[0]["outputs"][0], atol=1e-5)


@pytest.mark.parametrize(
    ("compute", "passes"),
    [
        (lambda model, x: copy.deepcopy(model).double()(x.double() * (1 - 1e-6)).float(), True),
        (lambda model, x: model(x) * 1.2, False),
        (lambda model, x: model(x)[1:], False),
    ],
)
def test_converts_check_allows_flips_and_no_more(
    recorded, compute, passes, tmp_path, capfd, monkeypatch
):
    case = recorded("post_training/2.6.2")
    scale = stored(case.model)["x0@scale"]
    ties = (np.random.default_rng(0).integers(-100, 100, (8, 2, 4, 4)) + 0.5) * scale / 127
    np.save(tmp_path / "ties.npy", ties.astype("float32"))

    def write(job, draft):
        draft.touch()
        return lambda x: compute(job.model, x)

    monkeypatch.setitem(exporting.FORMS, ".pt2", exporting.Form("a made-up form", write))
    words = ["convert", case.model, tmp_path / "out.pt2", "--input", tmp_path / "ties.npy"]
    printed = run_command(capfd, *words, "--static", fails=not passes)
    assert ("is sensitive to rounding" if passes else "was not kept") in printed


@skips.needs_torchscript
def test_a_script_trains_as_the_model_does(recorded):
    case = recorded("QAT/2.6.2")
    models = [case.module(), torch.jit.script(case.module())]
    with torch.jit.optimized_execution(False):
        for model in models:
            model.train()(images(case)).sum().backward()
    for key, scale in models[0].named_buffers():
        torch.testing.assert_close(dict(models[1].named_buffers())[key], scale)
    torch.testing.assert_close(*({k: p.grad for k, p in m.named_parameters()} for m in models))
