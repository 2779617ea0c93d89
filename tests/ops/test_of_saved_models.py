"""Bad arguments to operators that only loaded models call. The converters' tests have the rest."""

import pytest
import torch

import paddle_compat  # noqa: F401

ops = torch.ops.paddle_compat
CLIP, VOLUME, KERNEL = torch.ones(4, 2, 1, 1), torch.ones(1, 1, 2, 3, 3), torch.ones(1, 1, 2, 2, 2)
IDS = torch.zeros(3, 1, 2, dtype=torch.int64)
MATRIX, U, V = torch.ones(2, 3), torch.ones(2), torch.ones(3)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("conv3d", (CLIP, KERNEL), "x must have 5 axes"),
        ("conv3d", (VOLUME, KERNEL, None, [1, 1]), "stride must be one or three numbers"),
        ("conv3d", (VOLUME, KERNEL, None, 1, [1, 1]), "padding must be 1, 3 or 6 numbers"),
        (
            "conv3d_transpose",
            (VOLUME, KERNEL, None, 2, [0], "EXPLICIT", 1, 1, "NCHW", 0, [9, 6, 6]),
            "output_size must have a depth from 4 to 5",
        ),
        ("max_pool3d", (VOLUME, 3, 1), "the window's depth is 3, but x's is only 2"),
        ("avg_pool3d", (VOLUME, 0), "kernel_size must be one or three numbers of at least 1"),
        ("temporal_shift", (CLIP, 0), "seg_num must be positive"),
        ("temporal_shift", (CLIP, 3), "the batch of 4 is not a multiple of seg_num"),
        ("temporal_shift", (CLIP, 2, float("nan")), "shift_ratio must be from 0 to 0.5"),
        ("gather_tree", (IDS, IDS[1:]), "parents.*ids'"),
        ("gather_tree", (IDS, IDS + 2), "out of bounds"),
        ("spectral_norm", (MATRIX, V, V), "a column's"),
        ("spectral_norm", (MATRIX, U, V, 2), "axis must be from -2 to 1"),
        ("spectral_norm", (MATRIX, U, V, 0, 2**40), "power_iters must be from 0 to 1000"),
        ("seeded_draws", (IDS, "normal", 1), "int64"),
        ("seeded_draws", (U, "cauchy", 1), "distribution must be one of uniform, normal"),
    ],
)
def test_a_bad_argument(name, arguments, message):
    with pytest.raises((RuntimeError, IndexError), match=message):
        getattr(ops, name)(*arguments)
