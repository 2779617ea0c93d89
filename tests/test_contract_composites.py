"""The composites behind Inductor, ONNX and export must not drift from the kernels."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import paddle_compat
import test_clip
from support.arrays import assert_same_bits, special_values, to_tensor
from support.operators import each_with_dtype


class Decomposed(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return paddle_compat.decompositions().get(func, func)(*args, **(kwargs or {}))


def check(op, tensors, **options):
    with Decomposed():
        op.check(tensors, accuracy="cuda", **options)  # torch's atan2 is as loose as CUDA's


@each_with_dtype()
def test_every_sample(op, dtype, device):
    for shapes in op.shapes():
        check(op, op.tensors(op.arrays(dtype, shapes), device))


@each_with_dtype(lambda op: op.elementwise)
def test_special_values(op, dtype, device):
    grids = np.meshgrid(*[special_values(dtype)] * (op.operands + op.weights + 1))
    *arrays, g = (grid.ravel() for grid in grids)
    check(op, op.tensors([*arrays, *op.constants], device), out_grad=to_tensor(g, device))


@pytest.mark.parametrize("case", test_clip.CASES, ids=str)
@pytest.mark.parametrize("form", ["number", "device tensor"])
def test_bound_conversion(case, form, device):
    with Decomposed():
        test_clip.test_bound_conversion(case, form, device)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
@pytest.mark.parametrize("lo", [2.0, np.nan])
def test_bad_tensor_bounds(dtype, lo):
    with Decomposed(), pytest.raises(RuntimeError, match="min <= max must hold"):
        paddle_compat.clip(torch.ones(2, dtype=dtype), torch.tensor(lo), 1)


def test_zero_on_a_zero_bound_keeps_its_sign(device):
    with Decomposed():
        out = paddle_compat.clip(torch.tensor([-0.0, 0.0, -1.0], device=device), 0, 1)
    assert_same_bits(out, np.float32([-0.0, 0.0, 0.0]))
