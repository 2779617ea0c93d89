"""Saved models in ONNX. `make parity WHAT=converters ARGS='--replay --torch'` tries every case."""

import functools
import re

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from parity.converters import replay
from support.commands import run_command
from support.onnx import in_onnxruntime

pytestmark = pytest.mark.slow


@pytest.fixture
def command(capfd):
    return functools.partial(run_command, capfd)


@pytest.fixture
def recorded(tmp_path):
    def unpack(name):
        replay.unpack(name, tmp_path)
        return replay.Recorded(tmp_path / name)

    return unpack


def outputs_of(path, x):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: x})


@pytest.mark.parametrize(
    "name",
    [
        "control_flow/appended/2.6.2",
        pytest.param("detection/nms3_pixels/3.3.1", marks=pytest.mark.every_torch),
        "detection/nms3_proper/2.6.2",
        "detection/matrix_nms_limits/2.6.2",
        "regions/roi_align_float32/3.3.1",
    ],
)
def test_it_gives_paddles_answers_at_two_sizes(recorded, name):
    recorded(name).check_onnx_in_float32()


def test_float16_keeps_its_normalisations_in_float32(recorded):
    recorded("normalization/float16_with_float32_weights/2.6.2").check_onnx()


@pytest.mark.every_torch
def test_a_loop_whose_state_grows_runs_for_any_number_of_steps(recorded, command, tmp_path):
    """The inputs of the check are too long for it to run at all."""
    model, out = recorded("control_flow/growing/3.3.1").model, tmp_path / "out.onnx"
    assert "These inputs skip while_.body" in command("convert", model, out, "--input", "12,3")
    for rows in (9, 7, 1):
        x = np.linspace(-1, 1, 3 * rows).reshape(rows, 3)
        expected = x * 2
        while len(expected) < 9:
            expected = np.concatenate([expected, np.tanh(expected[-2:])])
        np.testing.assert_allclose(outputs_of(out, x)[0], expected * 2, atol=1e-6)


@pytest.mark.every_torch
def test_torchs_own_export_takes_lengths_and_any_number_of_steps(recorded):
    case = recorded("recurrent/LSTM_lengths_eval/2.6.2")
    calls = [[x.float() if x.dim() > 1 else x for x in case.arguments(run)] for run in case.runs]
    axes = [{n: torch.export.Dim.AUTO for n, size in enumerate(x) if size < 0} for x in case.shapes]
    exported = in_onnxruntime(case.module().float(), tuple(calls[0]), dynamic_shapes=axes)
    for arguments, run in zip(calls, case.runs, strict=True):
        results = [torch.tensor(y).double() for y in exported(*(x.numpy() for x in arguments))]
        case.compare_outputs(results, run, at_least=1e-5)


def test_an_opset_that_is_too_low_is_answered_with_the_lowest(recorded, command, tmp_path):
    case, out = recorded("normalization/LayerNorm_axes/2.6.2"), tmp_path / "out.onnx"
    refusal = command("convert", case.model, out, "--opset", 1, fails=True)
    lowest = int(re.search(r"the lowest that works is (\d+)", refusal)[1])
    assert lowest <= 11  # though LayerNormalization came with 17
    assert not out.exists()
    command("convert", case.model, out, "--opset", lowest)
    assert [(each.domain, each.version) for each in onnx.load(out).opset_import] == [("", lowest)]
    for run in case.runs:
        case.compare_outputs(list(map(torch.tensor, outputs_of(out, *run["inputs"]))), run, 1e-5)


@pytest.mark.parametrize(
    ("name", "suffix", "operator"),
    [
        ("activations/special/2.6.2", ".onnx", "lgamma"),
        ("control_flow/growing/3.3.1", ".pt2", "while"),
        ("recurrent/GRU/2.6.2", ".pt2", "rnn"),
    ],
)
def test_a_refusal_names_the_operator_and_the_part_before_it(
    recorded, command, tmp_path, name, suffix, operator
):
    model = recorded(name).model
    refusal = command("convert", model, tmp_path / f"out{suffix}", fails=True)
    assert refusal.startswith(f"error: the '{operator}' that computes")
    if operator == "while":
        outputs = refusal.partition("pass --outputs ")[2].split()
        command("convert", model, tmp_path / f"out{suffix}", "--outputs", *outputs)


def test_torchs_own_export_sends_control_flow_to_convert(recorded):
    model = recorded("control_flow/cond/2.6.2").module()
    with pytest.raises(torch.onnx.OnnxExporterError, match="paddle_compat convert MODEL"):
        torch.onnx.export(model, (torch.ones(2, 3).double(),), verbose=False)
