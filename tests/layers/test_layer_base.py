"""nn.Layer as a torch module. Its likeness to Paddle's is in tests/parity/namespace."""

import copy
import inspect
import pickle
import re

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import paddle_compat
from paddle_compat import L2Decay, ParamAttr, nn
from paddle_compat.nn._parameters import variable_name
from paddle_compat.nn.initializer import Constant
from parity.namespace import replay
from support import paddle_style
from support.defaults import program_defaults


@pytest.fixture
def model():
    torch.manual_seed(0)
    return paddle_style.build(paddle_compat)


def images():
    return torch.randn(2, 4, 5, 6, generator=torch.Generator().manual_seed(1))


def gradients(model, run):
    model.zero_grad()
    out = run(images())
    out.float().square().sum().backward()
    return out, [each.grad for each in model.parameters()]


def test_every_layer_is_a_layer():
    classes = [getattr(nn, name) for name in nn.__all__ if not name.startswith("ClipGrad")]
    assert [each for each in classes if not issubclass(each, nn.Layer)] == []


def test_each_layer_that_needs_no_argument_prints_and_pickles():
    for name in nn.__all__:
        parameters = inspect.signature(getattr(nn, name)).parameters.values()
        if name != "Transformer" and all(each.default is not each.empty for each in parameters):
            layer = getattr(nn, name)()
            assert repr(pickle.loads(pickle.dumps(layer))) == repr(layer)
            assert repr(layer).startswith(f"{name}(")


@pytest.mark.parametrize("route", ["load_state_dict", "set_state_dict", "load_weights", "nested"])
def test_names_with_dots_are_saved_and_loaded(model, route, tmp_path):
    other, state = paddle_style.build(paddle_compat), model.state_dict()
    assert next(iter(state)) == "stage.0.a.b.gain"
    if route == "load_weights":
        paddle_compat.save_weights(model, tmp_path / "model.pdparams")
        assert list(paddle_compat.load(tmp_path / "model.pdparams")) == list(state)
        paddle_compat.load_weights(other, tmp_path / "model.pdparams")
    elif route == "nested":
        torch.nn.Sequential(other).load_state_dict(torch.nn.Sequential(model).state_dict())
    else:
        assert list(getattr(other, route)(state)) == [[], []]
    assert_close(other(images()), model(images()), rtol=0, atol=0)


def test_torchs_paths_lead_to_the_parameters(model):
    assert all(model.get_parameter(path) is each for path, each in model.named_parameters())


def test_set_state_dict_warns_of_what_it_skips_and_refuses_before_it_writes():
    layer = nn.Linear(1, 2, Constant(3))
    with pytest.raises(TypeError, match="'bias' must be a tensor or an array"):
        layer.set_state_dict({"weight": torch.ones(1, 2), "bias": "text"})
    with pytest.warns(UserWarning, match=r"'weight' has the shape \[2, 1\]"):
        layer.set_state_dict({"weight": torch.ones(2, 1), "bias": np.array([1.0, 2.0])})
    assert layer(torch.ones(1)).tolist() == [4, 5]


def test_parameters_is_a_list_and_an_iterator():
    layer = nn.Linear(1, 1)
    found = layer.parameters()
    assert [id(next(found)), id(next(found)), next(found, None)] == [*map(id, found), None]
    assert found[1] is layer.bias


def test_a_train_method_of_paddles_kind_is_not_called_by_the_parent():
    class Own(nn.Layer):
        def train(self):
            raise AssertionError

    class Torchs(torch.nn.Module):
        def train(self, mode=True):
            return super().train(not mode)

    parent = nn.Sequential(Own(), Torchs()).eval()
    assert [each.training for each in parent.modules()] == [False, False, True]


def test_a_tensor_attribute_follows_the_layer_and_its_copies():
    layer = nn.Linear(1, 1)
    layer.cached, layer.steps = layer.weight * 2, torch.arange(2)
    twin = copy.deepcopy(layer).astype("float64")
    assert (twin.cached.dtype, twin.steps.dtype) == (torch.float64, torch.int64)
    assert twin.cached.item() == 2 * layer.weight.item()


class Scales(nn.Layer):
    def __init__(self):
        super().__init__()
        self.slow_attr = ParamAttr(initializer=Constant(1), learning_rate=0.5)
        self.slow = self.create_parameter([1], self.slow_attr)
        self.fast = self.create_parameter([1], Constant(1))
        self.fast.optimize_attr["learning_rate"] = 2.0
        self.decayed = self.create_parameter([1], "named", default_initializer=Constant(1))
        self.decayed.regularizer = L2Decay(3.0)


def reassigned(layer):
    state = layer.state_dict()
    layer.to("meta").load_state_dict(state, assign=True)
    return layer


@pytest.mark.parametrize(
    "route", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), reassigned]
)
def test_the_optimizer_obeys_created_and_assigned_settings(route):
    layer = route(Scales())
    optimizer = paddle_compat.optimizer.SGD(0.125, layer.parameters())
    sum(layer.parameters()).backward()
    optimizer.step()
    assert [each.item() for each in layer.parameters()] == [0.9375, 0.75, 0.5]


def test_a_created_parameters_settings_outlive_it_as_sharding_needs():
    layer = nn.Layer()
    layer.gain = layer.create_parameter([1], ParamAttr(learning_rate=0.5))
    layer._parameters["gain"] = torch.nn.Parameter(torch.ones(1))
    layer.gain.sum().backward()
    paddle_compat.optimizer.SGD(1.0, layer.parameters()).step()
    assert layer.gain.item() == 0.5


def test_batch_norm_stays_float32_where_the_default_is_float16():
    with program_defaults():
        paddle_compat.set_default_dtype("float16")
        layer = nn.Sequential(nn.Linear(1, 1, bias_attr=False), nn.BatchNorm1D(1))
    dtypes = [each.dtype for each in layer.state_dict().values()]
    assert dtypes == [torch.float16] + [torch.float32] * 4


@pytest.mark.parametrize(("is_ported", "expected"), [(False, 0.5), (True, 0.0)])
def test_an_attr_that_is_assigned_later_does_nothing_in_ported_source(is_ported, expected):
    layer = nn.Linear(1, 1, Constant(1))
    layer.weight_attr = ParamAttr(learning_rate=0.5)
    layer(torch.ones(1)).backward()
    with program_defaults(device="cpu"):
        if is_ported:
            paddle_compat.use_paddle_defaults()
        paddle_compat.optimizer.SGD(1.0, layer.parameters()).step()
    assert layer.weight.item() == expected


def test_a_class_for_an_initializer_is_refused_when_it_is_used():
    attr = ParamAttr(initializer=Constant)
    with pytest.raises(TypeError, match="weight_attr has a class for its initializer"):
        nn.Linear(1, 1, attr)


def test_a_list_of_parameters_tells_the_optimizer_its_names_unless_it_has_grown():
    layer, asked = nn.Linear(1, 1), []
    paddle_compat.optimizer.AdamW(parameters=layer.parameters(), apply_decay_param_fun=asked.append)
    assert asked[:2] == ["weight", "bias"]
    grown = layer.parameters()
    grown += Scales().parameters()
    optimizer = paddle_compat.optimizer.SGD(1.0, grown)
    grown[2].sum().backward()
    optimizer.step()
    assert grown[2].item() == 0.5


def test_parameters_have_paddles_variable_names():
    norm, own = nn.BatchNorm2D(1), Scales()
    names = [variable_name(each) for each in norm.state_dict(keep_vars=True).values()]
    assert names == [f"{norm.full_name()}.{end}" for end in ("w_0", "b_0", "w_1", "w_2")]
    stem = own.full_name()
    assert list(map(variable_name, own.parameters())) == [f"{stem}.w_0", f"{stem}.w_1", "named"]


def test_a_recurrent_layers_two_names_stay_one_parameter():
    with torch.device("meta"):
        layer = nn.LSTM(1, 2, 2, "bidirect")
    layer = copy.deepcopy(layer.to_empty(device="cpu")).double()
    assert layer.bias_hh_l1_reverse is layer[1].cell_bw.bias_hh
    assert len(layer.parameters()) == 16


def test_weight_norm_keeps_paddles_shapes_in_weight_files(tmp_path):
    layer, other = (nn.utils.weight_norm(nn.Conv1D(2, 3, 1)) for _ in range(2))
    paddle_compat.save_weights(layer, tmp_path / "conv.pdparams")
    assert paddle_compat.load(tmp_path / "conv.pdparams")["weight_g"].shape == (3,)
    paddle_compat.load_weights(other, tmp_path / "conv.pdparams")
    x = torch.randn(1, 2, 2)
    assert_close(other(x), layer(x))


def test_attention_to_a_row_that_is_hidden_whole_has_its_true_gradient():
    q, k, v = torch.zeros(1, 2, 1, 4), torch.zeros(1, 2, 1, 4), torch.ones(1, 2, 1, 4)
    mask = torch.full((2, 2), -1e9)
    nn.functional.scaled_dot_product_attention(q, k, v.requires_grad_(), mask).sum().backward()
    assert v.grad.unique().tolist() == [1]


# Cases that name the CPU, meet a rule of Paddle's GPU kernels, or need torch's own fused kernels.
NOT_FOR_THE_SIMULATOR = re.compile(
    r'"cpu"|Hardshrink|AvgPool1D|ConvNormActivation|one_hot\(t|GRU|LSTM|Transformer..coder\('
)


@pytest.mark.cuda
@pytest.mark.parametrize(
    "family", ["activations", "layers", "losses", "parameters", "sequences", "vision", "windows"]
)
def test_layers_are_built_and_run_on_the_current_device(family):
    def is_kept(case):
        return not NOT_FOR_THE_SIMULATOR.search(case["source"])

    assert replay.failures(family, "2.6.2", "cuda", is_kept) == []


def test_autocast(model):
    expected, _ = gradients(model, model)
    out, found = gradients(model, torch.autocast("cpu", torch.bfloat16)(model))
    assert out.dtype == torch.bfloat16
    assert_close(out.float(), expected, rtol=0, atol=0.05)
    assert all(each.dtype == torch.float32 and each.isfinite().all() for each in found)


@pytest.mark.slow
@pytest.mark.every_torch
@pytest.mark.parametrize("route", ["compile", "export"])
def test_one_graph_gives_the_eager_gradients(model, route):
    if route == "compile":
        run = torch.compile(model, backend="aot_eager", fullgraph=True)
    else:
        run = torch.export.export(model, (images(),)).module()
    assert_close(gradients(model, run), gradients(model, model), rtol=1e-4, atol=1e-5)
    with torch.compiler.set_stance("fail_on_recompile"):
        run(images())
