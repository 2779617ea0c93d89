"""Saves the samples that are named, each in a folder here. This runs in Paddle 2 or 3."""

from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional
from paddle.static import InputSpec

from parity.samples import drop_call_stacks


class ConvNorm(nn.Layer):
    def __init__(self, inputs, outputs, stride, use_global_stats=None):
        super().__init__()
        self.conv = nn.Conv2D(inputs, outputs, 3, stride, 1, bias_attr=False)
        self.norm = nn.BatchNorm2D(outputs, use_global_stats=use_global_stats)

    def forward(self, x):
        return functional.hardswish(self.norm(self.conv(x)))


class SqueezeExcite(nn.Layer):
    def __init__(self, channels):
        super().__init__()
        self.squeeze = nn.Conv2D(channels, 2, 1)
        self.excite = nn.Conv2D(2, channels, 1)

    def forward(self, x):
        squeezed = functional.relu(self.squeeze(functional.adaptive_avg_pool2d(x, 1)))
        return x * functional.hardsigmoid(self.excite(squeezed), slope=0.2)


class Classifier(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("offset", paddle.zeros([3, 1, 1]))
        self.stem = ConvNorm(3, 4, 2, use_global_stats=True)
        self.blocks = nn.Sequential(ConvNorm(4, 8, 1), SqueezeExcite(8))
        self.dropout = nn.Dropout(0.25)
        self.fc = nn.Linear(8, 5)
        self.fc.bias.trainable = False

    def forward(self, image):
        x = self.blocks(self.stem(image - self.offset))
        shape = paddle.shape(x)
        x = x.reshape([shape[0], 8, shape[2] * shape[3]]).mean(2)
        return functional.softmax(self.fc(self.dropout(x)))


class Recogniser(nn.Layer):
    """Has each kind of BatchNorm that the toolkits use, and if `guided`, both ways to stop."""

    def __init__(self, guided=False):
        super().__init__()
        self.guided = guided
        self.stem = ConvNorm(3, 4, 2)
        self.older = nn.BatchNorm(4, "swish", moving_mean_name="older_mean")
        self.frozen = ConvNorm(4, 2, 1, use_global_stats=True)
        self.frozen.norm.weight.trainable = self.frozen.norm.bias.trainable = False
        self.older_frozen = nn.BatchNorm(2, use_global_stats=True)
        self.gate = nn.Conv2D(2, 3, 1)
        self.neck = ConvNorm(2, 3, 1)
        self.head_norm = nn.LayerNorm(3)

    def forward(self, image):
        x = self.older_frozen(self.frozen(self.older(self.stem(image))))
        z = x.clone()
        if self.guided:
            z.stop_gradient = True
            with paddle.no_grad():
                gate = functional.sigmoid(self.gate(x))
        else:
            gate = functional.sigmoid(self.gate(x))
        return self.head_norm((self.neck(z) * gate).mean([2, 3]))


class TwoEnds(nn.Layer):
    """Two inputs and two outputs, with names that are no ASCII identifiers."""

    def __init__(self):
        super().__init__()
        self.add_sublayer("编码器", nn.Linear(4, 3, weight_attr=paddle.ParamAttr("权重")))
        self.add_sublayer("tête", nn.Linear(2, 3))

    def forward(self, first, second):
        encoder, head = self.children()
        encoded = encoder(first)
        return encoded - head(second), functional.sigmoid(encoded)


class ControlFlow(nn.Layer):
    """A loop and a branch. The loop's body has an operator that has no converter."""

    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 3)

    def forward(self, x):
        x = self.fc(x)
        while x.sum() < 10:
            x = x.abs() + paddle.i0(x)
        if x.mean() > 5:  # noqa: SIM108  to_static rewrites the statement
            x = x - 1
        else:
            x = x * 2
        return x


def seeded(kind, random):
    """No weight is left at 0 or 1, where it would hide a mistake."""
    layer = kind()
    for name, tensor in layer.state_dict().items():
        low, high = (0.5, 1.5) if name.endswith(("_variance", "norm.weight")) else (-0.7, 0.7)
        tensor.set_value(random.uniform(low, high, tensor.shape).astype("float32"))
    return layer


def evaluate(layer, shapes, random):
    layer.eval()
    answers = {f"name/{key}": tensor.name for key, tensor in layer.state_dict().items()}
    for run, each in enumerate(shapes):
        inputs = [(random.integers(-16, 17, shape) / 8).astype("float32") for shape in each]
        outputs = paddle.utils.flatten(layer(*map(paddle.to_tensor, inputs)))
        answers |= {f"input{run}/{n}": array for n, array in enumerate(inputs)}
        answers |= {f"output{run}/{n}": np.array(output) for n, output in enumerate(outputs)}
    return answers


def train_step(layer, image, random):
    """With dropout off. The layer is left in train mode, with the state that it had."""
    before = {key: np.array(tensor) for key, tensor in layer.state_dict().items()}
    layer.train()
    if hasattr(layer, "dropout"):
        layer.dropout.eval()
    output = layer(paddle.to_tensor(image))
    upstream = random.normal(size=output.shape).astype("float32")
    (output * paddle.to_tensor(upstream)).sum().backward()
    answers = {"step/output": np.array(output), "step/upstream": upstream}
    for key, tensor in layer.state_dict().items():
        if tensor.grad is not None:
            answers[f"gradient/{key}"] = np.array(tensor.grad)
        if key.endswith(("_mean", "_variance")):
            answers[f"statistic/{key}"] = np.array(tensor)
    layer.set_state_dict(before)
    layer.train()
    return answers


def save(layer, folder, specs):
    static = paddle.jit.to_static(layer, input_spec=specs, full_graph=True)
    paddle.jit.save(static, f"{folder}/model")
    for graph in Path(folder).glob("*.pdmodel"):
        drop_call_stacks(graph, paddle.base.proto.framework_pb2)


def classifier(random):
    layer = seeded(Classifier, random)
    answers = evaluate(layer, [[(3, 3, 8, 8)], [(2, 3, 7, 10)]], random)
    answers |= train_step(layer, answers["input0/0"], random)
    # In train mode: in eval mode every BatchNorm is saved with use_global_stats.
    save(layer, "classifier", [InputSpec([None, 3, None, None], "float32", "image")])
    np.savez_compressed("classifier/answers.npz", **answers)


def recogniser(name, random, guided=False):
    """Saved in eval mode, as the toolkits do."""
    layer = seeded(lambda: Recogniser(guided), random)
    answers = evaluate(layer, [[(3, 3, 6, 6)], [(2, 3, 5, 7)]], random)
    answers |= train_step(layer, answers["input0/0"], random)
    layer.eval()
    with paddle.set_grad_enabled(name != "no_grad_export"):
        save(layer, name, [InputSpec([None, 3, None, None], "float32", "image")])
    np.savez_compressed(f"{name}/answers.npz", **answers)


def eval_export(random):
    recogniser("eval_export", random)


def no_grad_export(random):
    recogniser("no_grad_export", random)


def guided(random):
    recogniser("guided", random, guided=True)


def two_ends(random):
    layer = seeded(TwoEnds, random)
    answers = evaluate(layer, [[(2, 4), (2, 2)], [(3, 4), (3, 2)]], random)
    specs = [InputSpec([None, 4], "float32", "特征"), InputSpec([None, 2], "float32", "extra")]
    save(layer, "two_ends", specs)
    np.savez_compressed("two_ends/answers.npz", **answers)


def control_flow(random):
    save(seeded(ControlFlow, random), "control_flow", [InputSpec([None, 3], "float32", "x")])


def write(names):
    for sample in names:
        with paddle.utils.unique_name.guard():
            globals()[sample](np.random.default_rng(0))
