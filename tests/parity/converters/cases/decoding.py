"""Decoders, masks of lengths, and attention."""

import paddle

from parity.converters.case import F, Input, function, op, static

LENGTHS = Input([(4, 5)], "int64", 1, 4, including=[1, 0, 4])
TRANSITION = Input([4, 4], step=0.5)
Y = Input([None, 1], gradient=False, lengths=([2, 0, 3], [1, 2]))
JAGGED = {"data_dependent": True, "cannot": {"script": "TorchScript has no jagged tensors"}}


def viterbi(x, transition, lengths):
    return [paddle.text.viterbi_decode(x, transition, lengths, flag) for flag in (True, False)]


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
    function(
        "scaled_dot_product_attention",
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, training=False),
        *[Input([2, 3, 2, 4])] * 3,
        releases=["3.3.1"],
    ),
]
