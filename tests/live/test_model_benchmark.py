"""The benchmark's literal graph is the model that it stands for."""

import pytest
import torch

from benchmarks.models import literal, sides
from parity.models import MODELS, judge
from parity.models.exports import Export


@pytest.mark.parametrize("name", ["ocr_det", "ocr_rec", "ocr_cls", "mobilenet_v3_small"])
def test_the_literal_graph_gives_paddles_outputs_with_stock_operators(name):
    model = literal.load(str(sides.files("literal", sides.Job(name, "inference"))), "saved")
    assert "paddle_compat." not in model.code
    assert all(type(each) in (torch.nn.Module, torch.nn.Dropout) for each in model.children())
    answers = Export(MODELS[name], sides.WRITER).answers(paddles={})
    assert judge.outputs(MODELS[name], model, answers).is_met
