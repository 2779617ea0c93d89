"""One of the two gloo ranks that test_distributed.py starts. Prints each check that passes."""

import copy
import dataclasses
import datetime
import itertools
import sys

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode

import paddle_compat
from paddle_compat import nn
from paddle_compat._torch import distributed
from support import models, opaque, paddle_style
from support.samples import OPERATORS


def check_spread(op, call, mesh, shapes, placements, expected=None):
    """Values and gradients against the reference; with `expected`, also without communication."""
    arrays = op.arrays("float32", shapes)
    tensors = op.tensors(arrays, "cpu")
    spread = [distribute_tensor(t, mesh, [p]) for t, p in zip(tensors, placements, strict=False)]
    with CommDebugMode() as communication:
        out = call(*spread, *tensors[len(spread) :])
    g = torch.randn(out.shape)
    placement = Replicate() if out.placements[0].is_partial() else out.placements[0]
    spread_g = distribute_tensor(g, mesh, [placement])
    with CommDebugMode() as backward_communication:
        gradients = torch.autograd.grad(out, spread[: op.operands], spread_g)
    if expected is not None:
        assert out.placements == (expected,), (str(op), out.placements)
        assert communication.get_total_counts() == backward_communication.get_total_counts() == 0
    op.check(op.tensors(arrays, "cpu", requires_grad=False), lambda *_: out.detach().full_tensor())
    op.check_gradients(arrays, g, [gradient.full_tensor() for gradient in gradients])


def elementwise_needs_no_communication(mesh):
    for op, placement in itertools.product(OPERATORS, [Shard(0), Shard(1), Replicate()]):
        for call in op.forms() if op.elementwise else []:
            shapes = op.same_shapes((3, 4))  # three rows do not split evenly
            check_spread(op, call, mesh, shapes, [placement] * len(shapes), placement)


def broadcast_and_mismatched_placements(mesh):
    for op in filter(lambda op: op.broadcasts, OPERATORS):
        shapes = [(4,), (3, 4), (3, 1)][: op.operands + op.weights]
        check_spread(
            op, op, mesh, shapes, [Replicate(), Shard(0), Shard(0)][: len(shapes)], Shard(0)
        )
        check_spread(op, op, mesh, shapes, [Shard(0), Shard(0), Shard(1)][: len(shapes)])


def mul_in_parallel(mesh):
    for op in filter(lambda op: op.kind == "matmul", OPERATORS):
        p, q = op.options.values()
        shapes = [(3,) * p + (4,) * q, (4,) * q + (5,)]
        check_spread(op, op, mesh, shapes, [Shard(0), Replicate()], Shard(0))
        check_spread(op, op, mesh, shapes, [Replicate(), Shard(q)], Shard(p))  # column-parallel
        check_spread(op, op, mesh, shapes, [Shard(p), Shard(0)], Partial())  # row-parallel
        check_spread(op, op, mesh, shapes, [Shard(p + q - 1), Shard(q)])


def reductions(mesh):
    for op in filter(lambda op: op.kind == "reduction", OPERATORS):
        rows = dataclasses.replace(op, options={**op.options, "axis": 1})
        check_spread(rows, rows, mesh, [(3, 4, 5)], [Shard(0)], Shard(0))
        check_spread(rows, rows, mesh, [(3, 4, 5)], [Shard(2)], Shard(1))
        for placement in (Shard(0), Shard(1)):
            check_spread(op, op, mesh, [(3, 4)], [placement])


def an_opaque_operator_is_replicated(mesh):
    x = distribute_tensor(torch.arange(6.0).view(3, 2), mesh, [Shard(0)])
    distributed.register([opaque.RUNNING_SUM])
    assert opaque.RUNNING_SUM.op(x).full_tensor().tolist() == [[0, 1], [2, 4], [6, 9]]


def partial_sums_are_added_before_clipping(mesh):
    x = distribute_tensor(torch.ones(1, 2), mesh, [Shard(1)])
    y = distribute_tensor(torch.ones(2, 1), mesh, [Shard(0)])
    bound = distribute_tensor(torch.tensor([1.5]), mesh, [Shard(0)])
    assert paddle_compat.clip(paddle_compat.mul(x, y), 0, bound).full_tensor().item() == 1.5
    with pytest.raises(RuntimeError, match="clip_: x must be a sharded or replicated DTensor"):
        paddle_compat.clip_(paddle_compat.mul(x, y), 0, 1)
    with pytest.raises(RuntimeError, match="atan2: y must be a DTensor on"):
        paddle_compat.atan2(x, torch.ones(1, 2))


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.FC(6, 8), nn.FC(8, 2)
        self.clip = nn.Clip(torch.tensor(0.0), 1)

    def forward(self, x):
        hidden = self.clip(self.first(x))
        out = self.second(paddle_compat.lerp(hidden, paddle_compat.trunc(3 * hidden), 0.25))
        return paddle_compat.atan2(out[:, 0], out[:, 1] + 3)


def trains_like_one_process(wrap, make=lambda parameters: torch.optim.SGD(parameters, lr=0.1)):
    x = torch.randn(8, 2, 3, dtype=torch.float64)
    x[::4] = 0  # with a zero bias, these rows start on clip's bound
    alone = Model().double()
    together = wrap(copy.deepcopy(alone))
    for model, batch in ((alone, x), (together, x.chunk(2)[dist.get_rank()])):
        optimizer = make(model.parameters())
        for _ in range(5):
            optimizer.zero_grad()
            (model(batch) - 1).square().mean().backward()
            optimizer.step()
    for expected, found in zip(alone.parameters(), together.parameters(), strict=True):
        whole = found.full_tensor() if hasattr(found, "full_tensor") else found
        torch.testing.assert_close(whole, expected, rtol=0, atol=1e-14)


def ddp(mesh):
    trains_like_one_process(torch.nn.parallel.DistributedDataParallel)


def ddp_of_a_layer_in_paddles_style(mesh):
    model, batches = paddle_style.build(paddle_compat), torch.randn(2, 2, 4, 5, 6)
    alone = copy.deepcopy(model)
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    parallel(batches[dist.get_rank()]).sum().backward()
    for batch in batches:
        (alone(batch).sum() / 2).backward()
    torch.testing.assert_close(*([p.grad for p in m.parameters()] for m in (model, alone)))


def paddles_optimizers(mesh):
    def adamw(parameters):
        clip = paddle_compat.nn.ClipGradByGlobalNorm(0.1)
        return paddle_compat.optimizer.AdamW(0.1, 0.9, 0.9, 0.1, parameters, grad_clip=clip)

    def lamb(parameters):
        clip = paddle_compat.nn.ClipGradByNorm(0.1)
        return paddle_compat.optimizer.Lamb(0.1, epsilon=0.1, parameters=parameters, grad_clip=clip)

    def clipped_sgd(parameters):
        held = torch.nn.ParameterList(parameters)
        sgd = torch.optim.SGD(held, 0.1)

        def clip(*_):
            paddle_compat.optim.clip_grad_by_norm_(held, 0.2)
            paddle_compat.optim.clip_grad_by_global_norm_(held, 0.1)

        sgd.register_step_pre_hook(clip)
        return sgd

    for make in (adamw, lamb, clipped_sgd):
        trains_like_one_process(torch.nn.parallel.DistributedDataParallel, make)
        trains_like_one_process(lambda model: fully_shard(model, mesh=mesh), make)


def fsdp2(mesh):
    trains_like_one_process(lambda model: fully_shard(model, mesh=mesh))


class Layers(torch.nn.Module):
    """Every layer that has parameters, and the others between them."""

    def __init__(self):
        super().__init__()
        self.table, self.loss = nn.Embedding(5, 4, padding_idx=0), nn.CrossEntropyLoss()
        self.body = torch.nn.Sequential(
            nn.Conv2D(2, 3, 3, stride=2, padding="SAME", bias_attr=False),
            nn.BatchNorm2D(3),
            nn.Conv2DTranspose(3, 2, 2, stride=2),
            nn.BatchNorm(2, act="hard_swish", use_global_stats=True),
            nn.MaxPool2D(2, 1, "SAME"),
            nn.Upsample(scale_factor=2, mode="bilinear", align_mode=1),
            nn.AvgPool2D(3, 3, ceil_mode=True),
            nn.LayerNorm([3, 3]),
            torch.nn.Flatten(),
            nn.Linear(18, 4),
            nn.BatchNorm1D(4),
        )

    def forward(self, words, label):
        return self.loss(self.body(self.table(words)), label)


def ddp_with_sync_batch_norm(mesh):
    """Against one process with the whole batch, whose layers the parity tests hold to Paddle."""
    batch = torch.randint(5, (8, 2, 4)), torch.randint(4, (8,))
    alone = Layers().double()
    converted = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone))
    assert [type(converted.body[i]) for i in (1, 3)] == [nn.SyncBatchNorm, nn.BatchNorm]
    own = [tensor.chunk(2)[dist.get_rank()] for tensor in batch]
    for model, given in (alone, batch), (torch.nn.parallel.DistributedDataParallel(converted), own):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(5):
            optimizer.zero_grad()
            model(*given).backward()
            optimizer.step()
    torch.testing.assert_close(converted.state_dict(), alone.state_dict(), rtol=0, atol=1e-11)
    torch.testing.assert_close(converted.eval()(*batch), alone.eval()(*batch), rtol=0, atol=1e-11)


def sync_batch_norm_of_unequal_batches(mesh):
    x = torch.tensor([[[1.0]], [[2.0]], [[3.0]], [[6.0]]], dtype=torch.float64)
    for sizes in ([1, 3], [4, 0]):
        layer = nn.SyncBatchNorm(1, 0.5, 0.5, data_format="NLC").double()
        own = x.split(sizes)[dist.get_rank()]
        assert layer(own).tolist() == ((own - 3) / 2).tolist()
        assert (layer._mean.item(), layer._variance.item()) == (1.5, 2.25)


def ddp_of_a_loaded_model(mesh):
    """With the same batch on both ranks, the mean of their gradients is Paddle's."""
    for sample in models.CLASSIFIERS:
        model = models.without_dropout(sample.load()).train()
        sample.assert_step_matches(model, torch.nn.parallel.DistributedDataParallel(model))


def ddp_of_a_loaded_model_with_stops(mesh):
    """DDP raises at the second step if it waits for a gradient that never comes."""
    model = models.GUIDED.load().train()
    spread = torch.nn.parallel.DistributedDataParallel(model)
    models.GUIDED.assert_step_matches(model, spread)
    spread(*models.GUIDED.inputs()).sum().backward()


def a_synchronised_loaded_model(mesh):
    """With a part of the batch on each rank, against Paddle's step on the whole."""
    kinds, forms = [nn.SyncBatchNorm, torch.nn.SyncBatchNorm], [copy.deepcopy, compiled]
    for sample, kind, form in zip(models.EVAL_EXPORTS, kinds, forms, strict=True):
        step, (model,) = (
            sample.step(),
            kind.convert_sync_batchnorm(torch.nn.Sequential(sample.load())),
        )
        run = form(model.train())
        model = getattr(run, "_orig_mod", run)
        x, upstream, expected = (
            each.split([1, 2])[dist.get_rank()]
            for each in (*sample.inputs(), step.upstream, step.output)
        )
        output = run(x)
        output.backward(upstream)
        state, keys = model.state_dict(keep_vars=True), sample.keys(model)
        gradients = {name: state[keys[name]].grad for name in step.gradients}
        for gradient in gradients.values():
            dist.all_reduce(gradient)
        found = output, gradients, {name: state[keys[name]] for name in step.statistics}
        torch.testing.assert_close(
            found, (expected, step.gradients, step.statistics), rtol=1e-4, atol=1e-5
        )


def paddles_collectives(mesh):
    paddles, rank = paddle_compat.distributed, dist.get_rank()
    paddles.init_parallel_env()
    assert (paddles.get_rank(), paddles.ParallelEnv().nranks) == (rank, 2)
    total, product, sent = (torch.tensor([2.0 + rank], requires_grad=True) for _ in range(3))
    gathered = []
    paddles.all_gather(gathered, sent)
    paddles.all_reduce(total)
    paddles.all_reduce(product, paddles.ReduceOp.PROD, sync_op=False).wait()
    paddles.broadcast(sent, 1)
    paddles.barrier()
    assert [each.item() for each in (*gathered, total, product, sent)] == [2, 3, 5, 6, 3]


def paddles_data_parallel(mesh):
    rank = dist.get_rank()
    layers = nn.Sequential(nn.Linear(1, 1), nn.BatchNorm1D(1, momentum=0.5))
    layers.set_state_dict({key: each * 0 + 1 + rank for key, each in layers.state_dict().items()})
    model = paddle_compat.DataParallel(layers)
    assert {key: each.item() for key, each in model.state_dict().items()} == dict.fromkeys(
        layers.state_dict(), 1
    )
    for _ in range(2):
        ((1 + rank) * model(torch.tensor([[0.0], [2.0]]) + 4 * rank).sum()).backward()
    assert layers[1].bias.grad.item() == 2 * (2 + 4) / 2  # two steps of the ranks' average
    assert layers[1]._mean.item() == 1 / 4 + 3 / 4 * (2 + 4 * rank)  # each rank keeps its own


def compiled(model):
    return torch.compile(model, backend="eager")


CHECKS = [
    elementwise_needs_no_communication,
    broadcast_and_mismatched_placements,
    mul_in_parallel,
    reductions,
    an_opaque_operator_is_replicated,
    partial_sums_are_added_before_clipping,
    ddp,
    ddp_of_a_layer_in_paddles_style,
    paddles_collectives,
    paddles_data_parallel,
    fsdp2,
    paddles_optimizers,
    ddp_with_sync_batch_norm,
    sync_batch_norm_of_unequal_batches,
    ddp_of_a_loaded_model,
    ddp_of_a_loaded_model_with_stops,
    a_synchronised_loaded_model,
]

if __name__ == "__main__":
    rank, store = int(sys.argv[1]), sys.argv[2]
    patience = datetime.timedelta(seconds=120)
    dist.init_process_group("gloo", f"file://{store}", patience, world_size=2, rank=rank)
    cpus = init_device_mesh("cpu", (2,))
    for check in CHECKS:
        torch.manual_seed(0)
        check(cpus)
        print(check.__name__, flush=True)
    dist.barrier()
    dist.destroy_process_group()
