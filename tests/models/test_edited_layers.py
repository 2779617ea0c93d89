"""Recorded layers, edited into what Paddle's CPU builds cannot save."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from parity.converters import replay
from parity.converters.replay import Recorded
from support import graphs, skips

GRAPHS = ("model.json", "model.pdmodel", "__model__")


@pytest.fixture
def recorded(tmp_path):
    """From FAMILY/CASE/RELEASE to the case and its graph's file."""

    def unpack(name):
        replay.unpack(name.partition("/")[0], tmp_path)
        case = Recorded(tmp_path / name)
        (graph,) = (path for path in case.model.iterdir() if path.name in GRAPHS)
        return case, graph

    return unpack


@pytest.mark.parametrize(("release", "mark"), [("2.6.2", ""), ("3.3.1", "_")])
def test_sync_batch_norm_is_batch_norm_in_one_process(recorded, release, mark):
    case, graph = recorded(f"normalization/BatchNorm2D_train/{release}")
    with graphs.editing(graph) as tree:
        (norm,) = graphs.operations(tree, f"batch_norm{mark}")
        graphs.set_type(norm, f"sync_batch_norm{mark}")
    case.check()
    assert "running_variance = 'biased'" in case.module().code  # on CUDA too


@pytest.mark.parametrize(
    ("name", "options"),
    [("activations/rounding/2.6.2", {}), ("folding/old_sizes/1.8.5", {"version": "2.4"})],
)
def test_a_program_desc_that_names_no_release(recorded, name, options):
    """It gets Paddle 2's rules, and its declared shapes tell whether it has 0-D tensors."""
    case, graph = recorded(name)
    with graphs.editing(graph) as tree:
        tree["version"] = {"number": 0}
    case.load = options
    case.check()


@pytest.mark.not_simulated(skips.NO_RNN)
@pytest.mark.parametrize("name", ["LSTM_eval", "GRU"])
def test_a_recurrent_layer_in_eval_mode_has_gradients(recorded, name, device):
    """cuDNN gives them only if torch's argument `train` was true."""
    case, _ = recorded(f"recurrent/{name}/2.6.2")
    model, flags = case.module().to(device).eval(), []
    inputs = [each.to(device) for each in case.arguments(case.runs[0])]

    class Calls(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function in (torch.lstm, torch.gru):
                flags.append(args[6])
            return function(*args, **kwargs or {})

    with Calls():
        replay.as_tuple(model(*inputs))[0].sum().backward()
        assert set(flags) == {True}
        with torch.no_grad():
            model(*inputs)
        assert flags[-1] is False


@pytest.mark.parametrize(
    ("name", "plain", "fused"),
    [
        ("Conv2D_depthwise", "depthwise_conv2d", "depthwise_conv2d_bias"),
        ("Conv3D_ndhwc", "conv3d", "depthwise_conv3d_bias"),
    ],
)
def test_a_convolution_that_adds_its_bias(recorded, name, plain, fused):
    case, graph = recorded(f"windows/{name}/3.3.1")
    with graphs.editing(graph) as tree:
        convolution, reshape, fetch = graphs.operations(tree, plain, "reshape", "fetch")
        graphs.set_type(convolution, fused)
        convolution["I"].append(reshape["I"][0])
        fetch["I"] = [{"%": convolution["O"][0]["%"]}]
    case.check()


def test_partial_concat_and_sum_in_pir(recorded):
    case, graph = recorded("assorted/joined/3.3.1")
    with graphs.editing(graph) as tree:
        concat, add_n = graphs.operations(tree, "concat", "add_n")
        del concat["I"][1:]
        for operation, kind in ((concat, "partial_concat"), (add_n, "partial_sum")):
            graphs.set_type(operation, kind)
            graphs.set_attribute(operation, "start_index", 1)
            graphs.set_attribute(operation, "length", 2)
    x, y = torch.tensor([[[1.0, 2, 3, 4]], [[10, 20, 30, 40]]], dtype=torch.float64)
    assert [each.tolist() for each in case.module()(x, y)] == [[[2, 3, 20, 30]], [[22, 33]]]


@pytest.mark.parametrize(
    ("name", "kind", "attribute", "value", "message"),
    [
        ("recurrent/LSTM", "rnn", "num_layers", 2**31 - 1, "16 weights and 2 states do not fit"),
        ("recurrent/LSTM", "rnn", "mode", "GRU", "2 states do not fit 4 cells of GRU"),
        ("recurrent/LSTM_eval", "rnn", "dropout_prob", 1.5, "probability is 1.5"),
        ("normalization/Dropout", "dropout", "dropout_implementation", "odd", "mode is 'odd'"),
        ("normalization/BatchNorm2D_eval", "batch_norm", "data_layout", "CHWN", "is 'CHWN'"),
        ("normalization/BatchNorm2D_eval", "batch_norm", "fuse_with_relu", True, "fuse_with_relu"),
        ("windows/AvgPool2D", "pool2d", "pooling_type", "lp", "pooling_type is 'lp'"),
        ("windows/AdaptiveAvgPool2D", "pool2d", "ksize", [2] * 9, "9 sizes for an input of 4"),
        ("resampling/Upsample", "nearest_interp_v2", "align_mode", 2, "align_mode is 2"),
        ("resampling/pad_op", "pad", "paddings", [1, 1], "2 widths for 2 axes"),
    ],
)
def test_an_attribute_that_paddle_would_refuse(recorded, name, kind, attribute, value, message):
    case, graph = recorded(f"{name}/2.6.2")
    with graphs.editing(graph) as tree:
        (operation,) = graphs.operations(tree, kind)
        graphs.set_attribute(operation, attribute, value)
    with pytest.raises(ValueError, match=message):
        case.module()
