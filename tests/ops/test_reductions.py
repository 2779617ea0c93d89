"""max and min. The literal values are real Paddle's, from 2.6.2 and 3.3.1."""

import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import paddle_compat
from support.arrays import FLOATS, INTS, assert_same_bits, to_array, to_tensor, widened
from support.samples import each
from support.threads import using_threads

pytestmark = pytest.mark.simd


@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize(("version", "share"), [("2.6", 1), ("3.0", 1), ("3.1", 0.5)])
def test_ties(axis, version, share, device):
    for function, sign in ((paddle_compat.max, 1), (paddle_compat.min, -1)):
        x = (sign * torch.tensor([3.0, 1.0, 3.0], device=device)).requires_grad_()
        (-function(x, axis, version=version)).backward()
        assert_same_bits(x.grad, np.float32([-share, -0.0, -share]))


@pytest.mark.parametrize(("version", "slope"), [("3.0", 0), ("3.3", np.nan)])
def test_nan_propagates(version, slope, device):
    x = torch.tensor([1, np.nan, 3], device=device, requires_grad=True)
    out = paddle_compat.max(x, version=version)
    out.backward()
    assert_same_bits(torch.cat([out[None], x.grad]), np.float32([np.nan, slope, slope, slope]))


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        *((axis, [1, 3]) for axis in (1, -1, [1], (1,), np.int64(1), torch.tensor([1]))),
        *((axis, 3) for axis in (None, [], (), (1, 0))),
    ],
    ids=repr,
)
def test_forms_of_axis(axis, expected):
    assert paddle_compat.max(torch.arange(4).view(2, 2), axis).tolist() == expected


def test_more_ties_than_a_half_type_can_count(device):
    x = torch.ones(3 * 2**10, dtype=torch.bfloat16, device=device, requires_grad=True)
    paddle_compat.max(x, version="3.3").backward(x.new_tensor(3))
    assert x.grad.unique().tolist() == [2**-10]


@each(lambda op: op.kind == "reduction")
def test_larger_than_a_chunk(op, device):
    op.check(op.tensors(op.arrays("float32", [(300, 700)]), device))


def assert_extremes(x, array, axis):
    for ours, theirs in ((paddle_compat.max, np.max), (paddle_compat.min, np.min)):
        with np.errstate(invalid="ignore"):
            expected = theirs(widened(array), axis)
        assert_array_equal(widened(to_array(ours(x, axis))), expected, strict=True)


@pytest.mark.parametrize("dtype", FLOATS + INTS)
def test_every_length_and_spacing(dtype):
    rng = np.random.default_rng(0)
    for length, step in itertools.product([*range(1, 20), 31, 32, 33, 64, 79, 131], (1, 2, 3)):
        array = (rng.standard_normal((3, 2, length * step)) * 1000).astype(dtype)
        x, array = to_tensor(array)[..., ::step], array[..., ::step]
        for axis in (2, (1, 2), (0, 2), None):
            assert_extremes(x, array, axis)
        assert_extremes(x.permute(2, 0, 1), array.transpose(2, 0, 1), (0, 2))


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_nan_or_an_infinity_in_any_place(dtype):
    for length, special in itertools.product((3, 21, 150), (np.nan, np.inf, -np.inf)):
        array = np.where(np.eye(length), special, np.arange(length) - 9.0).astype(dtype)
        assert_extremes(to_tensor(array), array, 1)
    both = np.array([np.inf, 1, -np.inf] * 50, dtype)  # whose sum is NaN
    assert_extremes(to_tensor(both), both, None)


@pytest.mark.parametrize("shape", [(2, 200_003), (701, 301)])
def test_threads_share_rows_or_parts_of_them(shape):
    array = np.random.default_rng(0).standard_normal(shape, np.float32)
    array[0, -1], array[1, 0] = 9, -9
    with using_threads(3):
        for axis in (1, None):
            assert_extremes(to_tensor(array), array, axis)
        array[1, 70] = np.nan
        assert_extremes(to_tensor(array), array, 1)
