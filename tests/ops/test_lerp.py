import numpy as np
import pytest
import torch

from paddle_compat import lerp, lerp_
from support import reference
from support.arrays import FLOATS, assert_same_bits, to_tensor

pytestmark = pytest.mark.simd


def test_one_formula_for_every_weight(device):
    x, y = torch.tensor(1e8, device=device), torch.tensor(1.0, device=device)
    assert lerp(x, y, 1).item() == 0


def test_broadcast_gradient(device):
    x = torch.zeros(5, device=device, requires_grad=True)
    lerp(x, torch.ones(3, 5, device=device), 0.25).sum().backward()
    assert x.grad.tolist() == [2.25] * 5


def test_a_gradient_of_negative_zero_is_kept_only_in_0d(device):
    x, y = (torch.ones(2, device=device, requires_grad=True) for _ in range(2))
    lerp(x, y, 0.0).backward(torch.tensor([-0.0, -1.0], device=device))
    assert_same_bits(torch.stack([x.grad, y.grad]), np.float32([[0, -1], [0, 0]]))
    (dy,) = torch.autograd.grad(-lerp(x[0], scalar := y[0], 0.0), scalar)
    assert_same_bits(dy, np.float32(-0.0))


def test_no_fused_multiply_add(device):
    # w*(y - x) is 1 - 2^-46, which rounds to 1. Fused, the sum would be -2^-46.
    x, y = torch.full((67,), -1.0, device=device), torch.full((67,), 2.0**-23, device=device)
    assert_same_bits(lerp(x, y, 1 - 2.0**-23), np.zeros(67, np.float32))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("weight", [0.1, 3, -0.0, 1e300, float("nan")])
def test_a_weight_is_converted_alike_in_every_form(dtype, weight, device):
    x, y, g = np.random.default_rng(0).normal(size=(3, 20)).astype(dtype)
    for form in (weight, to_tensor(weight), to_tensor(np.full(20, weight), device)):
        tensors = [to_tensor(array, device).requires_grad_() for array in (x, y)]
        out = lerp(*tensors, form)
        assert_same_bits(out, reference.lerp(x, y, weight))
        gradients = torch.autograd.grad(out, tensors, to_tensor(g, device))
        for ours, expected in zip(gradients, reference.lerp_grad(g, x, y, weight), strict=True):
            assert_same_bits(ours, expected)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.float16], ids=str)
def test_a_weight_of_any_real_dtype(dtype, device):
    x = torch.zeros(1, device=device, requires_grad=True)
    out = lerp(x, torch.full((3,), 4.0, device=device), torch.tensor([0, 1, 0]).to(device, dtype))
    out.sum().backward()
    assert (out.tolist(), x.grad.tolist()) == ([0, 4, 0], [2])


def test_half_sum_is_rounded_once(device):
    # Rounded to bfloat16, each term 1 - w would be 1 and their sum would round to 512.
    x = torch.zeros((), dtype=torch.bfloat16, device=device, requires_grad=True)
    lerp(x, x.new_zeros(511), 2.0**-9).sum().backward()
    assert x.grad.item() == 510


def test_sum_of_many_terms_stays_accurate(device):
    x = torch.zeros((), device=device, requires_grad=True)
    lerp(x, x.new_zeros(()).expand(2**24), 0.9).sum().backward()
    assert x.grad.item() == pytest.approx(2**24 * float(1 - np.float32(0.9)), rel=1e-6)


def test_inplace_with_x_as_the_weight(device):
    x = torch.tensor([0.25, 0.5], device=device, requires_grad=True)
    copy = x.clone()
    lerp_(copy, torch.ones_like(x), copy).sum().backward()
    assert (copy.tolist(), x.grad.tolist()) == ([0.4375, 0.75], [0.75, 0.5])


def test_no_gradient_asked_for(device):
    g = torch.ones(2, device=device)
    assert torch.ops.paddle_compat.lerp_grad(g, g, [2], [2], [False, False]) == (None, None)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_operands_that_repeat_in_any_order_of_axes(dtype):
    """The CPU writes a short period out into a tile."""
    random = np.random.default_rng(0)
    for _ in range(150):
        sizes, order = random.choice([1, 2, 3, 8, 17, 32], 4), random.permutation(4)
        shapes = [sizes, *(np.where(random.random(4) < 0.5, sizes, 1) for _ in range(2))]
        arrays = []
        for shape in random.permutation(shapes):
            gap = random.choice([1, 1, 1, 2])
            array = random.standard_normal(shape[order] * [1, 1, 1, gap]).astype(dtype)
            arrays.append(array[..., ::gap].transpose(np.argsort(order)))
        x, y, weight = arrays
        out = lerp(*map(torch.from_numpy, arrays))
        np.testing.assert_array_equal(out, x + weight * (y - x))
