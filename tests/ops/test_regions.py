"""RoI pooling and deformable convolution. Real Paddle's answers are in the converters' tests."""

import contextlib

import numpy as np
import pytest
import torch

import paddle_compat  # noqa: F401 (it registers the operators)
from support import dynamic, regions
from support.arrays import to_array, to_tensor

ops = torch.ops.paddle_compat
POOLS = ["roi_align", "roi_pool", "psroi_pool"]
TOLERANCES = {"float32": 2e-5, "float64": 1e-12}
EXTREMES = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e9, -1e9, 2.0**31, 1e-30, 0, 2]


def draw_pool(name, random, channels=None):
    """Boxes on a lattice of quarters, which may overhang, miss the map or be inverted."""
    counts, bins = random.integers(0, 3, 3) + np.array([0, 0, 1]), random.integers(1, 4, 2).tolist()
    channels = channels or random.choice([1, 5])
    channels *= bins[0] * bins[1] if name == "psroi_pool" else 1
    x = random.normal(size=(3, channels, *random.integers(1, 7, 2)))
    corner = random.integers(-12, 28, (counts.sum(), 2)) / 4
    boxes = np.concatenate([corner, corner + random.integers(-4, 40, corner.shape) / 4], 1)
    settings = [*bins, random.choice([0.5, 1.0]).item()]
    if name == "roi_align":
        # Off the lattice, since a sample on the map's very edge may be rounded to either side.
        boxes += random.uniform(0, 0.25, boxes.shape).astype("float32")
        settings += [random.choice([-1, 0, 2]).item(), bool(random.integers(2))]
    if name == "psroi_pool":
        settings[2] = 0.75 * 2 ** random.integers(-1, 2).item()  # so that thirds are exact
    return x, boxes, counts, settings


def expected_pool(name, x, boxes, counts, settings, device):
    extra = [device] if name == "roi_pool" else []
    return getattr(regions, name)(x, boxes, counts, *settings, *extra)


def in_layout(x, layout):
    if layout == "channels last":
        return x.contiguous(memory_format=torch.channels_last)
    return x.repeat_interleave(2, -1)[..., ::2] if layout == "strided" else x


def inner(a, b):
    return float((to_array(a).astype(float) * np.asarray(b)).sum())


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", POOLS)
def test_pooling_and_its_gradient(name, dtype, device):
    random, filled = np.random.default_rng(0), 0
    for layout in ["contiguous", "channels last", "strided"] * 8:
        x, boxes, counts, settings = draw_pool(name, random)
        leaf = to_tensor(x.astype(dtype), device).requires_grad_()
        given = to_tensor(boxes.astype(dtype), device), to_tensor(counts, device)
        out = getattr(ops, name)(in_layout(leaf, layout), *given, *settings)
        expected = expected_pool(name, x, boxes, counts, settings, device)
        np.testing.assert_allclose(to_array(out), expected, rtol=0, atol=TOLERANCES[dtype])
        filled += np.count_nonzero(expected)

        # Each is linear near x, so a small step shows the gradient along its direction.
        g, direction = random.normal(size=out.shape), random.normal(size=x.shape)
        moved = expected_pool(name, x + 1e-6 * direction, boxes, counts, settings, device)
        out.backward(to_tensor(g.astype(dtype), device))
        slope = ((moved - expected) * g).sum() / 1e-6
        assert inner(leaf.grad, direction) == pytest.approx(slope, abs=1e-4)
    assert filled > 200


def draw_convolution(random, channels=None):
    groups, deformable_groups = random.choice([1, 1, 2], 2).tolist()
    channels = 2 * (channels or random.choice([1, 3, 21]))
    kernel, stride, dilation = (random.integers(1, 3, 2) for _ in range(3))
    padding, size = random.integers(0, 2, 2), random.integers(3, 5, 2)
    windows = (size + 2 * padding - (kernel - 1) * dilation - 1) // stride + 1
    taps = deformable_groups * kernel.prod()
    shapes = [(2, channels, *size), (2, 2 * taps, *windows), (4, channels // groups, *kernel)]
    arrays = [random.normal(size=shape) for shape in [*shapes, (2, taps, *windows)]]
    settings = [stride.tolist(), padding.tolist(), dilation.tolist(), deformable_groups, groups]
    return [each.astype("float32").astype(float) for each in arrays], settings


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_deformable_conv_and_its_gradients(dtype, device):
    random = np.random.default_rng(0)
    for layout in ["contiguous", "channels last", "strided"] * 3:
        arrays, settings = draw_convolution(random)
        leaves = [to_tensor(each.astype(dtype), device).requires_grad_() for each in arrays]
        out = ops.deformable_conv(*(in_layout(each, layout) for each in leaves), *settings)
        expected = regions.deformable_conv(*arrays, *settings)
        assert out.is_contiguous()
        np.testing.assert_allclose(to_array(out), expected, rtol=0, atol=TOLERANCES[dtype])

        g = random.normal(size=out.shape)
        out.backward(to_tensor(g.astype(dtype), device))
        for position, leaf in enumerate(leaves):
            moved, direction = list(arrays), random.normal(size=leaf.shape)
            moved[position] = arrays[position] + 1e-8 * direction
            slope = ((regions.deformable_conv(*moved, *settings) - expected) * g).sum() / 1e-8
            assert inner(leaf.grad, direction) == pytest.approx(slope, abs=1e-3)


def test_deformable_conv_without_a_mask_and_in_aten():
    arrays, settings = draw_convolution(np.random.default_rng(1))
    tensors = tuple(map(to_tensor, arrays[:3]))
    expected = regions.deformable_conv(*arrays[:3], None, *settings)
    np.testing.assert_allclose(ops.deformable_conv(*tensors, None, *settings), expected, atol=1e-12)
    x, points = torch.randn(2, 6, 3, 4).double(), 2 * torch.randn(2, 30, 2, 3).double()
    torch.testing.assert_close(
        ops._composite_sample_points(x, points), ops.sample_points(x, points)
    )


def test_roi_pools_bins_follow_the_device(device):
    # In float32, 57 / 7 * 7 is just over 57, which gives the last bin a 58th pixel.
    x = torch.arange(64.0, device=device).reshape(1, 1, 1, 64)
    boxes = torch.tensor([[0.0, 0, 56, 0]], device=device)
    out = ops.roi_pool(x, boxes, torch.tensor([1]), 1, 7)
    assert out[0, 0, 0, -1].item() == {"cpu": 57, "cuda": 56}[device]


def test_roi_align_of_a_box_far_larger_than_the_map(device):
    x, boxes, counts = np.ones((1, 1, 3, 4)), np.array([[-3000.2, -50.3, 2000.6, 70.1]]), [1]
    out = ops.roi_align(*(to_tensor(each, device) for each in (x, boxes, counts)), 2, 2)
    expected = regions.roi_align(x, boxes, counts, 2, 2, 1, -1, False)
    np.testing.assert_allclose(to_array(out), expected, rtol=1e-9)
    assert expected.any()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("name", "settings"),
    [*((name, ()) for name in POOLS), ("roi_align", (2, True)), ("roi_align", (-1, True))],
)
def test_no_box_reaches_outside_the_map(name, settings, dtype, device):
    boxes = to_tensor(np.random.default_rng(0).choice(EXTREMES, (150, 4)).astype(dtype), device)
    around = torch.full((3, 4, 9, 9), torch.nan, dtype=boxes.dtype, device=device)
    x = around[1:2, :, 3:6, 3:6].fill_(1).detach().requires_grad_()
    out = getattr(ops, name)(x, boxes, torch.tensor([150]), 2, 2, 1.0, *settings)
    assert 0 <= out.min() <= out.max() <= 1.0001
    out.sum().backward()
    assert x.grad.sum().item() == pytest.approx(out.sum().item(), abs=1e-3)


def test_no_offset_reaches_outside_the_map(device):
    offset = np.random.default_rng(0).choice(EXTREMES, (20, 2, 3, 3)).astype("float32")
    offset = to_tensor(offset, device).requires_grad_()
    x = torch.ones(20, 1, 3, 3, device=device, requires_grad=True)
    out = ops.deformable_conv(x, offset, torch.ones(1, 1, 1, 1, device=device))
    assert set(out.flatten().tolist()) == {0, 1}
    out.sum().backward()
    assert x.grad.sum().item() == out.sum().item()
    assert offset.grad.isfinite().all()


@pytest.mark.parametrize(
    ("shape", "counts"),
    [((2, 4, 3, 3), [0, 0]), ((0, 4, 3, 3), []), ((1, 0, 3, 3), [2]), ((1, 4, 0, 3), [2])],
)
@pytest.mark.parametrize("name", POOLS)
def test_pooling_of_nothing(name, shape, counts, device):
    x = torch.ones(shape, device=device, requires_grad=True)
    boxes = torch.ones(sum(counts), 4, device=device)
    out = getattr(ops, name)(x, boxes, torch.tensor(counts, dtype=torch.int32), 2, 2)
    channels = shape[1] // 4 if name == "psroi_pool" else shape[1]
    assert torch.equal(out, x.new_zeros(len(boxes), channels, 2, 2))
    assert torch.equal(torch.autograd.grad(out.sum(), x)[0], torch.zeros_like(x))


def test_deformable_conv_of_no_images(device):
    x, weight = torch.ones(0, 2, 3, 3, device=device), torch.ones(5, 2, 2, 2, device=device)
    out = ops.deformable_conv(x.requires_grad_(), x.new_ones(0, 8, 2, 2), weight.requires_grad_())
    assert out.shape == (0, 5, 2, 2)
    out.sum().backward()
    assert not weight.grad.any()


def call_of(name, device="cpu", channels=None):
    """A function of the tensors that get gradients, and those tensors."""
    random = np.random.default_rng(3)
    if name == "deformable_conv":
        arrays, settings = draw_convolution(random, channels or 1)
        fixed = []
    else:
        x, *fixed, settings = draw_pool(name, random, channels or 1)
        arrays = [x]
    fixed = [to_tensor(each, device) for each in fixed]
    leaves = [to_tensor(each, device).requires_grad_() for each in arrays]
    return lambda *tensors: getattr(ops, name)(*tensors, *fixed, *settings), leaves


@pytest.mark.parametrize("name", [*POOLS, "deformable_conv"])
def test_tangents_and_second_derivatives(name):
    call, leaves = call_of(name)
    assert torch.autograd.gradcheck(call, leaves, check_forward_ad=True, fast_mode=True)
    if name in POOLS:
        assert torch.autograd.gradgradcheck(call, leaves, fast_mode=True)
        return
    gradients = torch.autograd.grad(call(*leaves).sum(), leaves, create_graph=True)
    with pytest.raises(RuntimeError, match="deformable_conv has no second derivative"):
        gradients[1].sum().backward()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", POOLS)
def test_pooling_of_a_half_type_computes_in_float32(name, dtype, device):
    call, (x,) = call_of(name, device)
    x = x.detach().to(dtype).requires_grad_()
    with torch.autocast(device, dtype):
        out = call(x)
    assert torch.equal(out, call(x.float()).to(dtype))
    assert torch.autograd.grad(out.sum(), x)[0].dtype == dtype


@pytest.mark.parametrize("autocast", [False, True])
def test_deformable_conv_keeps_positions_out_of_half_types(autocast, device):
    # bfloat16 cannot hold 299.25. The last window reads a quarter of the way to pixel 300.
    x = torch.zeros(1, 1, 1, 301, dtype=torch.bfloat16, device=device)
    x[..., 300] = 8
    offset = torch.zeros(1, 2, 1, 301, dtype=x.dtype, device=device)
    offset[:, 1] = 0.25
    weight = torch.ones(1, 1, 1, 1, dtype=torch.float32 if autocast else x.dtype, device=device)
    with torch.autocast(device, x.dtype, enabled=autocast):
        out = ops.deformable_conv(x, offset.requires_grad_(), weight)
    assert (out.dtype, out[0, 0, 0, 298:].tolist()) == (x.dtype, [0, 2, 6])
    out.sum().backward()
    assert offset.grad[0, 1, 0, 298:].tolist() == [0, 8, -8]


@contextlib.contextmanager
def setting(change, value, old):
    change(value)
    try:
        yield
    finally:
        change(old)


@pytest.mark.parametrize("name", ["roi_align", "psroi_pool", "deformable_conv"])
def test_the_cpus_results_do_not_depend_on_its_threads(name):
    call, leaves = call_of(name, channels=37)
    if name == "deformable_conv":  # without the matrix product, whose sums do
        call, leaves = (
            ops.sample_points,
            [leaves[0], torch.rand(2, 99, 1, 3).double().requires_grad_()],
        )
    results = []
    for threads in (1, 3):
        with setting(torch.set_num_threads, threads, torch.get_num_threads()):
            out = call(*leaves)
            results.append([out, *torch.autograd.grad(out.square().sum(), leaves)])
    assert all(map(torch.equal, *results))


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["roi_align", "psroi_pool", "deformable_conv"])
def test_atomic_gradients_are_refused_where_determinism_is_asked_for(name):
    call, leaves = call_of(name, "cuda")
    out = call(*leaves)
    with (
        setting(torch.use_deterministic_algorithms, True, False),
        pytest.raises(RuntimeError, match=r"paddle_compat::\w+_grad does not have a deterministic"),
    ):
        out.sum().backward()


POOL = {"x": torch.ones(2, 4, 3, 3), "boxes": torch.ones(3, 4), "boxes_num": torch.tensor([1, 2])}
CONVOLUTION = {
    "x": torch.ones(1, 4, 3, 3),
    "offset": torch.ones(1, 8, 2, 2),
    "weight": torch.ones(2, 4, 2, 2),
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": torch.ones(4, 3, 3)}, "x must have 4 axes"),
        ({"x": POOL["x"].long()}, "x must be float32"),
        ({"boxes": torch.ones(3, 5)}, "boxes must have 4 numbers for each box"),
        ({"boxes_num": torch.ones(2)}, "boxes_num must hold integers"),
        ({"boxes_num": torch.tensor([3])}, r"boxes_num must have the batch's shape \[2\]"),
        ({"boxes_num": torch.tensor([1, 1])}, r"share out 3 boxes .* it is \[1, 1\]"),
        ({"boxes_num": torch.tensor([4, -1])}, "share out 3 boxes"),
        ({"boxes_num": torch.tensor([2, 2**63 - 1])}, "share out 3 boxes"),
        ({"pooled_height": 0}, "pooled_height must be from 1"),
        ({"pooled_width": 2**40}, "pooled_width must be from 1"),
    ],
)
@pytest.mark.parametrize("name", POOLS)
def test_pooling_refuses(name, change, message):
    with pytest.raises(RuntimeError, match=f"paddle_compat::{name}.*{message}"):
        getattr(ops, name)(**POOL | change)


def test_what_only_one_kind_of_pooling_refuses():
    with pytest.raises(RuntimeError, match=r"sampling_ratio must be from .* to 64"):
        ops.roi_align(**POOL, sampling_ratio=2**30)
    with pytest.raises(RuntimeError, match="a multiple of the 3 bins"):
        ops.psroi_pool(**POOL, pooled_width=3)
    with pytest.raises(RuntimeError, match=r"out_grad must have the result's shape \[3, 4, 1, 1\]"):
        ops.roi_align_grad(torch.ones(1, 4, 1, 1), [2, 4, 3, 3], POOL["boxes"], POOL["boxes_num"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"offset": torch.ones(8, 2, 2)}, "offset must have 4 axes"),
        ({"offset": torch.ones(1, 8, 3, 3)}, r"offset must have .* \[1, 8, 2, 2\]"),
        ({"mask": torch.ones(1, 8, 2, 2)}, r"mask must have .* \[1, 4, 2, 2\]"),
        ({"weight": torch.ones(2, 4, 2, 2).long()}, "weight must be float32"),
        ({"groups": 2}, "does not suit 4 channels in 2 groups"),
        ({"groups": 0}, "groups must be from 1"),
        ({"deformable_groups": 3}, "cannot form 3 deformable groups"),
        ({"stride": 0}, "stride must be one or two numbers from 1"),
        ({"padding": 2**62}, "padding must be one or two numbers from 0"),
    ],
)
def test_deformable_conv_refuses(change, message):
    with pytest.raises(RuntimeError, match=f"paddle_compat::deformable_conv: .*{message}"):
        ops.deformable_conv(**CONVOLUTION | change)


class SecondStage(torch.nn.Module):
    """Each operator of this file, on as many boxes as the data decide."""

    def forward(self, x, offset, weight, boxes):
        ops = torch.ops.paddle_compat
        x = ops.deformable_conv(x, offset, weight, None, [1, 1], [1, 1])
        boxes = boxes.index_select(0, ops.nms(boxes, 0.5))
        counts = boxes.new_full([1], boxes.size(0), dtype=torch.int64)
        return (
            ops.roi_align(x, boxes, counts, 2, 2),
            ops.roi_pool(x, boxes, counts, 2, 2),
            ops.psroi_pool(x, boxes, counts, 2, 2),
        )


@pytest.mark.slow
@pytest.mark.parametrize("way", dynamic.WAYS)
def test_sizes_stay_dynamic_and_gradients_stay_the_same(way):
    def draw(height, width, count):
        shapes = [(1, 2, height, width), (1, 18, height, width), (4, 2, 3, 3)]
        corner = 3 * torch.rand(count, 2)
        boxes = torch.cat([corner, corner + 2], 1)
        return (*(torch.randn(shape, requires_grad=True) for shape in shapes), boxes)

    def both_passes(module, arguments):
        results = module(*arguments)
        return results, torch.autograd.grad(sum(each.sum() for each in results), arguments[:3])

    module = dynamic.converted(way, SecondStage(), draw(5, 6, 9), [[2, 3], [2, 3], [], [0]])
    for arguments in (draw(5, 6, 9), draw(7, 8, 12)):
        expected = both_passes(SecondStage(), arguments)
        torch.testing.assert_close(both_passes(module, arguments), expected)
