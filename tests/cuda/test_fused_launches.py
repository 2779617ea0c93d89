"""What a BatchNorm and a fused convolution launch, and the layout that half types run in."""

import pytest
import torch

import paddle_compat
from paddle_compat import nn
from support import models, skips, stored
from tools.cuda_sim.counting import counted

pytestmark = [pytest.mark.cuda, skips.needs_simulator]

ops = torch.ops.paddle_compat


@pytest.mark.parametrize(("running_variance", "most"), [("auto", 2), ("biased", 4)])
def test_a_batch_norm_layer_has_no_small_operators(running_variance, most):
    """Paddle's GPU rule is torch's own kernel. The other rule takes two launches each way."""
    layer = nn.BatchNorm2D(4, running_variance=running_variance).cuda()
    x, g = torch.randn(2, 2, 4, 3, 3, device="cuda")
    with counted() as counts:
        torch.autograd.grad(layer(x.requires_grad_()), [x, *layer.parameters()][:3], g)
    assert len(counts.launches) == most


def test_the_steps_after_a_convolution_are_one_launch_each_way():
    x, g = torch.randn(2, 8, 4, 32, 32, device="cuda")
    operands = [x, *(torch.randn(size, device="cuda") for size in (4, 1, 1))]
    with counted() as counts:
        out = ops._epilogue(*(each.requires_grad_() for each in operands), activation="hardswish")
        torch.autograd.grad(out, operands, g)
    assert len(counts.launches) == 2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("autocast", [False, True])
def test_half_types_run_channels_last(dtype, autocast):
    x, weight = (torch.randn(2, 3, 3, 3, device="cuda") for _ in range(2))
    assert ops.fused_conv2d(x, weight, padding=[1]).is_contiguous()
    with torch.autocast("cuda", dtype, enabled=autocast):
        operands = (x, weight) if autocast else (x.to(dtype), weight.to(dtype))
        out = ops.fused_conv2d(*operands, padding=[1])
    assert out.dtype == dtype
    assert out.is_contiguous(memory_format=torch.channels_last)


def test_an_optimized_model_in_half_precision():
    sample = models.CLASSIFIERS[0]
    model = paddle_compat.optimize(sample.load()).cuda().half()
    kernels = [each for each in model.buffers() if each.dim() == 4]
    assert all(each.is_contiguous(memory_format=torch.channels_last) for each in kernels)
    assert not all(each.is_contiguous() for each in kernels)
    out = model(*(each.cuda().half() for each in sample.inputs()))
    torch.testing.assert_close(out.cpu().float(), sample.outputs()[0], rtol=0, atol=5e-3)


@skips.needs_torchscript
@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_a_trace_of_an_optimized_model_names_no_private_operator(cuda_graphs):
    sample = models.CLASSIFIERS[0]
    model = paddle_compat.optimize(sample.load(), cuda_graphs=cuda_graphs).cuda()
    inputs = tuple(each.cuda() for each in sample.inputs())
    traced = torch.jit.trace(model, inputs, check_trace=False)
    names = stored.operators_in(stored.saved(torch.jit.save, traced))
    assert "fused_conv2d" in names
    assert [name for name in names if name.startswith("_")] == []
