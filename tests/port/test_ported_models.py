"""The port of examples/port/train.py follows Paddle, and its model is an ordinary module."""

import copy
import pickle
import runpy

import pytest
import torch

import paddle_compat
from support import porting, process, skips
from support.defaults import program_defaults

LOSSES = porting.recorded()["losses"]


@pytest.fixture
def example():
    with program_defaults(device="cpu"), paddle_compat.utils.unique_name.guard():
        yield porting.run_ported(porting.EXAMPLE.read_text())


def batch_of(example):
    return next(iter(example.DataLoader(example.Patches(), batch_size=8)))


def gradients(model, loss):
    return torch.autograd.grad(loss, list(model.parameters()))


def test_it_follows_paddle_for_20_steps_across_a_checkpoint(example, tmp_path, capsys):
    example.train(tmp_path, 10)
    with paddle_compat.utils.unique_name.guard():  # as in a new process
        example.train(tmp_path, 20)
    assert len(LOSSES) == 20
    assert porting.losses_in(capsys.readouterr().out) == pytest.approx(LOSSES, rel=1e-4)


def test_another_models_optimizer_state_is_refused(example, tmp_path):
    example.train(tmp_path, 5)
    with pytest.raises(RuntimeError, match=r"does not fit the optimizer:\n  unexpected 'finder_0"):
        example.train(tmp_path, 10)  # the second model's variables have other names


@pytest.mark.slow
def test_the_command_writes_a_script_that_needs_no_libcst(tmp_path):
    printed = process.python("-m", "paddle_compat", "port", porting.EXAMPLE, tmp_path / "train.py")
    assert "Nothing is missing." in printed.stdout
    (tmp_path / "libcst.py").write_text("raise ImportError")
    printed = process.python(tmp_path / "train.py", tmp_path / "run", "--steps", 5)
    assert porting.losses_in(printed.stdout) == pytest.approx(LOSSES[:5], rel=1e-4)


def test_it_passes_compare(example):
    model, optimizer, _ = example.build()
    report = paddle_compat.compare(porting.STEPS, model, example.loss_fn, optimizer)
    assert report.ok, report


def test_it_can_be_copied_and_pickled(example):
    model, (images, *_) = example.Finder().eval(), batch_of(example)
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        torch.testing.assert_close(other(images), model(images), rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.every_torch
def test_the_model_and_its_loss_compile_whole(example):
    model, batch = example.Finder(), batch_of(example)
    compiled = torch.compile(example.loss_fn, backend="aot_eager", fullgraph=True)
    expected = gradients(model, example.loss_fn(model, *batch))
    torch.testing.assert_close(gradients(model, compiled(model, *batch)), expected)


@pytest.mark.slow
@pytest.mark.every_torch
def test_it_exports_with_any_batch(example):
    model, (images, *_) = example.Finder().eval(), batch_of(example)
    program = torch.export.export(model, (images,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    torch.testing.assert_close(program.module()(images[:3]), model(images[:3]))


HELPERS = """
import numpy as np
import paddle

class Mixer(paddle.nn.Layer):
    def forward(self, x, counts):
        rows, columns = paddle.shape(x)[0], paddle.shape(x)[1]
        y = x[:, ::-1].reshape([rows * columns, 1]) / columns.astype("float32")
        x += counts * x
        mask = x > 0
        x = x + (mask * 255 + (1 - mask)).astype("float32") + x * mask + counts / (x * x + 9)
        x = x + 1 / np.sqrt(4.0) * counts + counts * np.float32(2.5)
        return y, counts - x, counts < paddle.abs(x), x.max(1), paddle.zeros(x.shape + [2])
"""


@pytest.mark.slow
@pytest.mark.every_torch
def test_shapes_and_helpers_are_traced_with_sizes_that_vary():
    def inputs(rows, columns):
        return 3 * torch.randn(rows, columns), torch.randint(5, (rows, columns))

    with program_defaults(device="cpu"):
        layer, other = porting.run_ported(HELPERS).Mixer(), inputs(4, 5)
        sizes = [[torch.export.Dim.DYNAMIC] * 2] * 2
        exported = torch.export.export(layer, inputs(2, 3), dynamic_shapes=sizes).module()
        compiled = torch.compile(layer, backend="eager", fullgraph=True, dynamic=True)
        torch.testing.assert_close(exported(*other), layer(*other))
        torch.testing.assert_close(compiled(*other), layer(*other))


SCRIPTED = """
import paddle

class Block(paddle.nn.Layer):
    def forward(self, x, y):
        x = x + y
        x[0][1] = 7
        return x

def masked(x):
    return (x > 0) * 255
"""


@skips.needs_torchscript
def test_torchscript_takes_the_helpers_and_refuses_integers(tmp_path):
    with program_defaults(device="cpu"):
        (tmp_path / "block.py").write_text(porting.ported(SCRIPTED)[0])  # TorchScript reads it
        module, x = runpy.run_path(tmp_path / "block.py"), torch.tensor([[-1.0, 2.0]])
        scripted = torch.jit.script(module["Block"]())
        assert scripted(x, x).tolist() == [[-2, 7]]
        with pytest.raises(torch.jit.Error, match="integers cannot be scripted"):
            scripted(x.long(), x)
        assert torch.jit.trace(module["masked"], x)(-x).tolist() == [[True, False]]


STOPPING = """
def stop(y):
    y.stop_gradient = True

def loss(x):
    y = x * 2
    earlier = y + 1
    stop(y)
    return (earlier + y * x).sum()
"""


@pytest.mark.slow
@pytest.mark.every_torch
def test_a_compiler_keeps_a_stop_that_goes_through_an_alias():
    loss, x = porting.run_ported(STOPPING).loss, torch.tensor([3.0], requires_grad=True)
    module = type("Loss", (torch.nn.Module,), {"forward": lambda self, x: loss(x)})()
    exported = torch.export.export(module, (x,)).module()
    for function in (loss, torch.compile(loss, backend="aot_eager"), exported):
        assert torch.autograd.grad(function(x), x)[0].item() == 2 + 6


def test_it_trains_under_autocast(example):
    (model, *_), batch = example.build(), batch_of(example)
    with torch.autocast("cpu", torch.bfloat16):
        assert model(batch[0])[0].dtype == torch.bfloat16
        loss = example.loss_fn(model, *batch)
    torch.testing.assert_close(loss.float(), example.loss_fn(model, *batch), rtol=0.03, atol=0)
    assert all(each.isfinite().all() and each.any() for each in gradients(model, loss))


def test_ddp_reduces_every_gradient(example, tmp_path):
    model, batch, reduced = example.Finder(), batch_of(example), []

    def double(state, bucket):
        reduced.extend(bucket.parameters())
        future = torch.futures.Future()
        future.set_result(2 * bucket.buffer())
        return future

    expected = [2 * each for each in gradients(model, example.loss_fn(model, *batch))]
    torch.distributed.init_process_group("gloo", (tmp_path / "store").as_uri(), None, 1, 0)
    try:
        parallel = torch.nn.parallel.DistributedDataParallel(model)
        parallel.register_comm_hook(None, double)
        example.loss_fn(parallel, *batch).backward()
    finally:
        torch.distributed.destroy_process_group()
    assert len(reduced) == len(expected)
    torch.testing.assert_close([each.grad for each in model.parameters()], expected)


@pytest.mark.cuda
def test_it_starts_on_the_gpu_as_paddle_does(tmp_path, capsys):
    with program_defaults():
        example = porting.run_ported(porting.EXAMPLE.read_text())
        model, batch = example.Finder(), batch_of(example)
        assert all(each.is_cuda for each in (*model.state_dict().values(), *batch))
        assert torch.zeros(1).is_cpu
        example.train(tmp_path, 5)
    assert porting.losses_in(capsys.readouterr().out) == pytest.approx(LOSSES[:5], rel=1e-3)
