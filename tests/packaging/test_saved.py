"""Files and schemas from every release still load and give the same answers."""

import pytest
import torch

import paddle_compat
from support import saved, skips

pytestmark = pytest.mark.every_torch
each_release = pytest.mark.parametrize(
    "folder", sorted(saved.FOLDER.iterdir()), ids=lambda p: p.name
)


def check(model):
    # By hand: x = 1 lies on clip's bound, and 2.5 passes through two halvings.
    x = torch.tensor([[1.0, 2.5]], requires_grad=True)
    out = model(x)
    out.sum().backward()
    assert (out.tolist(), x.grad.tolist()) == ([[1, 2.125]], [[0, 0.25]])


@each_release
def test_state_dict(folder):
    model = saved.Model(scale=3.0)
    model.load_state_dict(torch.load(folder / "state.pt"))
    check(model)


@each_release
def test_pickled_layers(folder):
    model = saved.Model(scale=3.0)
    for name, layer in torch.load(folder / "layers.pt", weights_only=False).items():
        setattr(model, name, layer)
    check(model)


@each_release
def test_pickled_fx_graph(folder):
    check(torch.load(folder / "graph.pt", weights_only=False))


def test_a_pickled_fx_graph_of_a_layer_with_optional_arguments():
    """`symbolic_trace(nn.Clip(torch.tensor(1.0), 4.0))`, which imports `_either` from `nn`."""
    clip = torch.load(saved.FOLDER / "0.2.0/clip_graph.pt", weights_only=False)
    x = torch.tensor([0.0, 3.0, 5.0])
    assert (clip(x).tolist(), clip(x, max=2.0).tolist()) == ([1, 3, 4], [1, 2, 2])


@skips.needs_torchscript
@each_release
def test_torchscript_archive(folder):
    check(torch.jit.load(folder / "script.pt"))


@each_release
def test_exported_program(folder):
    check(torch.export.load(folder / "program.pt2").module())


@each_release
def test_schemas(folder):
    lines = (folder / "schemas.txt").read_text().splitlines()
    current = {(schema.name, schema.overload_name): schema for schema in saved.schemas()}
    # The one default that has changed. On the CPU the two mean the same.
    amended = [
        line.replace('running_variance="biased"', 'running_variance="auto"') for line in lines
    ]
    for old in map(torch._C.parse_schema, amended):
        if old.name in ("paddle_compat::chain", "paddle_compat::chain_grad"):
            continue  # only an eager call reached these two, so no file names them
        assert current[old.name, old.overload_name].is_backward_compatible_with(old), old
    assert folder.name != paddle_compat.__version__ or lines == saved.schema_lines()
