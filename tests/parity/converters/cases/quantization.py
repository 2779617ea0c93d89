"""Quantisers, dequantisers and observers, alone and in the networks that Paddle's tools write.

tests/models/test_quantized.py holds the cases whose names start with "exact" to the last bit.
"""

import paddle

from parity.converters import quantizers
from parity.converters.case import Input, by_tool, function, layer, op, parameter, static

OLD = ["1.8.5"]
NEW = ["2.6.2"]
ALL = ["1.8.5", "2.6.2"]
PER_CHANNEL, MOVING = "channel_wise_abs_max", "moving_average_abs_max"

# With a scale of 127 these are halves, the number just below one, and both ends of the range.
EDGES = [0.5, -0.5, 1.5, -2.5, 0.49999997, 126.5, -127.5, 127.5, -128.5, 300, -300, 0]
X = Input([(2, 3), 3, 8], "float32", -140, 140, including=EDGES)
WEIGHT = Input([3, 3, 2, 2], "float32", including=[0] * 12)  # one channel's scale is 0
SMALL = Input([None, 3], "float32")
LEVELS = Input([(2, 3), 3, 4], "float32", -128, 127, step=1)
IMAGES = Input([None, *quantizers.SHAPE], "float32", -2.5, 2.5)


def scales(*values):
    return Input([len(values)], "float32", values=values, gradient=False)


WHOLE, ODD, ZERO, THREE = scales(127), scales(93.7), scales(0), scales(127, 0, 93.7)


def exact(name, call, *inputs, releases=NEW, **options):
    return static(f"exact_{name}", call, *inputs, releases=releases, gradients=False, **options)


def fixed(kind, **attributes):
    """The operator with each of several scales."""

    def call(x, *given):
        inputs = ({"X": x, "InScale": each} for each in given)
        return [op(kind, each, ["Out", "OutScale"], is_test=True, **attributes) for each in inputs]

    return call


def found(kind, x, **attributes):
    """For a case in train mode, since `is_test` makes one of these read a stored scale."""
    return list(op(kind, {"X": x}, {"Out": None, "OutScale": None}, **attributes).values())


def linear(kind, x, scale, zero=0, **attributes):
    zero_point = paddle.full([1], zero, "int32")
    return op(kind, {"X": x, "Scale": scale, "ZeroPoint": zero_point}, "Y", **attributes)


def there_and_back(x, scale, **attributes):
    levels = linear("quantize_linear", x, scale, **attributes)
    return linear("dequantize_linear", levels, scale, **attributes)


def two_scales(x, channels, scale, **attributes):
    inputs = {"X": x, "Scales": [channels, scale]}
    return op("fake_channel_wise_dequantize_max_abs", inputs, quant_bits=[8, 6], **attributes)


def in_pir(x, scale, channels):
    ops = paddle._C_ops
    return [
        *ops.fake_quantize_abs_max(x, 8, 1),
        *ops.fake_channel_wise_quantize_abs_max(x, 8, 0, 1, False),
        ops.fake_quantize_moving_average_abs_max(x, scale, None, None, 0.9, 6, True, 1)[0],
        ops.fake_dequantize_max_abs(x, scale, 127),
        ops.fake_channel_wise_dequantize_max_abs(x, [channels], [8], 1, 1),
    ]


def linear_in_pir(qmax):
    def call(x, scale):
        zero = paddle.zeros([1], "float32")
        if paddle.in_dynamic_mode():
            options = ("quant_axis", -1, "qmin", -qmax - 1, "qmax", qmax)
            levels = paddle._legacy_C_ops.quantize_linear(x, scale, zero, *options)
            return levels, paddle._legacy_C_ops.dequantize_linear(levels, scale, zero, *options)
        options = (zero, zero, -1, 8, -qmax - 1, qmax, 0, True, False)
        levels = paddle._C_ops.quantize_linear(x, scale, zero, *options)[0]
        return levels, paddle._C_ops.dequantize_linear(levels, scale, zero, *options)[0]

    return call


def quantizer(name, *arguments, **options):
    """One of Paddle's layers. Its state starts as ones, which are seeded as positive numbers."""

    def make():
        made = getattr(paddle.nn.quant.quant_layers, name)(*arguments, **options)
        for each in made.parameters():
            each.set_value(paddle.ones_like(each))
        return made

    return make


def observed(kind, x, channels=1, **attributes):
    """A quantiser in train mode, with its state in weights."""
    scale, accum, state = (parameter([n], "float32", True, False) for n in (channels, 1, 1))
    inputs = {"X": x, "Scale": scale, "InAccum": accum, "InState": state}
    inputs["ZeroPoint"] = paddle.zeros([1], "int32")
    outputs = {"Y": None, "OutScale": scale, "OutAccum": accum, "OutState": state}
    return op(kind, inputs, outputs, is_test=False, **attributes)["Y"]


def tool(name, save, releases=NEW, answering=None, raises="", **options):
    return by_tool(
        name,
        lambda folder: save(folder, **options),
        IMAGES,
        releases=releases,
        answering=answering and (lambda folder: save(folder, **{**options, **answering})),
        raises=raises,
    )


def static_qat(name, weights, activations, releases=ALL, **options):
    types = {"weight_quantize_type": weights, "activation_quantize_type": activations}
    return tool(name, quantizers.static_qat, releases, **types, **options)


NEAR_TIE = {"onnx": "QuantizeLinear takes the number just below a half for a half"}
MOVES = {"trace": "tracing takes a step, which moves the scale"}

CASES = [
    exact("moving", fixed(f"fake_quantize_{MOVING}"), X, WHOLE, ODD, ZERO),
    # 1.8 rounds a half to even or away from zero by its place in memory, so these have none.
    exact("moving", fixed(f"fake_quantize_{MOVING}"), X, ODD, ZERO, releases=OLD),
    exact("both", fixed(f"fake_quantize_dequantize_{MOVING}"), X, ODD, ZERO, releases=OLD),
    exact("range", fixed("fake_quantize_range_abs_max", bit_length=4), X, ODD, releases=ALL),
    exact(
        "both", fixed(f"fake_quantize_dequantize_{MOVING}"), X, WHOLE, ODD, ZERO, cannot=NEAR_TIE
    ),
    exact("16_bits", fixed(f"fake_quantize_dequantize_{MOVING}", bit_length=16), X, ODD),
    exact("4_bits", fixed(f"fake_quantize_dequantize_{MOVING}", bit_length=4), X, ODD),
    exact(
        "abs_max",
        lambda x: [found(f"fake_{n}quantize_abs_max", x) for n in ("", "channel_wise_")],
        WEIGHT,
        training=True,
        releases=ALL,
    ),
    exact(
        "channels",
        lambda x: [
            found(f"fake_channel_wise_quantize_{n}abs_max", x, quant_axis=axis)
            for n in ("", "dequantize_")
            for axis in (0, 1)
        ],
        WEIGHT,
        training=True,
    ),
    exact(
        "dequantize",
        lambda x, channels, scale: [
            op("fake_dequantize_max_abs", {"X": x, "Scale": scale}, max_range=18785.05),
            two_scales(x, channels, scale),
        ],
        LEVELS,
        THREE,
        ODD,
        releases=ALL,
    ),
    exact(
        "dequantize_last_axis",
        lambda x, channels, scale: two_scales(x, channels, scale, x_num_col_dims=2),
        LEVELS,
        scales(0.3, 0.7, 1.1, 5),
        ODD,
    ),
    exact(
        "dequantize_int8",
        lambda x, scale: op(
            "dequantize_abs_max", {"X": x, "Scale": scale}, {"Out": "float32"}, max_range=127.0
        )["Out"],
        Input([None, 3], "int8", -127, 127),
        ODD,
    ),
    exact(
        "linear",
        lambda x, whole, odd, channels: [
            linear("quantize_linear", x, whole, quant_axis=-1),
            linear("quantize_linear", x, whole, quant_axis=-1, round_type=1),
            there_and_back(x, whole, quant_axis=-1),
            there_and_back(x, odd, quant_axis=-1, bit_length=5),
            there_and_back(x, odd, quant_axis=-1, zero=3),
            there_and_back(x, odd, quant_axis=-1, only_observer=True) * 2,
            there_and_back(x, channels, quant_axis=1),
        ],
        X,
        WHOLE,
        ODD,
        THREE,
    ),
    function("exact_pir", in_pir, X, ODD, THREE, releases=["3.3.1"], gradients=False),
    function("exact_qmax", linear_in_pir(100), X, ODD, releases=["3.3.1"], gradients=False),
    *(  # beyond the scale Paddle gives NaN
        function(name, linear_in_pir(n), X, scales(301), releases=["3.3.1"], gradients=False)
        for name, n in {"exact_e4m3": 448, "exact_e5m2": 57344}.items()
    ),
    function(
        "gradients",
        lambda x: [
            paddle._C_ops.fake_quantize_dequantize_abs_max(x, 8, 1)[0],
            paddle._C_ops.fake_channel_wise_quantize_dequantize_abs_max(x, 8, 1, 1)[0],
        ],
        SMALL,
        releases=["3.3.1"],
    ),
    # Gradients and the observers' steps. The inputs go beyond the scales.
    *(
        layer(name, make, Input([4, 3], "float32"), releases=NEW, training=True, cannot=MOVES)
        for name, make in {
            "training_moving": quantizer("FakeQuantMovingAverageAbsMax", moving_rate=0.8),
            "training_abs_max": quantizer("FakeQuantAbsMax", quant_on_weight=True),
            "training_channels": quantizer(
                "FakeQuantChannelWiseAbsMax", None, 3, 8, 1, "float32", 1
            ),
            "training_out_scale": quantizer("MovingAverageAbsMaxScale"),
        }.items()
    ),
    *(
        static(name, call, SMALL, releases=NEW, training=True, gradients=False, cannot=MOVES)
        for name, call in {
            "training_linear": lambda x: observed("quantize_linear", x, quant_axis=-1),
            "training_linear_channels": lambda x: observed("quantize_linear", x, 3, quant_axis=1),
        }.items()
    ),
    tool(
        "imperative",
        quantizers.imperative_qat,
        ["2.6.2", "3.3.1"],
        weight_quantize_type=PER_CHANNEL,
    ),
    tool(
        "imperative_new",
        quantizers.imperative_qat,
        ["2.6.2", "3.3.1"],
        weight_quantize_type=PER_CHANNEL,
        onnx_format=True,
    ),
    tool("imperative_by_jit", quantizers.imperative_qat, by_jit=True),
    tool("imperative_ptq", quantizers.imperative_ptq),
    tool("QAT", quantizers.configured, kind="QAT"),
    tool("QAT_unconverted", quantizers.configured, ["2.6.2", "3.3.1"], kind="QAT", converted=False),
    tool("PTQ", quantizers.configured, kind="PTQ"),
    by_tool(
        "PTQ_of_one_size",  # PIR cannot save it with a size that varies
        lambda folder: quantizers.configured(folder, "PTQ", batch=2),
        Input([2, *quantizers.SHAPE], "float32"),
        releases=["3.3.1"],
    ),
    tool("post_training", quantizers.static_ptq, ALL),
    tool(
        "post_training_4_bits",
        quantizers.static_ptq,
        weight_quantize_type="abs_max",
        weight_bits=4,
        activation_bits=4,
    ),
    tool("post_training_new", quantizers.static_ptq, onnx_format=True),
    tool("loop", quantizers.static_ptq, loops=True),
    tool("loop_new", quantizers.static_ptq, loops=True, onnx_format=True),
    static_qat("passes", PER_CHANNEL, MOVING),
    static_qat("passes_abs_max", "abs_max", "abs_max"),
    static_qat("passes_unfrozen", PER_CHANNEL, "range_abs_max", frozen=False),
    static_qat("passes_new", PER_CHANNEL, MOVING, NEW, onnx_format=True),
    # Only Paddle Lite runs these two, so Paddle answers for the same weights as floats.
    static_qat("passes_int8", PER_CHANNEL, MOVING, NEW, int8=True, answering={"int8": False}),
    tool("weights_only", quantizers.weights_only, ["1.8.5"], answering={"as_floats": True}),
    # This release writes each scale as the integer 0.
    tool("weights_only_unscaled", quantizers.weights_only, raises="has no scale for them"),
    static(
        "one_bit",
        fixed(f"fake_quantize_{MOVING}", bit_length=1),
        X,
        ODD,
        releases=NEW,
        raises="it has 1 bits",
    ),
]
