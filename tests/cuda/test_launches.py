"""How many kernels a call launches, and how much memory it needs beside its results."""

import ctypes

import pytest
import torch
from torch.utils._pytree import tree_leaves

import paddle_compat
from support.samples import each

pytestmark = [pytest.mark.cuda, pytest.mark.caching_allocator]

ROWS, COLUMNS = 64, 512


def launches(call):
    """Counted as the nodes of a CUDA graph, which works on a GPU and on the simulator alike."""
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        call()
    count = ctypes.c_size_t()
    handle = ctypes.c_void_p(graph.raw_cuda_graph())
    assert ctypes.CDLL(None).cudaGraphGetNodes(handle, None, ctypes.byref(count)) == 0
    return count.value


def temporary_bytes(call):
    torch.cuda.reset_peak_memory_stats()
    results = tree_leaves(call())
    statistics = torch.cuda.memory_stats()
    del results
    return statistics["requested_bytes.all.peak"] - statistics["requested_bytes.all.current"]


def cost(call):
    return launches(call), temporary_bytes(call)


def cost_of_both_passes(op, tensors):
    g = torch.ones_like(op(*tensors))

    def step():
        fresh = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in tensors]
        out = op(*fresh)
        return out, torch.autograd.grad(out, [t for t in fresh if t.requires_grad], g)

    return cost(step)


def test_the_counts_see_a_temporary():
    x = torch.ones(ROWS, COLUMNS, device="cuda")
    assert cost(lambda: (x + 1) * 2) == (2, x.nbytes)


@each(lambda op: op.elementwise and not op.constants)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_each_pass_is_one_kernel(op, dtype):
    tensors = op.tensors(op.arrays(dtype, op.same_shapes((ROWS, COLUMNS))), "cuda")
    assert cost_of_both_passes(op, tensors) == (2, 0)


@each(lambda op: op.broadcasts or op.constants)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_cpu_scalars_cost_nothing(op, dtype):
    count = op.operands + op.weights
    for large in range(op.operands):
        shapes = [(ROWS, COLUMNS) if i == large else () for i in range(count)]
        tensors = op.tensors(op.arrays(dtype, shapes), "cpu", requires_grad=False)
        tensors[large] = tensors[large].cuda().requires_grad_()
        assert cost_of_both_passes(op, tensors) == (2, 0)


@pytest.mark.parametrize("name", ["atan2", "maximum", "minimum"])
@pytest.mark.parametrize("number", [0.0, 1])
def test_a_cpu_scalar_of_another_dtype_costs_nothing(name, number):
    x = torch.ones(ROWS, COLUMNS, dtype=torch.bfloat16, device="cuda")
    assert cost(lambda: getattr(paddle_compat, name)(x, torch.tensor(number))) == (1, 0)


@each(lambda op: op.broadcasts)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("small", [(COLUMNS,), (ROWS, 1)], ids=str)
def test_a_broadcast_gradient_is_summed_in_its_kernel(op, dtype, small):
    shapes = [small, (ROWS, COLUMNS), (COLUMNS,)][: op.operands + op.weights]
    assert cost_of_both_passes(op, op.tensors(op.arrays(dtype, shapes), "cuda")) == (2, 0)


@pytest.mark.parametrize("small", [(), (1, 64, 1, 1)], ids=str)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_long_sum_adds_one_launch_and_few_partial_sums(small, layout):
    y = torch.ones(8, 64, 48, 48, device="cuda").contiguous(memory_format=layout)
    x = torch.ones(small, device="cuda")
    count, extra = cost(lambda: torch.ops.paddle_compat.atan2_grad(x, y, y, [True, True]))
    assert count == 2
    assert extra <= y.nbytes / 64
