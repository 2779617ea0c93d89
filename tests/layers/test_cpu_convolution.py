"""Our own CPU kernels for convolution and its gradients, against NumPy in float64."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from support.threads import using_threads

pytestmark = [pytest.mark.simd, pytest.mark.every_torch]

ops = torch.ops.paddle_compat


@dataclass(frozen=True)
class Case:
    x: tuple
    weight: tuple
    stride: tuple = (1, 1)
    padding: tuple = (0, 0)
    dilation: tuple = (1, 1)
    groups: int = 1

    @property
    def window(self):
        return [list(self.stride), list(self.padding), list(self.dilation), self.groups]

    @property
    def spare(self):
        """How far the first window could move along each axis."""
        reach = (np.array(self.weight[2:]) - 1) * self.dilation
        return np.array(self.x[2:]) + 2 * np.array(self.padding) - reach - 1

    @property
    def out(self):
        return (self.x[0], self.weight[0], *(self.spare // self.stride + 1).tolist())

    def arrays(self):
        """x, the weight and the result's gradient."""
        rng = np.random.default_rng(0)
        return [rng.standard_normal(shape, np.float32) for shape in (self.x, self.weight, self.out)]

    def expected(self, x, weight, g):
        """The result and the gradients of x and the weight, one tap at a time."""
        (top, left), (height, width) = self.padding, self.x[2:]
        x = np.pad(x, [(0, 0), (0, 0), (top, top), (left, left)])
        x, g = (a.reshape(len(a), self.groups, -1, *a.shape[2:]).astype(float) for a in (x, g))
        weight = weight.reshape(self.groups, -1, *weight.shape[1:]).astype(float)
        out, dx, dw = np.zeros_like(g), np.zeros_like(x), np.zeros_like(weight)
        for tap in np.ndindex(self.weight[2:]):
            axes = zip(tap, self.dilation, self.stride, self.out[2:], strict=True)
            read = (..., *(slice(k * d, k * d + n * s, s) for k, d, s, n in axes))
            out += np.einsum("ngchw,goc->ngohw", x[read], weight[(..., *tap)])
            dx[read] += np.einsum("ngohw,goc->ngchw", g, weight[(..., *tap)])
            dw[(..., *tap)] = np.einsum("ngchw,ngohw->goc", x[read], g)
        dx = dx[..., top : top + height, left : left + width]
        return out.reshape(self.out), dx.reshape(self.x), dw.reshape(self.weight)


def random_case(rng, depthwise):
    def pair(*choices):
        return tuple(rng.choice(choices, 2).tolist())

    while True:
        channels, filters = pair(1, 2, 3, 7, 8, 12, 16, 19, 24, 40)
        taps, dilation = pair(1, 2, 3, 3, 3, 4, 5, 5, 7), pair(1, 1, 1, 1, 2, 3)
        case = Case(
            x=(int(rng.integers(1, 3)), channels, *rng.integers(1, (10, 40)).tolist()),
            weight=(channels, 1, *taps) if depthwise else (filters, channels, *taps),
            stride=pair(1, 1, 1, 2, 2, 3),
            padding=tuple(rng.integers((np.array(taps) - 1) * dilation + 1).tolist()),
            dilation=dilation,
            groups=channels if depthwise else 1,
        )
        if min(case.spare) >= 0:
            return case


def value_and_gradients(case, x, weight, bias, g, transposed=False):
    leaves = [torch.from_numpy(each).requires_grad_() for each in (x, weight, bias)]
    out = ops._cpu_conv2d(*leaves, *case.window, transposed)
    return [out.detach(), *torch.autograd.grad(out, leaves, torch.from_numpy(g))]


def check(case, transposed=False):
    x, weight, g = case.arrays()
    out, dx, dw = case.expected(x, weight, g)
    if transposed:
        x, g, out, dx = g, x, dx, out
    bias = np.linspace(-1, 2, out.shape[1], dtype=np.float32)
    expected = [out + bias[:, None, None], dx, dw, g.sum((0, 2, 3), dtype=float)]
    found = value_and_gradients(case, x, weight, bias, g, transposed)
    assert found[0].is_contiguous(memory_format=torch.channels_last), case
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(
            ours, theirs, rtol=0, atol=3e-6 * (1 + abs(theirs).max()), err_msg=str(case)
        )


@pytest.mark.parametrize("depthwise", [True, False])
def test_random_shapes(depthwise):
    rng = np.random.default_rng(1)
    for _ in range(60):
        case = random_case(rng, depthwise)
        check(case)
        if not any(case.spare % case.stride):
            check(case, transposed=True)


# Each is large enough for several threads.
LARGE = {
    "depthwise, in slabs": Case((3, 24, 21, 37), (24, 1, 5, 5), (2, 1), (2, 2), groups=24),
    "3x3, in slabs": Case((2, 17, 25, 27), (18, 17, 3, 3), padding=(1, 1)),
    "3x3, by columns": Case((1, 40, 5, 7), (50, 40, 3, 3), padding=(1, 1)),
    "1x1": Case((2, 72, 23, 25), (21, 72, 1, 1)),
    "stem": Case((2, 3, 49, 51), (16, 3, 3, 3), (2, 2), (1, 1)),
    "tiles": Case((2, 11, 46, 54), (24, 11, 2, 2), (2, 2)),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_shapes(name):
    check(LARGE[name])
    check(LARGE[name], transposed=True)


@pytest.mark.parametrize("name", LARGE)
def test_threads_change_no_bit(name):
    case = LARGE[name]
    x, weight, g = case.arrays()
    results = []
    for threads in (1, 3):
        with using_threads(threads):
            results.append(value_and_gradients(case, x, weight, g[0, :, 0, 0], g)[:3])
    assert all(itertools.starmap(torch.equal, zip(*results, strict=True)))


@pytest.mark.parametrize("groups", [1, 3])
def test_an_infinity_reaches_only_the_taps_that_read_it(groups):
    case = Case((1, 3, 4, 13), (3, 3 // groups, 3, 3), groups=groups)
    x, weight, g = case.arrays()
    x[0, 1, 0, -1] = np.inf
    dw = value_and_gradients(case, x, weight, g[0, :, 0, 0], g)[2]
    assert_allclose(dw, case.expected(x, weight, g)[2], atol=1e-5)


@pytest.mark.parametrize("groups", [1, 4])
def test_higher_derivatives(groups):
    """The result is linear in each operand, so each derivative is one of the three passes."""
    case = Case((2, 4, 5, 6), (4, 4 // groups, 3, 3), padding=(1, 1), groups=groups)
    x, weight, g = (torch.from_numpy(each).requires_grad_() for each in case.arrays())
    out, _, dw = case.expected(*case.arrays())

    def convolve(x):
        return ops.fused_conv2d(x, weight, padding=[1], groups=groups)

    (dx,) = torch.autograd.grad(convolve(x), x, g, create_graph=True)
    of_g, of_weight = torch.autograd.grad(dx, (g, weight), x.detach())
    assert_allclose(of_g, out, atol=1e-5)
    assert_allclose(of_weight, dw, atol=1e-5)
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x, x.detach())
        tangent = torch.autograd.forward_ad.unpack_dual(convolve(dual)).tangent
    assert_allclose(tangent.detach(), out, atol=1e-5)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_transposed_convolution_keeps_the_layout(layout):
    case = Case((2, 3, 7, 9), (5, 3, 3, 3), (2, 2), (1, 1))
    x, weight, g = case.arrays()
    image = torch.from_numpy(g).contiguous(memory_format=layout)
    out = ops.conv2d_transpose(image, torch.from_numpy(weight), None, [2, 2], [1])
    assert out.is_contiguous(memory_format=layout)
    assert_allclose(out, case.expected(x, weight, g)[1], atol=1e-5)


def test_a_gradient_of_the_wrong_shape_is_refused():
    case = LARGE["1x1"]
    x, weight, g = map(torch.from_numpy, case.arrays())
    with pytest.raises(RuntimeError, match="out_grad must have the result's shape"):
        ops._cpu_conv2d_grad(x, weight, g[:1], *case.window, False, [True] * 3)
