"""At a batch of 1, ATen's BatchNorm on the CPU can misread a transposed gradient or input.

test_fused.py shows that eager mode avoids that. These are the graphs of compilers and exporters.
"""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import paddle_compat
from paddle_compat import nn
from paddle_compat._models.converters import normalization

pytestmark = [pytest.mark.slow, pytest.mark.every_torch]

EPSILON = 0.25


def channels_last_in_disguise(x):
    return x.flatten(2).transpose(1, 2).contiguous().transpose(1, 2).reshape(x.shape)


class Tokens(torch.nn.Module):
    """Each normalisation between an image and tokens, either way, as a vision transformer has."""

    def __init__(self):
        super().__init__()
        self.norms = torch.nn.ModuleList(
            nn.BatchNorm2D(4, epsilon=EPSILON, use_global_stats=is_frozen).double()
            for is_frozen in (None, True, None, True)
        )

    def forward(self, x):
        last = channels_last_in_disguise(x)
        of_contiguous = [
            *(norm(x) for norm in self.norms[:2]),
            paddle_compat.nn.functional.instance_norm(x, eps=EPSILON),
            normalization.group_norm(x, None, None, epsilon=EPSILON, groups=4),
        ]
        tokens = [out.flatten(2).transpose(1, 2).contiguous() for out in of_contiguous]
        return [*tokens, *(norm(last) for norm in self.norms[2:])]


def gradient(x, g, is_frozen):
    """For one image, whose batch, instance and one-channel groups are the same."""
    if is_frozen:
        return g / np.sqrt(1 + EPSILON)
    axes = (2, 3)
    deviation = np.sqrt(x.var(axes, keepdims=True) + EPSILON)
    unit = (x - x.mean(axes, keepdims=True)) / deviation
    through = g.mean(axes, keepdims=True) + unit * (g * unit).mean(axes, keepdims=True)
    return (g - through) / deviation


def compiled(**options):
    torch.compiler.reset()
    return torch.compile(Tokens(), fullgraph=True, **options)


def decomposed(batch, dynamic, table=None):
    example = torch.randn(batch, 4, 5, 3, dtype=torch.float64)
    shapes = (dict.fromkeys(dynamic, torch.export.Dim.DYNAMIC),)
    program = torch.export.export(Tokens(), (example,), dynamic_shapes=shapes)
    return program.run_decompositions(table).module()


ROUTES = {
    "aot_eager": lambda: compiled(backend="aot_eager"),
    "aot_eager, symbolic": lambda: compiled(backend="aot_eager", dynamic=True),
    "inductor": compiled,
    "decomposed": lambda: decomposed(1, (), paddle_compat.decompositions()),
    "decomposed, symbolic batch": lambda: decomposed(2, (0,)),
}


@pytest.mark.parametrize("route", ROUTES)
def test_the_gradient_of_one_image(route):
    x = torch.randn(1, 4, 5, 3, dtype=torch.float64, requires_grad=True)
    outs = ROUTES[route]()(x)
    upstream = [torch.randn(out.shape, dtype=torch.float64) for out in outs]
    torch.autograd.backward(outs, upstream)
    images = [g.transpose(1, 2).reshape(x.shape) for g in upstream[:4]] + upstream[4:]
    expected = sum(
        gradient(x.detach().numpy(), g.numpy(), is_frozen=i in (1, 5)) for i, g in enumerate(images)
    )
    assert_allclose(x.grad, expected, atol=1e-12)


def test_a_decomposed_program_takes_another_layout_than_its_examples():
    norm = nn.BatchNorm2D(4, epsilon=EPSILON).double()
    x, g = torch.randn(2, 1, 4, 5, 3, dtype=torch.float64)
    program = torch.export.export(norm, (x,)).run_decompositions()
    leaf = channels_last_in_disguise(x).requires_grad_()
    program.module()(leaf).backward(g)
    assert_allclose(leaf.grad, gradient(x.numpy(), g.numpy(), is_frozen=False), atol=1e-12)


@pytest.mark.parametrize("dynamic", [(), (0, 2, 3)])
def test_onnx_still_folds_a_batch_norm_into_its_convolution(dynamic):
    model = torch.nn.Sequential(nn.Conv2D(2, 3, 3), nn.BatchNorm2D(3), torch.nn.ReLU()).eval()
    example = torch.randn(2 if dynamic else 1, 2, 8, 9)
    shapes = (dict.fromkeys(dynamic, torch.export.Dim.DYNAMIC),)
    program = torch.onnx.export(model, (example,), dynamic_shapes=shapes, verbose=False)
    assert [node.op_type for node in program.model_proto.graph.node] == ["Conv", "Relu"]
