"""Seeds a model, saves it, and records Paddle's answers."""

import importlib
import sys

import numpy as np
import paddle
from paddle import nn

from parity import packages
from parity.models import exporting, networks
from parity.models.deployed import runtime

SEEDS = 40  # how many are tried
NORMS = (*exporting.BATCH_NORMS, nn.BatchNorm3D)


class Deployable(nn.Layer):
    """A model with what its export needs. A subclass defines `forward`."""

    GRADIENTS = "float64"  # the dtype in which Paddle gives them, or None if it gives none
    # Whether it quantises. Then its files are not the eager model, and its step leaves BatchNorm
    # in eval mode, or one activation that rounds the other way would change every image's.
    ROUNDS = False

    def specs(self):
        return networks.image_specs("float32")

    def draw(self, random, size):
        return networks.image_inputs(random, size, "float32")

    def trained_outputs(self, *inputs):
        """The last of `forward`'s outputs, which have gradients."""
        return self(*inputs)[-1:]

    def spreads(self):
        """The standard deviation that some layers' outputs are given, by layer."""
        return {}

    def is_steady(self, inputs):
        """Whether other rounding would leave the outputs in the same order."""
        return True

    def settle(self, runs):
        """Takes the present weights if these runs' outputs would show a mistake, and says so."""
        return True

    def can_serve(self, inputs):
        """Whether Paddle can run the files on these. If not, the eager model answers."""
        return True

    def save(self, prefix):
        static = paddle.jit.to_static(self, input_spec=self.specs(), full_graph=True)
        paddle.jit.save(static, prefix)


class Decoder(Deployable):
    """Its first output is tokens, and its loop breaks once every sequence has had `end`."""

    end = -1  # no token, until the weights are settled

    def settle(self, runs):
        """Makes `end` a token at which the sequences stop at different steps, if there is one."""
        tokens = [run[0] for run in runs]
        for end in np.setdiff1d(tokens[0], [0, 1]):  # those start and pad a sequence
            lengths = [[_length(sequence, end) for sequence in run] for run in tokens]
            steps = [max(each) for each in lengths]
            differ = len(set(lengths[0])) > 1 and steps[0] != steps[1]
            varied = len(np.unique(tokens[0][:, : steps[0]])) >= 4
            if differ and varied and min(steps) >= 4 and steps[0] < tokens[0].shape[1]:
                self.end = int(end)
                return True
        return False


def _length(sequence, end):
    return [*sequence[:-1], end].index(end) + 1


def spread(layer, part, deviation, inputs):
    """Centres and scales a part's outputs, or its largest channel would win on every input."""
    seen = []
    hook = part.register_forward_post_hook(lambda _, __, output: seen.append(output.numpy()))
    exporting.run(layer, inputs)
    hook.remove()
    axis = -1 if isinstance(part, nn.Linear) else 1
    rows = np.concatenate([np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis]) for x in seen])
    factor = deviation / float(rows.std(0).mean())
    part.weight.set_value(part.weight.numpy() * factor)
    if part.bias is not None:
        part.bias.set_value((part.bias.numpy() - rows.mean(0)) * factor)


@paddle.no_grad()
def seeded_runs(layer, sizes):
    """Gives the layer the first seed's weights that make a real test, and returns its inputs."""
    initial = [parameter.numpy() for parameter in layer.parameters()]
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        for parameter, values in zip(layer.parameters(), initial, strict=True):
            parameter.set_value(values if values.any() else _noise(random, values))
        batch = layer.draw(random, (2 * sizes[0][0], *sizes[0][1:]))
        exporting.imitate_training(layer, batch, random)
        for part, deviation in layer.spreads().items():
            spread(layer, part, deviation, batch)
        runs = [layer.draw(random, size) for size in sizes]
        outputs = [[x.numpy() for x in exporting.run(layer, run)] for run in runs]
        if all(map(layer.is_steady, runs)) and layer.settle(outputs):
            return runs
    whole = [x for run in outputs for x in run[:2] if x.dtype.kind == "i"]
    raise AssertionError(f"none of {SEEDS} seeds makes a real test; the last gives {whole}")


def _noise(random, like):
    return random.normal(0, 0.1, like.shape).astype(like.dtype)


def training_step(layer, inputs):
    """The answers for a step on these inputs, which leaves the layer as it was."""
    dtype = layer.GRADIENTS
    norms = [each for each in layer.sublayers() if isinstance(each, NORMS)]
    statistics = [tensor for norm in norms for tensor in (norm._mean, norm._variance)]
    before = [np.array(tensor) for tensor in statistics]
    tensors = [paddle.to_tensor(x.astype(dtype) if x.dtype.kind == "f" else x) for x in inputs]
    if dtype != "float32":
        layer.to(dtype=dtype)
    with exporting.in_training(layer, () if layer.ROUNDS else NORMS):
        answers = exporting.backward(layer.trained_outputs(*tensors), np.random.default_rng(0))
    trained = [parameter for parameter in layer.parameters() if parameter.grad is not None]
    answers |= {f"gradient/{parameter.name}": np.array(parameter.grad) for parameter in trained}
    answers |= {f"state/{tensor.name}": np.array(tensor) for tensor in statistics}
    if dtype != "float32":
        layer.to(dtype="float32")
    for tensor, values in zip(statistics, before, strict=True):
        tensor.set_value(values)
    return answers


def assert_alike(served, eager):
    """`to_static` can change what a loop does, and then the eager gradients are not the files'."""
    for a, b in zip(served, eager, strict=True):
        assert a.shape == b.shape, f"the files give {a.shape}, and the eager model {b.shape}"
        assert abs(a - b).max() <= 1e-4 * abs(b).max(), "the files and the eager model differ"


def built(model):
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        layer = importlib.import_module(f"parity.models.{model.group}").MODELS[model.name]()
    layer.eval()
    return layer


def export(model, folder):
    if model.package:
        sys.path.append(str(packages.folder(model.package)))
    # The toolkits count with tensors of shape [1]. Paddle converts those as NumPy no longer does.
    paddle.Tensor.__index__ = paddle.Tensor.__int__ = lambda tensor: int(tensor.item())
    paddle.Tensor.__float__ = lambda tensor: float(tensor.item())
    layer = built(model)
    runs = seeded_runs(layer, model.sizes)
    answers = {f"name/{key}": np.array(value.name) for key, value in layer.state_dict().items()}
    if layer.GRADIENTS:
        answers |= training_step(layer, runs[0])
    with paddle.no_grad():
        eager = [[x.numpy() for x in exporting.run(layer, inputs)] for inputs in runs]
    layer.save(str(folder / "model"))
    for n, (inputs, outputs) in enumerate(zip(runs, eager, strict=True)):
        if layer.can_serve(inputs):
            served = runtime.run(folder, inputs)
            if not layer.ROUNDS:
                assert_alike(served, outputs)
            outputs = served
        answers |= exporting.numbered(f"input/{n}", inputs)
        answers |= exporting.numbered(f"output/{n}", outputs)
    np.savez(folder / "answers.npz", **answers)
