"""Decoders, masks of lengths, and attention."""

import paddle

from parity.converters.case import F, Input, function, op, static

LENGTHS = Input([(4, 5)], "int64", 1, 4, including=[1, 0, 4])
TRANSITION = Input([4, 4], step=0.5)
Y = Input([None, 1], gradient=False, lengths=([2, 0, 3], [1, 2]))
QUERY, KEY = Input([1, (2, 3), 2, 4]), Input([1, (3, 4), 2, 4])
ONE_KEY = Input([1, (3, 4), 1, 4])
MASK = Input([1, 1, (2, 3), (3, 4)], gradient=False)
JAGGED = {"data_dependent": True, "cannot": {"script": "TorchScript has no jagged tensors"}}


def viterbi(x, transition, lengths):
    return [paddle.text.viterbi_decode(x, transition, lengths, flag) for flag in (True, False)]


def attention(q, k, v, mask=None, causal=False):
    q, k, v = (each.transpose([0, 2, 1, 3]) for each in (q, k, v))
    scores = paddle.matmul(q, k, transpose_y=True) / 2
    if mask is not None:
        scores = scores + mask
    if causal:  # the last query sees every key
        rows, columns = paddle.arange(paddle.shape(q)[2]), paddle.arange(paddle.shape(k)[2])
        is_hidden = columns - columns[-1] > (rows - rows[-1]).unsqueeze(1)
        scores = scores - is_hidden.astype("float64") * 1e30
    return paddle.matmul(F.softmax(scores), v).transpose([0, 2, 1, 3])


CASES = [
    function(
        "viterbi_decode",
        viterbi,
        Input([(4, 5), (5, 4), 4], step=0.5),
        TRANSITION,
        LENGTHS,
        gradients=False,
        data_dependent=True,
    ),
    function(
        "gather_tree",
        lambda ids, parents: F.gather_tree(ids, parents),
        Input([4, (2, 3), 3], "int64", 0, 9),
        Input([4, (2, 3), 3], "int64", 0, 2),
    ),
    static(
        "old_gather_tree",
        lambda ids, parents: op("gather_tree", {"Ids": ids, "Parents": parents}),
        Input([(3, 5), 2, 2], "int32", 0, 9),
        Input([(3, 5), 2, 2], "int32", 0, 1),
        data_dependent=True,
    ),
    function(
        "sequence_mask",
        lambda x: [
            F.sequence_mask(x, 3, "float32"),
            F.sequence_mask(x, paddle.shape(x)[0], "bool"),
        ],
        LENGTHS,
    ),
    function("sequence_mask_longest", lambda x: F.sequence_mask(x), LENGTHS, data_dependent=True),
    static(
        "sequence_expand_rows",
        lambda x, y: op("sequence_expand", {"X": x, "Y": y}),
        Input([(3, 2), 2]),
        Y,
        **JAGGED,
    ),
    static(
        "sequence_expand",
        lambda x, y: op("sequence_expand", {"X": x, "Y": y}, ref_level=0),
        Input([None, 2], lengths=([2, 1, 1], [1, 3])),
        Y,
        **JAGGED,
    ),
    # tests/models/test_gpu_only.py puts one operator in place of the steps of each of these.
    function("attention", attention, QUERY, KEY, KEY, MASK),
    function("causal_attention", lambda *x: attention(*x, causal=True), QUERY, ONE_KEY, ONE_KEY),
    function(
        "rms_norm",
        lambda x, w: x * (x.square().mean(-1, keepdim=True) + 0.25).rsqrt() * w,
        Input([None, 4]),
        Input([4]),
        releases=["3.3.1"],
    ),
    function(
        "likeliest",
        lambda x, ps, least: (x * ps + least).topk(1),
        *[Input([None, width], gradient=False) for width in (4, 1, 1)],
    ),
    function(
        "scaled_dot_product_attention",
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, training=False),
        *[Input([2, 3, 2, 4])] * 3,
        releases=["3.3.1"],
    ),
]
