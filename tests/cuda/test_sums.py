"""The gradients of broadcast operands, which CUDA kernels sum themselves."""

import numpy as np
import pytest
import torch

import paddle_compat
from support.arrays import FLOATS, assert_same_bits, to_tensor
from support.layouts import channels_last, reversed_axes, unaligned
from support.samples import ROWS

pytestmark = pytest.mark.cuda


def as_it_is(tensor):
    return tensor


def exact_sum(terms, shape):
    padded = (1,) * (terms.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return terms.sum(axes, np.float64).reshape(shape) + 0.0


@pytest.mark.parametrize("op", [row for row in ROWS if row.broadcasts], ids=str)
@pytest.mark.parametrize("dtype", FLOATS)
def test_every_formula_sums_either_gradient_alone_or_with_the_other(op, dtype):
    whole = (3, 16)
    for x, y in [((16,), whole), (whole, (3, 1)), (whole, whole)]:
        arrays = op.arrays(dtype, [x, y, (16,)][: op.operands + op.weights])
        for layout in (as_it_is, unaligned):
            g = layout(to_tensor(op.arrays(dtype, [whole], ties=False, seed=1)[0], "cuda"))
            for unwanted in ([], [0], [1]):
                tensors = op.tensors(arrays, "cuda")
                for i in unwanted:
                    tensors[i].requires_grad_(False)
                op.check(tensors, out_grad=g)


# The odd sizes take the strided kernel, and the long sums are shared between blocks.
PATTERNS = [
    ((), (100_008,)),
    ((), (331, 101)),
    ((1, 5, 1, 1), (3, 5, 8, 9)),
    ((1, 3, 1, 1), (5, 3, 45, 41)),
    ((1, 24, 1, 1), (3, 24, 17, 23)),
    ((3, 16, 1, 1), (3, 16, 20, 22)),
    ((1, 7, 6, 8), (2, 7, 6, 8)),
    ((136,), (301, 136)),
    ((131,), (301, 131)),
    ((301, 1), (301, 136)),
    ((2, 1), (2, 40_001)),
    ((1031, 1), (1031, 2)),
    ((3, 1, 5, 1, 8), (3, 7, 5, 11, 8)),
    ((3, 1, 5, 1, 8), (7, 1, 11, 1)),
]


@pytest.mark.parametrize("shapes", PATTERNS, ids=str)
@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])  # the fewest lanes and the most
def test_each_term_counts_once(shapes, dtype):
    # Small whole numbers, so that every order of adding is exact, unless it is in a half type.
    g = np.random.default_rng(0).integers(-100, 101, np.broadcast_shapes(*shapes)).astype(float)
    for layout in (as_it_is, channels_last if g.ndim == 4 else reversed_axes):
        operands = [layout(to_tensor(np.zeros(shape, dtype), "cuda")) for shape in shapes]
        out = paddle_compat.lerp(*(operand.requires_grad_() for operand in operands), 0.25)
        gradients = torch.autograd.grad(out, operands, layout(to_tensor(g.astype(dtype), "cuda")))
        for gradient, factor, shape in zip(gradients, (0.75, 0.25), shapes, strict=True):
            assert_same_bits(gradient, np.array(exact_sum(factor * g, shape)).astype(dtype))


@pytest.mark.parametrize("small", [(), (1, 24, 1, 1)], ids=str)
@pytest.mark.parametrize("layout", [as_it_is, channels_last])
def test_two_runs_give_the_same_bits(small, layout):
    random = np.random.default_rng(0)
    arrays = [random.normal(size=shape).astype(np.float32) for shape in (small, (4, 24, 20, 20))]
    x, y = (layout(to_tensor(array, "cuda")).requires_grad_() for array in arrays)
    out = paddle_compat.atan2(x, y)
    first, second = (torch.autograd.grad(out, x, y.detach(), retain_graph=True)[0] for _ in "12")
    assert_same_bits(first, second)
    x, y = (array.astype(np.float64) for array in arrays)
    np.testing.assert_allclose(first.cpu(), exact_sum(y * y / (x * x + y * y), small), rtol=5e-7)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("columns", [16, 17])
def test_ties_are_counted(dtype, columns):
    x = np.random.default_rng(0).integers(0, 3, (3, columns)).astype(dtype)
    is_tied = x == x.max(1, keepdims=True)
    tensor = to_tensor(x, "cuda").requires_grad_()
    out = paddle_compat.max(tensor, 1, version="3.3")
    (gradient,) = torch.autograd.grad(out, tensor, to_tensor(is_tied.sum(1).astype(dtype), "cuda"))
    assert_same_bits(gradient, is_tied.astype(dtype))
