"""Runs a model in either framework, where `paddle` is Paddle or paddle_compat."""

import contextlib
from unittest import mock

import numpy as np

SAMPLE = 2000  # the most elements that are kept of a gradient


@contextlib.contextmanager
def without_chance(paddle):
    """Turns dropout off, and makes both frameworks draw the same numbers."""

    def rand(shape, dtype=None, name=None):
        values = _draws[0].random([int(size) for size in shape])
        return paddle.cast(paddle.to_tensor(values), dtype or paddle.get_default_dtype())

    def uniform(shape, dtype=None, min=-1.0, max=1.0, seed=0, name=None):
        return rand(shape, dtype) * (max - min) + min

    def randperm(n, dtype="int64", name=None):
        return paddle.to_tensor(_draws[0].permutation(int(n)).astype(dtype))

    def dropout(x, p=0.5, axis=None, training=True, mode="upscale_in_train", name=None):
        return x if mode == "upscale_in_train" else x * (1 - p)

    with (
        mock.patch.multiple(paddle, rand=rand, uniform=uniform, randperm=randperm),
        mock.patch.object(paddle.nn.functional, "dropout", dropout),
    ):
        yield


_draws = [np.random.default_rng(0)]


def evaluate(family, expression, **variables):
    return eval(expression, vars(family) | variables)


def _mapped(function, value):
    if isinstance(value, dict):
        return {key: _mapped(function, each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_mapped(function, each) for each in value]
    return function(value) if isinstance(value, np.ndarray) else value


def _tensors(paddle, value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return [each for item in value for each in _tensors(paddle, item)]
    return [value] if isinstance(value, paddle.Tensor) else []


def _array(tensor):
    return np.array(tensor.detach().numpy())


def _sample(tensor):
    flat = tensor.detach().reshape([-1])
    size = flat.shape[0]
    if size <= SAMPLE:
        return _array(flat)
    return flat.numpy()[np.random.default_rng(size).integers(size, size=SAMPLE)]


def answers(paddle, family, model, layer, batch, change=lambda array: array):
    """Outputs in eval mode, then a training step's outputs, gradients and running statistics.

    `change` is applied to each array that goes in.
    """

    def call(expression):
        _draws[0] = np.random.default_rng(batch)
        arrays = evaluate(family, model.inputs, random=np.random.default_rng(batch))
        inputs = _mapped(lambda array: paddle.to_tensor(change(array)), arrays)
        return _tensors(paddle, evaluate(family, expression, layer=layer, inputs=inputs))

    found = {}
    if model.call_in_eval != "":
        layer.eval()
        with paddle.no_grad():
            outputs = call(model.call_in_eval or model.call)
        found |= {f"outputs/eval {n}": _array(each) for n, each in enumerate(outputs)}

    layer.train()
    for each in layer.sublayers():
        if type(each).__name__.startswith(("Dropout", "AlphaDropout")):
            each.eval()
        elif type(each).__name__ == "MultiHeadAttention":
            each.dropout = 0.0
    outputs = call(model.call)
    found |= {f"outputs/train {n}": _array(each) for n, each in enumerate(outputs)}
    random, total = np.random.default_rng(batch), 0
    for output in outputs:
        if _array(output).dtype.kind == "f":
            upstream = random.normal(size=tuple(output.shape)).astype(_array(output).dtype)
            total = total + (output * paddle.to_tensor(upstream)).sum()
    total.backward()
    parameters = dict(layer.named_parameters())
    keys = {id(each): key for key, each in reversed(_state(layer).items())}
    for parameter in parameters.values():
        # Where an operator stops a gradient, a framework may give zeros or nothing.
        if parameter.grad is not None and (sample := _sample(parameter.grad)).any():
            found[f"gradients/{keys[id(parameter)]}"] = sample
    for key, value in layer.state_dict().items():
        if key.endswith(("_mean", "_variance")):
            found[f"statistics/{key}"] = _array(value)
    return found


def _state(layer):
    """With the parameters themselves, for which torch has to be asked."""
    return layer.state_dict(keep_vars=True) if hasattr(layer, "modules") else layer.state_dict()
