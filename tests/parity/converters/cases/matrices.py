"""Linear algebra, diagonals and products."""

import numpy as np
import paddle

from parity.converters.case import NOT_IN_ONNX, F, Input, function, op, static


def dominant(shape, random):
    """Symmetric, and far from singular."""
    array = random.randint(-4, 5, shape) / 8
    return array + np.swapaxes(array, -1, -2) + 4 * np.eye(shape[-1])


SQUARE = Input([None, 3, 3], values=dominant)
BLOCK = Input([2, None, (4, 3)])
ROWS = Input([None, 3])

CASES = [
    function("inverse", lambda x: paddle.inverse(x), SQUARE),
    function("det", lambda x: paddle.linalg.det(x), SQUARE),
    function(
        "solve",
        lambda x, y: [paddle.linalg.solve(x, y), paddle.linalg.solve(x, y[0])],
        Input([3, 3, 3], values=dominant),
        Input([3, 3]),
    ),
    function(
        "cholesky",
        lambda x: [paddle.linalg.cholesky(x), paddle.linalg.cholesky(x, upper=True)],
        SQUARE,
        **NOT_IN_ONNX,
    ),
    function("matrix_power", lambda x: paddle.linalg.matrix_power(x, 3), Input([2, 3, 3])),
    function(
        "multi_dot",
        lambda *x: paddle.linalg.multi_dot(list(x)),
        ROWS,
        Input([3, 2]),
        Input([2]),
    ),
    function(
        "baddbmm",
        lambda z, x: paddle.baddbmm(z, x, x, beta=0.5, alpha=2.0),
        Input([2, 3, 3]),
        Input([2, 3, 3]),
        releases=["3.3.1"],
    ),
    function(
        "bilinear",
        lambda x, y, w, b: [F.bilinear(x, y, w, b), F.bilinear(x, y, w)],
        ROWS,
        Input([None, 2]),
        Input([4, 3, 2]),
        Input([1, 4]),
    ),
    function("kron", lambda x, y: paddle.kron(x, y), Input([None, 2]), Input([2, 2, 3])),
    function("cross", lambda x, y: paddle.cross(x, y, axis=-1), ROWS, ROWS),
    function("cross_first", lambda x, y: paddle.cross(x, y), Input([2, 3, 3]), Input([2, 3, 3])),
    function(
        "cross_varying",
        lambda x, y: paddle.cross(x, y),
        ROWS,
        ROWS,
        data_dependent=True,
        cannot={"onnx": "its sizes decide its axis"},
    ),
    function("diagonal", lambda x: [x.diagonal(), x.diagonal(-1, -1, 1)], BLOCK),
    function(
        "diagonal_scatter",
        lambda x, y: paddle.diagonal_scatter(x, y, 1),
        Input([3, 4]),
        Input([3]),
        **NOT_IN_ONNX,
    ),
    function("trace", lambda x: [paddle.trace(x), paddle.trace(x, 1, 1, 2)], BLOCK),
    static(
        "old_trace",
        lambda x: op("trace", {"Input": x}, offset=1, dim1=1, dim2=2),
        BLOCK,
        releases=["1.8.5"],
    ),
    function(
        "diag_embed",
        lambda x: [paddle.diag_embed(x), paddle.diag_embed(x, -1, 0, 2)],
        Input([None, 2], gradient=False),
    ),
    function(
        "diag",
        lambda x, v: [paddle.diag(x, 1), paddle.diag(v), paddle.diag(v, -1, 5)],
        ROWS,
        Input([3], including=[0]),
    ),
    static(
        "old_diag",
        lambda x: op("diag", {"Diagonal": x}),
        Input([3], gradient=False),
        releases=["1.8.5"],
    ),
    function(
        "triangle_indices",
        lambda x: [paddle.tril_indices(3, 4, 1) + x, paddle.triu_indices(4, 3, -1) + x],
        Input([1], "int64"),
    ),
]
