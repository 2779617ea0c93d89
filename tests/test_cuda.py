"""What only a GPU can show. Values and gradients are tested with `device` throughout the suite."""

import pytest
import torch

import paddle_compat
from support import process, skips
from support.arrays import assert_matches
from support.operators import each

pytestmark = skips.needs_gpu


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


@each()
def test_runs_on_the_current_stream(op):
    arrays = op.arrays()
    x, *others = op.tensors(arrays, "cuda", requires_grad=False)
    late = torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)  # a kernel on another stream would read zeros
        out = op(late.copy_(x), *others)
    torch.cuda.synchronize()
    assert_matches(out, op.expected(arrays, "cuda"))


@each()
def test_runs_on_the_tensors_device(op):
    if torch.cuda.device_count() < 2:
        pytest.skip("only one CUDA device is available")
    op.check(op.tensors(op.arrays(), "cuda:1"))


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


@each()
def test_cuda_graph_capture(op):
    for call in op.forms():
        tensors = op.tensors(op.arrays(seed=9), "cuda")
        graphed = torch.cuda.make_graphed_callables(call, tuple(tensors), allow_unused_input=True)
        op.check(op.tensors(op.arrays(), "cuda"), graphed)
