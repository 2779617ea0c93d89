"""What is particular to CUDA. The whole suite tests values and gradients, through `device`."""

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import paddle_compat
from support import process, skips
from support.arrays import assert_matches, assert_same_bits, to_tensor
from support.calls import OurCalls
from support.layouts import unaligned
from support.samples import each

pytestmark = pytest.mark.cuda


@each()
def test_no_host_synchronisation(op):
    for shapes in op.shapes():
        tensors = op.tensors(op.arrays("float32", shapes), "cuda")
        torch.cuda.set_sync_debug_mode("error")
        try:
            out = op(*tensors)
            out.backward(torch.ones_like(out))
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert tensors[0].grad.is_cuda


def checked_calls(op, device):
    """The forward and backward calls of every launch route, each with its verified result."""
    with OurCalls() as recorded:
        for shapes in op.shapes():
            tensors = op.tensors(op.arrays("float32", shapes), device)
            op.check(tensors)
            op.check([unaligned(tensor) for tensor in tensors])
    assert any("_grad" in str(func) for func, _, _ in recorded.calls)
    return zip(recorded.calls, recorded.results, strict=True)


def assert_same_results(found, expected):
    for one, other in zip(tree_leaves(found), tree_leaves(expected), strict=True):
        assert_same_bits(one, other)


@each()
def test_runs_on_the_current_stream(op):
    def blank(tensor):
        storage = tensor.new_zeros(tensor.untyped_storage().nbytes() // tensor.itemsize)
        return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    for (func, args, kwargs), expected in checked_calls(op, "cuda"):
        late = tree_map_only(torch.Tensor, blank, args)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()), torch.no_grad():
            if not skips.SIMULATED:  # the simulator refuses a wrong stream outright
                torch.cuda._sleep(20_000_000)  # a kernel on another stream would read zeros
            for target, source in zip(late, args, strict=True):
                if isinstance(source, torch.Tensor):
                    target.copy_(source)
            found = func(*late, **kwargs)
        torch.cuda.synchronize()
        assert_same_results(found, expected)


@each()
def test_runs_on_the_tensors_device(op):
    if torch.cuda.device_count() < 2:
        pytest.skip("only one CUDA device is available")
    # Called directly, because autograd would set the device for the backward pass itself.
    for (func, args, kwargs), expected in checked_calls(op, "cuda:1"):
        assert torch.cuda.current_device() == 0
        assert_same_results(func(*args, **kwargs), expected)


def test_more_axes_than_aten_can_index():
    # x and y take turns along the 26 axes, so no two of them can be merged.
    x, y = np.random.default_rng(0).integers(0, 99, (2, 2**13), np.int32)
    x, y = x.reshape((2, 1) * 13), y.reshape((1, 2) * 13)
    out = paddle_compat.maximum(to_tensor(x, "cuda"), to_tensor(y, "cuda"))
    np.testing.assert_array_equal(out.cpu(), np.maximum(x, y), strict=True)


def test_strides_that_32_bits_cannot_hold():
    x = torch.empty(2**30 + 8, device="cuda").as_strided((3, 2), (2**29, 2))
    for row, values in zip(x, [[1.5, -2.5], [3.5, 4.5], [-5.5, 6.5]], strict=True):
        row.copy_(torch.tensor(values))
    assert paddle_compat.trunc(x).tolist() == [[1, -2], [3, 4], [-5, 6]]
    small = torch.zeros(2, device="cuda", requires_grad=True)
    (sums,) = torch.autograd.grad(paddle_compat.lerp(small, x, 0.5), small, x)
    assert sums.tolist() == [-0.25, 4.25]
    del x, row
    torch.cuda.empty_cache()


@pytest.mark.not_simulated(skips.TOO_LARGE)
@pytest.mark.xdist_group("most of the GPU's memory")
@each(lambda op: op.elementwise)
def test_over_two_to_the_31_elements(op):
    if torch.cuda.mem_get_info()[0] < 40 * 2**30:
        pytest.skip("under 40 GiB of GPU memory is free")
    arrays = op.arrays("bfloat16", op.same_shapes((67,)))
    small = op.tensors(arrays, "cuda", requires_grad=False)
    count = op.operands + op.weights
    repeats = 2**31 // 67 + 1
    out = op(*(tensor.repeat(repeats) for tensor in small[:count]), *small[count:])
    assert_matches(out[-67:], op.expected(arrays, "cuda"))
    del out
    torch.cuda.empty_cache()


def test_bad_bounds_on_the_gpu_fail_a_device_side_assertion():
    # The assertion ruins the CUDA context, so it gets a process of its own.
    code = (
        "import torch, paddle_compat; x = torch.ones(3, device='cuda');"
        "paddle_compat.clip(x, x[0], 0); torch.cuda.synchronize()"
    )
    result = process.python("-c", code, check=False)
    assert result.returncode != 0
    assert "min <= max must hold" in result.stdout + result.stderr


def test_a_gpu_bound_needs_x_on_the_gpu():
    with pytest.raises(RuntimeError, match=r"min_tensor must be on x's device \(cpu\)"):
        paddle_compat.clip(torch.ones(2), torch.ones(1, device="cuda"))


@pytest.mark.caching_allocator
@each()
def test_cuda_graph_capture(op):
    for call in op.forms():
        tensors = op.tensors(op.arrays(seed=9), "cuda")
        graphed = torch.cuda.make_graphed_callables(call, tuple(tensors), allow_unused_input=True)
        op.check(op.tensors(op.arrays(), "cuda"), graphed)
