"""Only an eager call runs the fused graph. See Note [Plain and fused graphs]."""

import copy
import operator

import pytest
import torch
from torch import fx
from torch.overrides import TorchFunctionMode

import paddle_compat
from paddle_compat import nn
from paddle_compat._commands import exporting
from paddle_compat._files.saved_model import SavedModel
from support import models, skips, stored
from support.stored import FUSED

pytestmark = pytest.mark.every_torch

ops = torch.ops.paddle_compat
SAMPLE = models.CLASSIFIERS[0]


def loaded():
    """The classifier, with one of PP-OCRv4's chains after it. The chain changes no value."""
    model = models.without_dropout(SAMPLE.load())
    output = model.graph.output_node()
    (result,) = output.args
    with model.graph.inserting_before(output):
        for name, function, value in [("one", operator.mul, 1.0), ("zero", operator.add, 0.0)]:
            model.register_buffer(name, torch.tensor([value]))
            result = model.graph.call_function(function, (result, model.graph.get_attr(name)))
    output.args = (result,)
    model.recompile()
    return model


def optimized():
    return paddle_compat.optimize(loaded())


FUSIONS = {
    loaded: {"_batch_norm_epilogue", "fused_conv2d", "scale_shift"},
    optimized: {"fused_conv2d", "scale_shift"},
}
each_model = pytest.mark.parametrize("make", FUSIONS)


def fusions_run_by(model):
    names = set()

    class Calls(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            names.add(str(function).removeprefix("paddle_compat."))
            return function(*args, **kwargs or {})

    with Calls():
        model(*SAMPLE.inputs())
    return names & {*FUSED, "_batch_norm_epilogue"}


def assert_is_plain(file):
    assert "conv2d" in stored.operators_in(file)
    assert not any(name in FUSED or name.startswith("_") for name in stored.operators_in(file))


@each_model
@pytest.mark.parametrize("duplicate", [lambda model: model, copy.deepcopy, stored.pickled])
def test_an_eager_call_is_fused(make, duplicate):
    model = duplicate(make())
    assert fusions_run_by(model) == fusions_run_by(model.forward) == FUSIONS[make]
    assert not any(name in model.code for name in FUSED)
    SAMPLE.assert_outputs_match(model)


def test_an_edit_of_the_graph_reaches_an_eager_call():
    model = loaded()
    (softmax,) = (node for node in model.graph.nodes if "softmax" in node.name)
    softmax.replace_all_uses_with(softmax.args[0])
    model.recompile()
    SAMPLE.assert_outputs_match(lambda x: model(x).softmax(-1))


@each_model
def test_a_pickle(make):
    file = stored.saved(torch.save, make())
    assert_is_plain(file)
    assert stored.private_modules_in(file) == set()


def test_a_pickle_of_a_part_that_refers_to_the_model():
    model = loaded()
    model.stem.owner = [model]
    SAMPLE.assert_outputs_match(stored.pickled(model.stem).owner[0])


@each_model
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "wrap", [lambda model: model, torch.nn.Sequential], ids=["alone", "inside"]
)
@pytest.mark.filterwarnings("ignore:No complete tensor")  # torch says so of any strided weight
def test_an_exported_program(make, strict, wrap):
    program = torch.export.export(wrap(make()), SAMPLE.inputs(), strict=strict)
    assert_is_plain(stored.saved(torch.export.save, program))
    torch.testing.assert_close(program.module()(*SAMPLE.inputs()), SAMPLE.outputs()[0])


@each_model
def test_an_fx_graph_around_it(make):
    traced = fx.symbolic_trace(torch.nn.Sequential(make()))
    assert "ops.paddle_compat.conv2d" in traced.code
    assert not any(name in traced.code for name in FUSED)


def script(model):
    return torch.jit.script(model)


def trace(model):
    return torch.jit.trace(model, SAMPLE.inputs())


@skips.needs_torchscript
@pytest.mark.parametrize("compile_", [script, trace])
@pytest.mark.parametrize(
    "wrap", [lambda model: model, torch.nn.Sequential], ids=["alone", "inside"]
)
@each_model
def test_torchscript_is_fused_only_if_optimized(make, wrap, compile_):
    model = wrap(make())
    file = stored.saved(torch.jit.save, compile_(model))
    names = stored.operators_in(file)
    assert names & FUSED == (FUSIONS[make] if make is optimized else set())
    assert ("conv2d" in names) == (make is loaded)
    assert not any(name.startswith("_") for name in names)
    SAMPLE.assert_outputs_match(torch.jit.load(file))
    assert fusions_run_by(model) == FUSIONS[make]


@pytest.mark.parametrize("suffix", [pytest.param(".pt", marks=skips.needs_torchscript), ".pt2"])
def test_what_convert_writes(suffix, tmp_path):
    out, program = tmp_path / f"model{suffix}", SavedModel("convert", SAMPLE.graph).program
    exporting.convert(SAMPLE.load(), program, exporting.FORMS[suffix], out, [], (), None)
    assert_is_plain(stored.saved(lambda path, file: file.write(path.read_bytes()), out))


@pytest.mark.parametrize(
    "package", [paddle_compat, nn, paddle_compat.optim, paddle_compat.optimizer]
)
def test_public_classes_have_a_public_module(package):
    members = [getattr(package, name) for name in package.__all__]
    homes = {each.__module__ for each in members if isinstance(each, type)}
    assert {home for home in homes if not home.startswith("torch")} == {package.__name__}


def test_a_pickled_layer_and_its_optimizer_name_no_private_module():
    attr = paddle_compat.ParamAttr(
        initializer=torch.nn.init.ones_, regularizer=paddle_compat.L2Decay(0.1)
    )
    layer = nn.Linear(2, 2, weight_attr=attr)
    optimizer = paddle_compat.optim.RMSProp(paddle_compat.optim.param_groups(layer, 0.1), 0.1)
    assert stored.private_modules_in(stored.saved(torch.save, (attr, layer, optimizer))) == set()
