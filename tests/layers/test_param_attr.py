"""What a layer does with a ParamAttr when it is built, reset, saved and compiled."""

import copy
import functools
import pickle

import numpy as np
import pytest
import torch

from paddle_compat import L2Decay, ParamAttr, nn
from support import skips

pytestmark = pytest.mark.every_torch


def twos(tensor):
    tensor.fill_(2)


def test_defaults_are_paddles():
    assert ParamAttr() == ParamAttr(None, None, 1.0, None, True, True, True)
    assert L2Decay().coeff == 0


@pytest.mark.parametrize("attr", [None, True, "fc.w_0", L2Decay(0.1), ParamAttr(learning_rate=2)])
def test_the_default_initializer_draws_the_same_numbers(attr):
    layer = nn.FC(4, 2, weight_attr=attr, bias_attr=attr)
    torch.manual_seed(0)
    torch.testing.assert_close(layer.weight, torch.rand(4, 2) * 2 - 1)  # Xavier's bound is 1
    assert layer.bias.tolist() == [0, 0]
    assert list(layer.state_dict()) == ["weight", "bias"]


@pytest.mark.parametrize("attr", [twos, ParamAttr(initializer=twos)])
def test_an_initializer_fills_and_refills(attr, device):
    layer = nn.FC(1, 2, device=device, bias_attr=attr)
    assert layer.bias.tolist() == [2, 2]
    layer.bias.detach().zero_()
    layer.reset_parameters()
    assert layer.bias.tolist() == [2, 2]


def test_a_layer_built_on_meta_is_filled_later():
    layer = nn.FC(1, 1, device="meta", weight_attr=ParamAttr(initializer=twos, trainable=False))
    layer.to_empty(device="cpu").reset_parameters()
    assert (layer.weight.item(), layer.weight.requires_grad) == (2, False)


@pytest.mark.parametrize("options", [{"bias_attr": False}, {"bias": False}])
def test_no_bias(options):
    assert list(nn.FC(1, 1, **options).state_dict()) == ["weight"]


def test_a_layer_reads_the_attr_once():
    attr = ParamAttr(initializer=twos)
    layer = nn.FC(1, 1, weight_attr=attr)
    attr.initializer = torch.nn.init.ones_
    layer.reset_parameters()
    assert layer.weight.item() == 2


def test_a_plain_layer_needs_only_the_attributes_that_old_pickles_have():
    layer = nn.FC(1, 1)
    added = set(vars(layer)) - set(vars(torch.nn.Module()))
    for name in added - {"in_features", "out_features", "num_flatten_dims"}:
        delattr(layer, name)
    layer.reset_parameters()
    layer.scale = layer.create_parameter([1])
    assert layer.full_name().startswith("fc_")
    assert copy.deepcopy(layer)(torch.zeros(1, 1)).item() == 0


def test_an_initializer_survives_copies():
    picklable = functools.partial(torch.nn.init.constant_, val=2)
    for layer in (
        copy.deepcopy(nn.FC(1, 1, weight_attr=lambda tensor: tensor.fill_(2))),
        pickle.loads(pickle.dumps(nn.FC(1, 1, weight_attr=picklable))),
    ):
        layer.weight.detach().zero_()
        layer.reset_parameters()
        assert layer.weight.item() == 2


def test_a_lambda_does_not_stop_pickle():
    layer = pickle.loads(pickle.dumps(nn.FC(1, 1, weight_attr=lambda tensor: tensor.fill_(2))))
    assert layer(torch.ones(1, 1)).item() == 2
    with pytest.raises(RuntimeError, match="FC: weight cannot be reset, because pickle could not"):
        layer.reset_parameters()


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda layer, x: torch.jit.script(layer), marks=skips.needs_torchscript),
        pytest.param(lambda layer, x: torch.jit.trace(layer, x), marks=skips.needs_torchscript),
        lambda layer, x: torch.fx.symbolic_trace(layer),
        lambda layer, x: torch.export.export(layer, (x,)).module(),
        lambda layer, x: torch.compile(layer, backend="eager", fullgraph=True),
    ],
    ids=["script", "trace", "fx", "export", "compile"],
)
def test_a_layer_with_attrs_converts(convert):
    attr = ParamAttr(initializer=lambda tensor: tensor.fill_(2), learning_rate=3, need_clip=False)
    x = torch.ones(1, 2)
    assert convert(nn.FC(2, 1, weight_attr=attr, bias_attr=attr), x)(x).item() == 6


def test_numpys_numbers_become_pythons():
    attr = ParamAttr(learning_rate=np.int64(2), regularizer=L2Decay(np.float32(0.5)))
    assert (repr(attr.learning_rate), repr(attr.regularizer)) == ("2.0", "L2Decay(coeff=0.5)")


def edited():
    attr = ParamAttr()
    attr.regularizer = 0.1
    return attr


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: L2Decay(None), TypeError, "L2Decay: coeff must be a number, but it is None"),
        (lambda: L2Decay(-1), ValueError, "L2Decay: coeff must be finite and at least 0"),
        (lambda: ParamAttr(twos), TypeError, "ParamAttr: name must be a string or None"),
        (lambda: ParamAttr(initializer=0), TypeError, "ParamAttr: initializer must be a callable"),
        (lambda: ParamAttr(learning_rate=np.inf), ValueError, "ParamAttr: learning_rate must be"),
        (lambda: ParamAttr(regularizer=0.1), TypeError, "ParamAttr: regularizer must be an L2"),
        (lambda: ParamAttr(need_clip=0), TypeError, "ParamAttr: need_clip must be True or False"),
        (lambda: nn.FC(1, 1, bias_attr=edited()), TypeError, "ParamAttr: regularizer must be"),
        (lambda: nn.FC(1, 1, weight_attr=False), TypeError, "nn.FC: weight_attr must .* False"),
        (lambda: nn.FC(1, 1, bias_attr=L2Decay), TypeError, "nn.FC: bias_attr must be a ParamAttr"),
        (lambda: nn.FC(1, 1, bias=False, bias_attr=twos), ValueError, "nn.FC: bias is False, but"),
        (lambda: nn.FC(1, 1, bias_attr=torch.ones_like), ValueError, "nn.FC: .* of bias must fill"),
    ],
)
def test_bad_arguments(make, error, message):
    with pytest.raises(error, match=f"^paddle_compat.{message}"):
        make()
