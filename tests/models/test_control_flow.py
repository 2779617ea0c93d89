"""Branches and loops, beyond the values and gradients that test_operators.py compares."""

import copy
import re
import runpy

import numpy as np
import pytest
import torch
from torch.optim.swa_utils import update_bn

import paddle_compat
from paddle_compat import nn
from paddle_compat._files import program
from paddle_compat._models import source
from parity.converters import replay
from support import graphs, skips, stored
from support.models import CONTROL_FLOW

both_formats = pytest.mark.parametrize("release", ["2.6.2", "3.3.1"])
NAMES = replay.names("control_flow")


@pytest.fixture
def recorded(tmp_path):
    def unpack(name, release="3.3.1"):
        replay.unpack(f"control_flow/{name}/{release}", tmp_path)
        return replay.Recorded(tmp_path / f"control_flow/{name}/{release}")

    return unpack


def layers(model, kind):
    return [each for each in model.modules() if isinstance(each, kind)]


@both_formats
def test_an_if_else_is_one_submodule_with_pythons_if(recorded, release):
    (branch,) = layers(recorded("if_else", release).module(), paddle_compat.If)
    assert re.search(r"if bool\(condition\):\n +return self.true_branch\(", branch.code)
    assert "torch.exp" in branch.false_branch.code
    assert "torch.exp" not in branch.true_branch.code


@both_formats
def test_only_the_blocks_on_the_path_are_called(recorded, release):
    case, calls = recorded("convolutions", release), []
    model = case.module()
    for name, block in model.named_modules():
        if isinstance(block, paddle_compat.Block):
            block.register_forward_hook(lambda *_, name=name: calls.append(name.split(".")[1]))
    case.check_values(model)
    assert calls == ["false_branch", *["body"] * 2, "true_branch", *["body"] * 3]


@both_formats
def test_each_weight_has_one_key_and_goes_back_to_paddle(recorded, release, tmp_path):
    case = recorded("convolutions", release)
    model = stored.pickled(case.module())
    assert len(model.state_dict()) == len(case.parameters)
    graph = paddle_compat.save_model(model, f"{tmp_path}/saved/")
    for file in graph.parent.iterdir():
        assert file.read_bytes() == (case.model / file.name).read_bytes()
    (loop,) = layers(model, paddle_compat.While)
    loop.body.graph.output_node().args = (loop.body.graph.output_node().args[0][::-1],)
    with pytest.raises(ValueError, match=r"its layer 'while_\.body' has changed"):
        paddle_compat.save_model(model, tmp_path / "edited")


@both_formats
def test_layers_in_blocks_follow_the_mode(recorded, release):
    case = recorded("decoder", release)
    model, inputs = case.module(), case.arguments(case.runs[1])
    torch.manual_seed(0)
    assert not torch.equal(model.train()(*inputs), model(*inputs))
    case.check_values(paddle_compat.optimize(model))
    case.check_values(model.eval())

    trained = recorded("convolutions_training", release)
    trained.check_everything(recorded("convolutions_training", release).module().eval().train())
    model = trained.module().eval()
    before = copy.deepcopy(model.state_dict())
    model(*trained.arguments(trained.runs[1]))
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("duplicate", [lambda model: model, stored.pickled])
def test_update_bn_reaches_the_blocks(recorded, duplicate):
    """Each batch takes another branch, and both branches call the shared layer."""
    case = recorded("convolutions_training", "2.6.2")
    model = duplicate(case.module())
    small, large = (case.arguments(run)[0] for run in case.runs)
    update_bn([small, large], model)
    state = {key: value.numpy() for key, value in model.state_dict().items()}
    weight, bias = state["shared.0.weight"][:, :, 0, 0], state["shared.0.bias"]
    means = [weight @ x.numpy().mean((0, 2, 3)) + bias for x in (small * small, large)]
    np.testing.assert_allclose(state["shared.1._mean"], np.mean(means, 0))
    model.load_state_dict(case.module().state_dict())
    case.check_everything(model)  # with the file's momentum again


def test_synchronising_reaches_the_blocks(recorded, monkeypatch):
    from paddle_compat._models import batch_norms

    case, calls = recorded("convolutions_training"), []
    across_ranks = batch_norms.batch_norm_across_ranks
    monkeypatch.setattr(
        batch_norms, "batch_norm_across_ranks", lambda **x: calls.append(x) or across_ranks(**x)
    )
    model = stored.pickled(nn.SyncBatchNorm.convert_sync_batchnorm(case.module()))
    case.check_everything(model)
    assert len(calls) == (1 + 2) + (2 + 3)


def test_optimize_folds_a_blocks_own_weights_and_holds_shared_ones_once(recorded):
    case = recorded("convolutions")
    fast = paddle_compat.optimize(case.module())
    (loop,) = layers(fast, paddle_compat.While)
    assert "batch_norm" not in loop.body.code
    assert sum(each.dim() == 4 for each in fast.state_dict().values()) == 3
    case.check_values(stored.pickled(fast))
    assert fast.float()(case.arguments(case.runs[1])[0].float()).is_contiguous()


def test_optimize_leaves_a_failure_in_its_branch(recorded):
    """A branch that is never taken may hold a constant that cannot be computed."""
    case = recorded("if_alone")
    model = case.module()
    block = layers(model, paddle_compat.If)[0].true_branch
    with block.graph.inserting_before(block.graph.output_node()):
        block.graph.output_node().args = ((block.graph.call_function(torch.cat, ([],)),),)
    fast, small = paddle_compat.optimize(model), case.runs[0]
    case.compare_outputs([fast(*case.arguments(small))], small)


def test_a_caller_may_write_to_what_an_optimized_loop_hands_on(recorded):
    """With no step, the loop's result is its initial value, which is a constant."""
    case = recorded("no_steps")
    fast = paddle_compat.optimize(paddle_compat.load_model(case.model, outputs="while_0.out_1"))
    no_rows = torch.zeros(0, 3, dtype=torch.float64)
    fast(no_rows).zero_()
    assert fast(no_rows).tolist() == [1, 1, 1]


@both_formats
def test_blocks_follow_the_dtype_and_the_device(recorded, release, device):
    case = recorded("decoder", release)
    model = case.module().to(device, torch.float32)
    for run in case.runs:
        result = model(case.arguments(run)[0].to(device, torch.float32))
        assert (result.dtype, result.device.type) == (torch.float32, torch.device(device).type)
        case.compare_outputs([result.cpu().double()], run, at_least=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_as_source(recorded, name, tmp_path):
    case = recorded(*name.split("/")[1:])
    source.write(case.module(), tmp_path / "source")
    model = runpy.run_path(str(tmp_path / "source/model.py"))["load"]()
    case.check_everything(model.train(case.training))


@pytest.mark.slow
@pytest.mark.every_torch
def test_torch_compile_takes_both_paths(recorded):
    case = recorded("decoder")
    torch.compiler.reset()
    case.check_everything(torch.compile(case.module(), backend="aot_eager"))


@pytest.mark.every_torch
@skips.needs_torchscript
def test_torchscript_trains_and_a_trace_is_refused(recorded):
    case = recorded("decoder")
    archive = stored.saved(torch.jit.save, torch.jit.script(case.module()))
    case.check_everything(torch.jit.load(archive))
    with pytest.raises(RuntimeError, match="only the path that this input takes"):
        torch.jit.trace(case.module(), case.arguments(case.runs[0]))


@pytest.mark.parametrize("sample", CONTROL_FLOW, ids=str)
def test_a_refusal_gives_the_outputs_before_the_loop_that_holds_the_operator(sample, tmp_path):
    graph = sample.copy_to(tmp_path)
    graph.write_bytes(graph.read_bytes().replace(b"\x02i0", b"\x02zz").replace(b"1.i0", b"1.zz"))
    with pytest.raises(ValueError, match=r"not supported: 'zz' \(1\); for the part") as refusal:
        paddle_compat.load_model(graph)
    names = re.findall(r"'([^']+)'", str(refusal.value).partition("outputs=")[2])
    model = paddle_compat.load_model(graph, outputs=names)
    x, (weight, bias) = torch.ones(1, 3), sorted(model.parameters(), key=lambda each: -each.dim())
    # ProgramDesc's loop writes over its input, so the last value with a name is the product.
    expected = x @ weight if sample.release == "2.6.2" else x @ weight + bias
    torch.testing.assert_close(replay.as_tuple(model(x))[0], expected)


def test_a_value_inside_a_block_is_no_output(recorded):
    with pytest.raises(ValueError, match=r"'tanh_0\.out_0' is inside a branch or a loop"):
        paddle_compat.load_model(recorded("decoder").model, outputs="tanh_0.out_0")


def test_a_counter_that_outlasts_the_call_is_refused(recorded):
    case = recorded("decoder")
    with graphs.editing(case.model / "model.json") as tree:
        weights = graphs.operations(tree, "p")
        counter = weights[0]["O"]
        step = {"#": "1.increment_", "A": [], "I": [counter], "O": [{**counter, "%": 9999}]}
        graphs.operations(tree).insert(len(weights), step)
    with pytest.raises(ValueError, match="it writes to a weight"):
        case.module()


def assign_in_the_loop(case, is_to_itself=False):
    """Ends the loop's body with an assignment to a weight, as Paddle 2 saves `h = self.h0`."""
    (graph,) = (each for each in case.model.iterdir() if each.suffix in (".json", ".pdmodel"))
    with graphs.editing(graph) as tree:
        if graph.suffix == ".json":
            weights = [each["O"] for each in graphs.operations(tree, "p")]
            (loop,) = graphs.operations(tree, "while")
            result = {**weights[0], "%": 9999}
            step = {"#": "1.assign_out_", "A": [], "I": weights[1::-1], "O": [result]}
            loop["regions"][0]["blocks"][0]["ops"].insert(-1, step)
        else:
            variables = tree["blocks"][0]["variables"]
            saved = (each["name"] for each in variables if each.get("persistable"))
            target, other, *_ = (name for name in saved if name.startswith("linear"))
            source = {"name": "X", "variables": [target if is_to_itself else other]}
            result = {"name": "Out", "variables": [target]}
            step = {"type": "assign", "inputs": [source], "outputs": [result]}
            tree["blocks"][1]["operations"].append(step)


@both_formats
def test_a_weight_that_a_block_overwrites_is_refused(recorded, release):
    case = recorded("decoder", release)
    assign_in_the_loop(case)
    with pytest.raises(ValueError, match=r"it writes to a weight, '.+', in a branch or a loop"):
        case.module()


def test_a_block_may_assign_a_weight_to_itself(recorded):
    case = recorded("decoder", "2.6.2")
    assign_in_the_loop(case, is_to_itself=True)
    case.check_values(case.module())


def test_pirs_select_input(recorded):
    """Paddle writes it only when it translates a ProgramDesc."""
    case = recorded("if_alone")
    with graphs.editing(case.model / "model.json") as tree:
        (data,), (sin,), (branch,) = (graphs.operations(tree, n) for n in ("data", "sin", "if"))
        del branch["regions"]
        graphs.set_type(branch, "select_input")
        branch["I"] += [{"%": each["O"][0]["%"]} for each in (data, sin)]
    small, large = (case.arguments(run)[0] for run in case.runs)
    assert torch.equal(case.module()(small), small)
    np.testing.assert_allclose(case.module()(large), np.sin(large.numpy()))


def test_a_blocks_variable_hides_an_outer_one_of_the_same_name(recorded):
    case = recorded("cond", "2.6.2")
    with graphs.editing(case.model / "model.pdmodel") as tree:
        (compare,) = graphs.operations(tree, "greater_than")
        (outer,) = compare["outputs"][0]["variables"]
        (inner,) = tree["blocks"][1]["operations"][0]["outputs"][0]["variables"]
        graphs.replace(tree["blocks"][1], {inner: outer})
    case.check()


def nested_branches(folder, depth, width=1):
    """A model that doubles x where x is not 0, `width` times, inside `depth` branches."""

    def operation(kind, inputs, outputs, *attributes):
        slots = [[{"name": n, "variables": [v]} for n, v in x.items()] for x in (inputs, outputs)]
        return {"type": kind, "inputs": slots[0], "outputs": slots[1], "attributes": [*attributes]}

    def branch(block):
        link = {"name": "sub_block", "kind": 8, "block": block}
        is_scalar = {"name": "is_scalar_condition", "kind": 6, "bool": True}
        return operation("conditional_block", {"Cond": "x"}, {}, link, is_scalar)

    double = operation("elementwise_add", {"X": "x", "Y": "x"}, {"Out": "x"})
    column = {"name": "col", "kind": 0, "int": 0}
    top = [operation("feed", {}, {"Out": "x"}, column)]
    blocks = [
        {"variables": [{"name": "x", "type": {"kind": 7, "dense": {"tensor": {"dtype": 6}}}}]}
    ]
    for _ in range(width):
        top.append(branch(len(blocks)))
        blocks += [{"operations": [branch(len(blocks) + n)]} for n in range(1, depth)]
        blocks.append({"operations": [double]})
    blocks[0]["operations"] = [*top, operation("fetch", {"X": "x"}, {}, column)]
    graphs.write(folder / "model.pdmodel", {"blocks": blocks})
    return folder / "model.pdmodel"


@pytest.mark.slow
def test_the_deepest_nesting_works_everywhere(tmp_path):
    model = paddle_compat.load_model(nested_branches(tmp_path, program.MAX_NESTING, width=2))
    source.write(model, tmp_path / "source")
    forms = [model, stored.pickled(model), copy.deepcopy(model), paddle_compat.optimize(model)]
    forms.append(runpy.run_path(str(tmp_path / "source/model.py"))["load"]())
    assert [each(torch.tensor(3.0).double()).item() for each in forms] == [12] * 5


@pytest.mark.every_torch
def test_a_block_is_compiled_once_however_deep_it_lies(tmp_path, monkeypatch):
    compiled, recompile = [], paddle_compat.If.recompile
    monkeypatch.setattr(paddle_compat.If, "recompile", lambda x: compiled.append(x) or recompile(x))
    paddle_compat.load_model(nested_branches(tmp_path, depth=4))
    assert len(compiled) == 4 * 2  # empty, and then with its graph


def test_the_limit_on_blocks(tmp_path):
    with pytest.raises(ValueError, match="it has 10,001 blocks; the limit is 10,000"):
        paddle_compat.load_model(nested_branches(tmp_path, 1, program.MAX_BLOCKS))


def test_the_limit_on_operands_covers_inner_blocks(recorded):
    case = recorded("if_alone")
    with graphs.editing(case.model / "model.json") as tree:
        combine = {"#": "0.combine", "A": [], "I": [{"%": 1}] * 2000, "O": [{"%": 9999}]}
        user = {"#": "1.concat", "A": [], "I": [{"%": 9999}], "O": [{"%": 0, "TT": {"#": "x"}}]}
        (branch,) = graphs.operations(tree, "if")
        branch["regions"][0]["blocks"][0]["ops"][:0] = [combine, *[user] * 501]
    with pytest.raises(ValueError, match="uses of values; the limit is 1,000,000"):
        case.module()
