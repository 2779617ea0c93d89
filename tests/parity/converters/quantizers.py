"""Small networks, quantised and saved by each of Paddle's tools. Only Paddle's worker imports it.

Each public function writes a model into a folder. Its input is images of shape [n, 2, 4, 4].
"""

import copy
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import paddle

from parity.converters.case import IS_FLUID, fluid, uniform

SHAPE = [2, 4, 4]
_WEIGHTED = ["conv2d", "depthwise_conv2d", "mul"]


def _batches():
    random = np.random.RandomState(0)
    return [uniform(random, -2, 2, [4, *SHAPE]) for _ in range(3)]


def _layers():
    paddle.disable_static()
    paddle.set_default_dtype("float32")
    paddle.seed(0)
    nn = paddle.nn
    return nn.Sequential(
        nn.Conv2D(2, 3, 3, padding=1),
        nn.BatchNorm2D(3),
        nn.ReLU(),
        nn.Conv2D(3, 3, 3, groups=3),
        nn.Flatten(),
        nn.Linear(12, 2),
    )


def _calibrate(layer):
    for batch in _batches():
        layer(paddle.to_tensor(batch))


def _specs(batch=None):
    return [paddle.static.InputSpec([batch, *SHAPE], "float32", "x0")]


def _for_numpy_2():
    """Paddle calls float() on an array of shape [1], which NumPy no longer allows."""
    return mock.patch(
        "paddle.quantization.imperative.utils.fp_numpy_to_naive",
        lambda array: array.item() if array.size == 1 else array.tolist(),
    )


def imperative_qat(folder, by_jit=False, **options):
    layer, tool = _layers(), paddle.quantization.ImperativeQuantAware(**options)
    tool.quantize(layer)
    _calibrate(layer)
    layer.eval()
    save = paddle.jit.save if by_jit else tool.save_quantized_model
    with _for_numpy_2():
        save(layer, str(folder / "model"), _specs())


def imperative_ptq(folder):
    tools = paddle.quantization
    config = tools.PTQConfig(tools.AbsmaxQuantizer(), tools.PerChannelAbsmaxQuantizer())
    tool = tools.ImperativePTQ(config)
    layer = tool.quantize(_layers())
    layer.eval()
    _calibrate(layer)
    with _for_numpy_2():
        tool.save_quantized_model(layer, str(folder / "model"), _specs())


def configured(folder, kind, converted=True, batch=None):
    """By paddle.quantization.QAT or PTQ. Returns the layer."""
    from paddle.quantization import observers, quanters

    tools = paddle.quantization
    if kind == "QAT":
        quanter = quanters.FakeQuanterWithAbsMaxObserver()
    else:
        quanter = observers.AbsmaxObserver()
    tool = getattr(tools, kind)(tools.QuantConfig(activation=quanter, weight=quanter))
    layer = _layers()
    layer.train() if kind == "QAT" else layer.eval()
    layer = tool.quantize(layer)
    _calibrate(layer)
    if converted:
        layer = tool.convert(layer)
    layer.eval()
    paddle.jit.save(copy.deepcopy(layer), str(folder / "model"), _specs(batch))
    return layer


def _tools():
    if IS_FLUID:
        from paddle.fluid.contrib.slim import quantization
    else:
        from paddle.static import quantization
    return quantization


class _Static:
    """The network as a static graph."""

    def __init__(self, loops=False):
        if not IS_FLUID:
            paddle.enable_static()
            paddle.set_default_dtype("float32")
            paddle.seed(0)
        self.program, start = fluid.Program(), fluid.Program()
        start.random_seed = 1
        self.place, self.scope = fluid.CPUPlace(), fluid.global_scope()
        self.executor = fluid.Executor(self.place)
        nn = fluid.layers if IS_FLUID else paddle.static.nn
        with fluid.program_guard(self.program, start):
            x = (fluid.data if IS_FLUID else paddle.static.data)("x0", [-1, *SHAPE], "float32")
            x = nn.batch_norm(nn.conv2d(x, 3, 3, padding=1), act="relu", is_test=True)
            x = nn.conv2d(x, 3, 3, groups=3)
            if loops:
                first = [paddle.zeros([1], "int32"), x]
                _, x = nn.while_loop(
                    lambda n, _: n < 2, lambda n, x: [n + 1, nn.conv2d(x, 3, 1)], first
                )
            self.output = nn.fc(x, 2).name
        self.executor.run(start)

    def save(self, folder, program):
        x, out = map(program.global_block().var, ["x0", self.output])
        if IS_FLUID:
            fluid.io.save_inference_model(str(folder), ["x0"], [out], self.executor, program)
        else:
            save = paddle.static.save_inference_model
            save(f"{folder}/model", [x], [out], self.executor, program=program, clip_extra=False)


def _file_names():
    if IS_FLUID:
        return {}
    return {"model_filename": "model.pdmodel", "params_filename": "model.pdiparams"}


def static_ptq(folder, loops=False, **options):
    net = _Static(loops)
    if IS_FLUID:
        options["sample_generator"] = lambda: ([image] for batch in _batches() for image in batch)
    else:
        images = [[image] for batch in _batches() for image in batch]
        feed = [net.program.global_block().var("x0")]
        options["data_loader"] = paddle.io.DataLoader(images, feed, net.place, False, batch_size=4)
    with tempfile.TemporaryDirectory() as original:
        net.save(original, net.program)
        tool = _tools().PostTrainingQuantization(
            executor=net.executor,
            model_dir=original,
            batch_size=4,
            algo="abs_max",
            quantizable_op_type=_WEIGHTED,
            **_file_names(),
            **options,
        )
        tool.quantize()
        tool.save_quantized_model(str(folder), **_file_names())


def static_qat(folder, onnx_format=False, frozen=True, int8=False, **types):
    """The passes that PaddleSlim's quant_aware and convert apply."""
    net, tools = _Static(), _tools()
    place = {"scope": net.scope, "place": net.place}
    graphs = []
    for for_test in (True, False):  # each starts the scales afresh, so training comes last
        graph = fluid.framework.IrGraph(fluid.core.Graph(net.program.desc), for_test)
        with fluid.unique_name.guard():
            if onnx_format:
                tools.QuantizationTransformPassV2(**place, **types).apply(graph)
                tools.AddQuantDequantPassV2(**place).apply(graph)
            else:
                tools.QuantizationTransformPass(**place, **types).apply(graph)
                tools.AddQuantDequantPass(**place).apply(graph)
            if not IS_FLUID:
                tools.OutScaleForTrainingPass(**place).apply(graph)
        graphs.append(graph)
    graph, training = graphs
    for batch in _batches():
        net.executor.run(training.to_program(), {"x0": batch}, [net.output])
    if frozen and onnx_format:
        tools.QuantWeightPass(**place).apply(graph)
        tools.AddQuantDequantForInferencePass(**place).apply(graph)
    elif frozen:
        if not IS_FLUID:
            tools.OutScaleForInferencePass(net.scope).apply(graph)
        weights = types["weight_quantize_type"]
        tools.QuantizationFreezePass(**place, weight_quantize_type=weights).apply(graph)
    if int8:
        tools.ConvertToInt8Pass(**place).apply(graph)
    net.save(folder, graph.to_program())


def weights_only(folder, as_floats=False):
    net = _Static()
    with tempfile.TemporaryDirectory() as original:
        net.save(original, net.program)
        tool = _tools().WeightQuantization(original, **_file_names())
        tool.quantize_weight_to_int(original, None, None, _WEIGHTED, generate_test_model=True)
        for path in Path(original, "test_model" if as_floats else "quantized_model").iterdir():
            shutil.copy(path, folder)
