"""Operators on LoD sequences. Only the static graph has LoD."""

import paddle

from parity.converters.case import Input, function, op, parameter, static

LENGTHS = ([2, 4, 1], [3, 3])
WITH_EMPTY = ([2, 0, 3], [1])
JAGGED = {"data_dependent": True, "cannot": {"script": "TorchScript has no jagged tensors"}}
# In eval mode Paddle 2 keeps nothing for the backward pass, which then crashes.
RECURRENT = {**JAGGED, "training": True}


def rows(width, dtype="float64", lengths=LENGTHS, **options):
    return Input([None, width], dtype, lengths=lengths, **options)


def state(size):
    return Input([(3, 2), size])


def gru(name, x, *h0, bias=True, **attributes):
    size = x.shape[1] // 3

    def call(values, *first):
        given = {"Input": values, "Weight": parameter([size, 3 * size], x.dtype)}
        given.update(zip(["H0"], first))
        if bias:
            given["Bias"] = parameter([1, 3 * size], x.dtype)
        outputs = ["Hidden", "BatchGate", "BatchResetHiddenPrev", "BatchHidden"]
        return op("gru", given, outputs, **attributes)

    return static(name, call, x, *h0, **RECURRENT)


def lstm(name, x, *states, result="Hidden", gradients=True, **attributes):
    size = x.shape[1] // 4
    biases = 7 if attributes.get("use_peepholes", True) else 4

    def call(values, *first):
        given = {
            "Input": values,
            "Weight": parameter([size, 4 * size], x.dtype),
            "Bias": parameter([1, biases * size], x.dtype),
            **dict(zip(["H0", "C0"], first)),
        }
        outputs = dict.fromkeys(["Hidden", "Cell", "BatchGate", "BatchCellPreAct"])
        return op("lstm", given, outputs, **attributes)[result]

    return static(name, call, x, *states, gradients=gradients, **RECURRENT)


def crf(name, x, slots="", *others, **options):
    def call(emission, *rest):
        given = {"Emission": emission, "Transition": parameter([5, 3], x.dtype)}
        given.update(zip(slots.split(), rest))
        return op("crf_decoding", given, {"ViterbiPath": "int64"})["ViterbiPath"]

    return static(name, call, x, *others, gradients=False, **options)


def crf_with_ties(x, transition):
    given = {"Emission": x, "Transition": transition}
    return op("crf_decoding", given, {"ViterbiPath": "int64"})["ViterbiPath"]


def padded_crf(x, transition, lengths):
    return paddle._C_ops.crf_decoding(x, transition, None, lengths)


def reset(x, *y, **attributes):
    return op("lod_reset", {"X": x, **dict(zip(["Y"], y))}, **attributes)


def keeping_or_dropping(x, dense):
    """Most operators pass on their first input's LoD, and some none."""
    return [
        op("elementwise_add", {"X": x, "Y": dense}),
        op("elementwise_add", {"X": dense, "Y": x}),
        op("concat", {"X": [x, x]}, axis=1),
        op("reduce_sum", {"X": x}, dim=[1]),
        op("reduce_sum", {"X": x}, dim=[0]),
        op("reshape2", {"X": x}, ["Out", "XShape"], shape=[0, 1, 2]),
        op("transpose2", {"X": x}, ["Out", "XShape"], axis=[1, 0]),
    ]


PADDED = Input([None, (4, 5), 3])
PADDED_LENGTHS = Input([None, 1], "int64", 0, 4)
PADDED_LABELS = Input([None, (4, 5)], "int64", 0, 1)

CASES = [
    gru("gru", rows(6)),
    gru("gru_reverse", rows(6), state(2), is_reverse=True, origin_mode=True),
    gru("gru_activations", rows(6), bias=False, gate_activation="tanh", activation="relu"),
    gru("gru_saturated", rows(6, low=-60, high=60), activation="identity"),
    gru("gru_empty_sequence", rows(6, lengths=WITH_EMPTY)),
    gru("gru_float32", rows(24, "float32", ([2, 1], [2]))),  # wide enough for Paddle's AVX code
    lstm("lstm", rows(8)),
    lstm("lstm_cell", rows(8), result="Cell", gradients=False),  # Paddle drops that of Cell
    lstm("lstm_reverse", rows(8), state(2), state(2), is_reverse=True),
    lstm("lstm_no_peepholes", rows(8, lengths=WITH_EMPTY), use_peepholes=False),
    lstm("lstm_activations", rows(8), cell_activation="sigmoid", candidate_activation="relu"),
    lstm("lstm_saturated", rows(8, low=-60, high=60)),
    # At a size that 8 divides, Paddle's AVX code gives a gradient to the output gate alone.
    lstm("lstm_avx", rows(32, "float32", ([2, 1], [2])), gradients=False),
    lstm("lstm_float32", rows(8, "float32")),
    crf("crf", rows(3), **JAGGED),
    crf("crf_empty_sequence", rows(3, "float32", WITH_EMPTY), **JAGGED),
    crf("crf_label", rows(3), "Label", rows(1, "int64", low=0, high=2), **JAGGED),
    crf("crf_padded", PADDED, "Length", PADDED_LENGTHS),
    crf("crf_padded_label", PADDED, "Length Label", PADDED_LENGTHS, PADDED_LABELS),
    static(
        "crf_ties",
        crf_with_ties,
        rows(3, step=1, low=0, high=1),
        Input([5, 3], step=1, low=0, high=1),
        gradients=False,
        **JAGGED,
    ),
    function(
        "crf_padded_pir",
        padded_crf,
        PADDED,
        Input([5, 3]),
        PADDED_LENGTHS,
        releases=("3.3.1",),
        gradients=False,
    ),
    static("lod_flow", keeping_or_dropping, rows(2), Input([(7, 6), 2]), **JAGGED),
    static("lod_one_column", lambda x: op("concat", {"X": [x, x]}, axis=1), rows(1), **JAGGED),
    static("lod_reset", reset, Input([(7, 6), 2]), rows(1, gradient=False), **JAGGED),
    static(
        "lod_reset_offsets",
        reset,
        rows(2),
        Input([(3, 2)], "int32", values=lambda shape, _: [0, 5, 7] if shape[0] == 3 else [0, 6]),
        **JAGGED,
    ),
    static("lod_reset_target", lambda x: reset(x, target_lod=[0, 1, 4]), Input([4, 2]), **JAGGED),
    static(
        "lod_reset_append",
        lambda x: reset(x, target_lod=[0, 1, 4], append=True),
        rows(2),
        raises="append",
    ),
]
