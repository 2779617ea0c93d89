"""The check that `convert` makes keeps each correct result, and no wrong one."""

import copy
import functools

import numpy as np
import pytest
import torch

from paddle_compat._commands import exporting
from parity.converters import replay
from support import models, weights
from support.commands import run_command

PIR = models.CLASSIFIERS[1]
# tests/live/weight_files_in_paddle.py describes these three.
WARP, SEGMENTER, SELECTOR = (
    weights.FOLDER / "3.3.1" / name for name in ("warp", "segmenter", "selector")
)


@pytest.fixture
def command(capfd):
    return functools.partial(run_command, capfd)


@pytest.fixture
def convert(command, tmp_path, monkeypatch):
    """Converts to a form whose result is `compute(model, x)`. Only a success replaces the file."""

    def run(path, compute, fails=False):
        def write(job, draft):
            draft.write_text("new")
            return functools.partial(compute, job.model)

        monkeypatch.setitem(exporting.FORMS, ".pt2", exporting.Form("a made-up form", write))
        out = tmp_path / "out.pt2"
        out.write_text("old")
        printed = command("convert", path, out, fails=fails)
        assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old" if fails else "new")
        return printed

    return run


def in_float64(model, x):
    result = copy.deepcopy(model).double()(x.double())
    return result.float() if result.is_floating_point() else result


def summed_backwards(model, x):
    """The Segmenter's classes, by NumPy in float32, with roundings that the check has not seen."""
    weight = next(each for each in model.parameters() if each.dim() == 2).detach().numpy()
    scores = sum(x.numpy()[:, [n]] * weight[n] for n in reversed(range(8)))
    return torch.from_numpy(scores.argmax(1))


def as_many_rows(model, x):
    """Other roundings choose other rows, and their number may happen to be the same."""
    rows, count = summed_backwards(model, x).nonzero(), len(model(x))
    return torch.cat([rows, rows[-1:].expand(count, 1)])[:count]


@pytest.mark.parametrize(
    ("path", "compute"),
    [
        (WARP, in_float64),
        (WARP, lambda model, x: 2 * model(x) - in_float64(model, x)),
        (SEGMENTER, in_float64),
        (SEGMENTER, summed_backwards),
        (SELECTOR, lambda model, x: summed_backwards(model, x).nonzero()),
        (SELECTOR, as_many_rows),
    ],
)
def test_a_result_that_only_rounds_otherwise_is_kept(convert, path, compute):
    assert "is sensitive to rounding" in convert(path, compute)


@pytest.mark.slow
def test_onnxruntimes_rounding_is_no_fault(command, tmp_path):
    assert "is sensitive to rounding" in command("convert", WARP, tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").exists()


def with_first(result, change):
    result = result.clone()
    result.view(-1)[0] = change(result.view(-1)[0])
    return result


def full_disk(result):
    raise OSError(28, "No space left on device")


@pytest.mark.parametrize(
    ("path", "fault", "message"),
    [
        (PIR.folder, lambda y: y + 0.0002, "is off by 0.0002"),
        (PIR.folder, lambda y: y * torch.nan, "is off by nan"),
        (PIR.folder, lambda y: y.double(), "is torch.float64 [2, 5] in place of torch.float32"),
        (PIR.folder, lambda y: y[:, 1:], "is torch.float32 [2, 4] in place of"),
        (PIR.folder, lambda y: y.reshape(2, 5), "(--static gives up other sizes) it does not run"),
        (PIR.folder, full_disk, "No space left on device"),
        (WARP, lambda y: y + 0.005, "is off by 0.005"),
        (WARP, lambda y: y * 0.99, "is off by"),
        (WARP, lambda y: y.round(decimals=2), "is off by"),
        (WARP, lambda y: with_first(y, lambda value: value + 0.02), "is off by 0.02"),
        (WARP, lambda y: with_first(y, lambda value: torch.inf), "is off by inf"),
        (SEGMENTER, lambda y: with_first(y, lambda value: 1 - value), "is off by 1"),
        (SELECTOR, lambda y: y + 1, "is off by 1"),
        (SELECTOR, lambda y: y[1:] + 1, "in place of"),
        (SELECTOR, lambda y: y[::2], "in place of"),
        (SELECTOR, lambda y: y[:, 0], "in place of"),
    ],
)
def test_a_faulty_export_leaves_the_old_file(convert, path, fault, message):
    assert message in convert(path, lambda model, x: fault(model(x)), fails=True)


def test_a_check_that_shows_little_says_so(command, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 3, 8, 8)))
    options = ["--outputs", "image", "--input", tmp_path / "x.npy"]
    assert "is empty or near 0" in command("convert", PIR.folder, tmp_path / "out", *options)


def test_counts_of_boxes_need_no_example(command, tmp_path):
    """They must add up to the number of boxes, which random counts seldom do."""
    replay.unpack("regions/roi_align_float32/3.3.1", tmp_path)
    model = replay.Recorded(tmp_path / "regions/roi_align_float32/3.3.1").model
    printed = command("convert", model, tmp_path / "source")
    assert printed.count("the largest difference is 0,") == 2
    too_few = ("--input", "x1=5,4", "--input", "x2=2")
    refusal = command("convert", model, tmp_path / "other", *too_few, fails=True)
    assert "or values with --input NAME=FILE.npy" in refusal
