"""The optimizers among torch's tools. test_optimizer_parity.py has their arithmetic."""

import copy
import gc
import math
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from paddle_compat import ParamAttr, nn, optim, optimizer
from paddle_compat.optimizer import SGD, Adam, AdamW, Lamb, Momentum, lr
from paddle_compat.regularizer import L1Decay, L2Decay
from parity.optimizers.program_cases import OPTIONS
from support import process, stored

every_optimizer = pytest.mark.parametrize("name", OPTIONS)
ONES = torch.nn.init.ones_


def vector(*values, gradient=None, **options):
    parameter = torch.nn.Parameter(torch.tensor(values, **{"dtype": torch.float64, **options}))
    parameter.grad = None if gradient is None else torch.tensor(gradient).to(parameter)
    return parameter


def network(layers=1):
    """Every kind of setting, twice in each layer."""
    slow = ParamAttr(learning_rate=0.5, regularizer=L1Decay(0.25))
    unclipped = ParamAttr(regularizer=L2Decay(0.5), need_clip=False)
    pairs = [
        (nn.FC(2, 2), nn.FC(2, 2, weight_attr=slow, bias_attr=unclipped)) for _ in range(layers)
    ]
    return torch.nn.Sequential(*(layer for pair in pairs for layer in pair))


def build(name, model, rate=None, clip=None):
    schedule = lr.ExponentialDecay(0.1, 0.9) if rate is None else rate
    options = {} if name == "Lamb" else {"weight_decay": 0.125}
    make, clip = getattr(optimizer, name), clip or nn.ClipGradByGlobalNorm(1)
    return make(schedule, parameters=model.parameters(), grad_clip=clip, **options)


def give_gradients(model):
    for parameter in model.parameters():
        parameter.grad = parameter.detach().cos()


def train(model, trainer, steps=2, step=None):
    for _ in range(steps):
        give_gradients(model)
        (step or trainer.step)()
        if trainer.scheduler:
            trainer.scheduler.step()
    return [parameter.tolist() for parameter in model.parameters()]


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts, self.one_at_a_time = Counter(), []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name = op.overloadpacket.__name__
        if not op.is_view and name != "empty_like":  # these launch nothing
            self.counts[name] += 1
        # torch's condition for one launch over all of a foreach call's tensors.
        lists = [
            each for each in args if isinstance(each, list) and any(map(torch.is_tensor, each))
        ]
        layouts = {tuple((x.shape, x.stride()) for x in each) for each in lists}
        if name.startswith("_foreach") and len(layouts) > 1:
            self.one_at_a_time.append(name)
        return op(*args, **(kwargs or {}))


@pytest.mark.every_torch
@every_optimizer
@pytest.mark.parametrize(
    "clip", [nn.ClipGradByValue(1), nn.ClipGradByNorm(1), nn.ClipGradByGlobalNorm(1)], ids=repr
)
def test_a_step_makes_the_same_calls_for_any_number_of_tensors(name, clip, device):
    counts = []
    for layers in (2, 5):
        model = network(layers).to(device)
        trainer = build(name, model, clip=clip)
        train(model, trainer, steps=1)
        with Calls() as calls:
            trainer.step()
            trainer.clear_grad()
        counts.append(calls.counts)
    assert counts[0] == counts[1]
    assert counts[0]["_foreach_zero_"] == 1


@pytest.mark.every_torch
@every_optimizer
@pytest.mark.parametrize("clip", [nn.ClipGradByNorm(1), nn.ClipGradByGlobalNorm(1)], ids=repr)
def test_a_step_reads_nothing_from_the_device(name, clip):
    """A meta tensor has no values, so any read of one raises."""
    model = network().to("meta")
    trainer = build(name, model, clip=clip)
    give_gradients(model)
    with Calls() as calls:
        trainer.step()
    assert any(op.startswith("_foreach_add") for op in calls.counts)
    assert "_local_scalar_dense" not in calls.counts
    assert not calls.one_at_a_time


def test_each_gradient_is_clipped_by_its_own_norm_in_any_layout(device):
    image = torch.arange(24.0).reshape(1, 2, 3, 4).contiguous(memory_format=torch.channels_last)
    gradients = [image, torch.tensor(-4.0), torch.ones(0), torch.full((4, 4), 0.125)[:, ::2]]
    (results,) = nn.ClipGradByNorm(2).clipped([[each.to(device) for each in gradients]])
    expected = [image * 2 / 4324**0.5, torch.tensor(-2.0), *gradients[2:]]
    torch.testing.assert_close(results, expected, check_device=False)


def test_a_centered_variance_below_zero_counts_as_zero(device):
    parameter = vector(0, 0, gradient=[0, 0], device=device)
    trainer = optimizer.RMSProp(1, rho=0.5, epsilon=0.25, centered=True, parameters=[parameter])
    trainer.step()
    trainer.state[parameter]["mean_grad"][0] = 8
    parameter.grad.fill_(2)
    trainer.step()
    assert parameter.tolist() == pytest.approx([-2 / 0.25**0.5, -2 / (2 - 1 + 0.25) ** 0.5])


@pytest.mark.parametrize("name", ["RMSProp", "Lamb"])
def test_updating_a_few_tensors_at_a_time_changes_only_the_rounding(name, monkeypatch):
    def trained():
        torch.manual_seed(0)
        model = network(3).double()
        options = {"centered": True} if name == "RMSProp" else {}
        clip = nn.ClipGradByValue(0.9)
        kind = getattr(optimizer, name)
        return train(model, kind(0.1, parameters=model.parameters(), grad_clip=clip, **options))

    together = trained()
    monkeypatch.setattr("paddle_compat.optimizer._base._CACHED_ELEMENTS", 5)
    torch.testing.assert_close(trained(), together, rtol=1e-13, atol=0)


@every_optimizer
def test_a_step_leaves_the_gradients_and_frozen_parameters_alone(name):
    model = network()
    give_gradients(model)
    before = [(each.tolist(), each.grad.tolist()) for each in model.parameters()]
    model[0].weight.requires_grad_(False)
    build(name, model).step()
    assert [each.grad.tolist() for each in model.parameters()] == [pair[1] for pair in before]
    kept = [each.tolist() == pair[0] for each, pair in zip(model.parameters(), before, strict=True)]
    assert kept == [True, False, False, False]


def test_a_global_norm_is_each_groups_own():
    x, y = vector(0, gradient=[3]), vector(0, gradient=[4])
    SGD(1, [{"params": x}, {"params": [y]}], grad_clip=nn.ClipGradByGlobalNorm(1)).step()
    assert (x.item(), y.item()) == (-1, -1)


def test_a_global_norm_spans_dtypes_and_devices(device):
    x, y = vector(0, gradient=[3], dtype=torch.float16, device=device), vector(0, gradient=[4])
    SGD(1, [x, y], grad_clip=nn.ClipGradByGlobalNorm(2.5)).step()
    assert (x.item(), y.item()) == (-1.5, -2)


@pytest.mark.parametrize("size", [2**20, 2**20 + 1])
def test_the_norm_of_a_large_gradient_keeps_its_digits(size):
    model = torch.nn.ParameterList([torch.zeros(size)])
    model[0].grad = torch.full((size,), 0.1)
    norm = optim.clip_grad_by_global_norm_(model, 1).item()
    assert norm == pytest.approx(0.1 * math.sqrt(size), rel=2e-6)


def assigned():
    layer = torch.nn.Linear(1, 1, bias=False)
    layer.weight_attr = ParamAttr(learning_rate=0.5, regularizer=L1Decay(2), need_clip=False)
    return layer


def ours():
    return nn.FC(1, 1, bias=False, weight_attr=assigned().weight_attr)


@pytest.mark.parametrize(
    "form",
    [
        lambda model: model,
        lambda model: model.parameters(),
        lambda model: model.named_parameters(),
        lambda model: list(model.parameters()),
        lambda model: filter(lambda each: each.requires_grad, model.parameters()),
    ],
)
@pytest.mark.parametrize(
    "make",
    [
        assigned,
        lambda: copy.deepcopy(ours()),
        lambda: stored.pickled(ours()),
        lambda: ours().to("meta").to_empty(device="cpu"),
    ],
)
def test_every_form_of_parameters_finds_the_param_attr(make, form):
    model = make()
    ONES(model.weight).grad = torch.full((1, 1), 4.0)
    SGD(1, form(model), weight_decay=8, grad_clip=nn.ClipGradByValue(1)).step()
    assert model.weight.item() == 1 - 0.5 * (4 + 2)


def test_a_param_attr_that_cannot_be_found_is_not_dropped():
    model = assigned()
    gc.freeze()
    with pytest.raises(RuntimeError, match=r"SGD: gc\.freeze\(\) has hidden the layers"):
        SGD(1, [model.weight])


def test_param_groups_refuses_l1_decay():
    with pytest.raises(ValueError, match="cannot apply a ParamAttr's L1Decay"):
        optim.param_groups(ours(), 1)


def test_torchs_scheduler_keeps_the_multipliers():
    model = nn.FC(1, 1, weight_attr=ParamAttr(initializer=ONES, learning_rate=0))
    trainer = SGD(1, model.parameters())
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(trainer, 1, eta_min=0.5)
    for _ in range(2):
        model.weight.grad, model.bias.grad = torch.ones(1, 1), torch.ones(1)
        trainer.step()
        schedule.step()
    assert (model.weight.item(), model.bias.item()) == (1, -1.5)


def test_setting_the_rate():
    x = vector(0, gradient=[1])
    trainer = SGD(1, [{"params": [x], "learning_rate": 2}])
    trainer.set_lr(4)
    trainer.minimize(x)
    assert (x.item(), trainer.get_lr()) == (-8, 4)
    trainer.set_lr_scheduler(lr.PiecewiseDecay([1], [16, 32]))
    trainer.scheduler.step()
    trainer.step()
    assert (x.item(), trainer.get_lr(), trainer.param_groups[0]["lr"]) == (-72, 32, 32)
    with pytest.raises(RuntimeError, match="set_lr cannot overrule"):
        trainer.set_lr(1)
    torch.optim.lr_scheduler.StepLR(trainer, 1)
    with pytest.raises(RuntimeError, match="both Paddle's scheduler and torch's"):
        trainer.step()


def test_a_later_group_gets_the_optimizers_options():
    x, y = vector(1), vector(1, gradient=[8])
    trainer = SGD(lr.StepDecay(1, 1, 0.5), [x], L1Decay(1), nn.ClipGradByValue(2))
    trainer.scheduler.step()
    trainer.add_param_group({"params": y})
    assert trainer.step(lambda: 7) == 7
    assert y.item() == 1 - 0.5 * (2 + 1)
    trainer.param_groups[0]["params"].append(vector(1, gradient=[1]))
    with pytest.raises(RuntimeError, match="use add_param_group"):
        trainer.step()


def test_clear_grad():
    x, table = vector(1, gradient=[2]), vector([1], gradient=[[2]])
    table.grad = table.grad.to_sparse(1)
    trainer = SGD(1, [x, table])
    trainer.clear_grad()
    assert (x.grad.tolist(), table.grad) == ([0], None)
    trainer.clear_grad(set_to_zero=False)
    assert x.grad is None


def test_rescale_grad_comes_before_l2_decay_and_after_l1():
    """Paddle's GPU kernel does this. For a dense gradient, its CPU kernel forgets to rescale."""
    for decay, expected in [(L2Decay(2), 1 - (4 * 0.5 + 2)), (L1Decay(2), 1 - (4 + 2) * 0.5)]:
        x = vector(1, gradient=[4])
        Momentum(1, parameters=[x], weight_decay=decay, rescale_grad=0.5).step()
        assert x.item() == expected


def test_lr_ratio_scales_the_decay_and_the_step():
    x = vector(1, gradient=[3])
    AdamW(1, 0, 0, 1, [x], weight_decay=0.5, lr_ratio=lambda parameter: 0.5).step()
    assert x.item() == 1 * (1 - 0.5 * 0.5) - 0.5 * 3 / (3 + 1)


def test_apply_decay_param_fun_is_never_given_useless_names():
    model = network()
    names = [each.name for each in model.parameters()]
    with pytest.raises(ValueError, match=r"parameter\.name, which is None in torch"):
        AdamW(parameters=model.parameters(), apply_decay_param_fun=lambda name: name in names)
    with pytest.raises(ValueError, match="needs the parameters' names"):
        AdamW(parameters=list(model.parameters()), apply_decay_param_fun=bool)


@pytest.mark.parametrize("name", ["Adam", "Adamax", "Adagrad", "Adadelta", "RMSProp", "Lamb"])
def test_no_gradient_and_no_epsilon_give_no_nan(name):
    x = vector(0, gradient=[0], dtype=torch.float32)
    getattr(optimizer, name)(1, epsilon=0, parameters=[x]).step()
    assert x.item() == 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_master_copy_keeps_steps_that_a_half_type_would_lose(dtype, is_sparse):
    ends = []
    for multi_precision in (False, True):
        x = vector([1], [1], gradient=[[1], [0]], dtype=dtype)
        x.grad = x.grad.to_sparse(1) if is_sparse else x.grad
        trainer = SGD(2**-13, [x], multi_precision=multi_precision)
        for step in range(32):
            trainer.step()
            if step == 1:
                trainer.load_state_dict(trainer.state_dict())
        ends.append(x.flatten().tolist())
    assert ends == [[1, 1], [1 - 2**-8, 1]]


@pytest.mark.parametrize("make", [Momentum, Adam, AdamW, Lamb])
def test_multi_precision_follows_float32(make, device):
    ends = []
    for dtype in (torch.float32, torch.float16):
        x = vector(1, -2, gradient=[300, 2**-14], dtype=dtype, device=device)
        trainer = make(1e-3, parameters=[x], multi_precision=True)
        for _ in range(3):
            trainer.step()
        ends.append(x.half().tolist())
    assert ends[0] == ends[1] != [1, -2]


@pytest.mark.every_torch
@every_optimizer
def test_copies_and_state_dicts_resume_exactly(name, device):
    model = network().to(device)
    first = build(name, model)
    train(model, first)
    twin = copy.deepcopy(model)
    second = build(name, twin)
    second.set_state_dict(torch.load(stored.saved(torch.save, first.state_dict()), device))
    assert stored.private_modules_in(stored.saved(torch.save, first)) == set()
    pairs = [(twin, second), copy.deepcopy((model, first)), stored.pickled((model, first))]
    assert [train(*pair) for pair in pairs] == [train(model, first)] * 3


def test_a_state_dict_that_does_not_fit_changes_nothing():
    model = network()
    trainer = build("Adam", model)
    train(model, trainer)
    others = {
        "another optimizer's": build("Adagrad", model).state_dict(),
        "no state for the scheduler": build("Adam", model, 0.1).state_dict(),
        "its state must have": build("Adam", model, lr.ReduceOnPlateau(1)).state_dict(),
        "load_checkpoint": {"fc_0.w_0_moment1_0": torch.zeros(2, 2)},
    }
    for message, state in others.items():
        with pytest.raises(ValueError, match=message):
            trainer.load_state_dict(state)
    assert (len(trainer.state), trainer.scheduler.last_epoch) == (4, 2)


@pytest.mark.slow
@pytest.mark.every_torch
def test_a_pickle_in_a_new_process(tmp_path):
    model = network()
    trainer = AdamW(
        lr.LinearWarmup(lr.CosineAnnealingDecay(0.1, 5), 1, 0, 0.1),
        parameters=model.parameters(),
        apply_decay_param_fun=lambda name: name.endswith("weight"),
        grad_clip=nn.ClipGradByNorm(0.5),
    )
    train(model, trainer)
    torch.save((model, trainer), tmp_path / "both.pt")
    code = """if True:
        import torch
        model, trainer = torch.load("both.pt", weights_only=False)
        for each in model.parameters():
            each.grad = each.detach().cos()
        trainer.step()
        print([each.tolist() for each in model.parameters()])
    """
    assert process.python("-c", code, cwd=tmp_path).stdout == f"{train(model, trainer, 1)}\n"
    with pytest.raises(RuntimeError, match="pickle could not save apply_decay_param_fun"):
        stored.pickled(trainer).add_param_group({"params": vector(1)})


def test_grad_scaler_unscales_before_clipping_and_skips_an_overflow():
    x, scaler = vector(0, 0, dtype=torch.float32), torch.amp.GradScaler("cpu")
    trainer = Adam(1, 0.5, 0.5, 1, [x], grad_clip=nn.ClipGradByValue(3))
    for factor in (math.inf, 1):
        trainer.clear_grad()
        scaler.scale(factor * x @ torch.tensor([1.0, 8.0])).backward()
        scaler.step(trainer)
        scaler.update()
    assert x.tolist() == pytest.approx([-1 / (1 + 1), -3 / (3 + 1)])


@pytest.mark.slow
@pytest.mark.every_torch
@pytest.mark.parametrize("name", ["Momentum", "AdamW", "Lamb"])
def test_a_step_compiles_whole_and_a_schedule_does_not_recompile_it(name):
    torch.compiler.reset()
    model = network().double()
    twin, trainer = copy.deepcopy(model), build(name, model)
    expected = train(twin, build(name, twin), 8)
    train(model, trainer, 1)
    step = torch.compile(lambda: trainer.step(), backend="aot_eager", fullgraph=True)
    train(model, trainer, 2, step)
    with torch.compiler.set_stance("fail_on_recompile"):
        found = train(model, trainer, 5, step)
    np.testing.assert_allclose(*(np.concatenate(each, None) for each in (found, expected)), 1e-13)


@pytest.mark.parametrize(
    ("make", "options", "error", "message"),
    [
        (SGD, {"parameters": None}, TypeError, "parameters is missing. The arguments are in"),
        (SGD, {"parameters": torch.zeros(1)}, TypeError, "parameters must be model.parameters()"),
        (SGD, {"parameters": []}, ValueError, "parameters is empty"),
        (SGD, {"parameters": [1.0]}, TypeError, "parameters must be tensors"),
        (SGD, {"parameters": [torch.zeros(1)] * 2}, ValueError, "a parameter is listed twice"),
        (SGD, {"parameters": [{}]}, TypeError, "a group must be a dict with"),
        (SGD, {"learning_rate": -1}, ValueError, "learning_rate must be finite and at least 0"),
        (SGD, {"grad_clip": 1.0}, TypeError, "grad_clip must be a ClipGradByValue"),
        (SGD, {"weight_decay": "l2"}, TypeError, "weight_decay must be a number"),
        (Adam, {"beta1": 1}, ValueError, "beta1 must be below 1"),
        (Adam, {"beta2": torch.tensor(0.9)}, TypeError, "beta2 must be a number"),
        (Adam, {"name": True}, TypeError, "name must be a string"),
        (Adam, {"parameters": [{"params": [], "eps": 1}]}, ValueError, "a group cannot have 'eps'"),
        (Adam, {"parameters": [{"params": [], "beta1": 2}]}, ValueError, "beta1 must be below"),
        (
            Adam,
            {"learning_rate": lr.StepDecay(1, 1), "parameters": [{"params": [], "lr": 1}]},
            ValueError,
            "the scheduler would overwrite",
        ),
        (AdamW, {"weight_decay": L2Decay(1)}, TypeError, "weight_decay must be a number"),
        (AdamW, {"lr_ratio": False}, TypeError, "lr_ratio must be a function"),
        (AdamW, {"use_lowprecision_moment": True}, ValueError, "use_lowprecision_moment is not"),
    ],
)
def test_bad_arguments(make, options, error, message):
    with pytest.raises(error, match=f"^paddle_compat.optimizer.{make.__name__}: {message}"):
        make(**{"parameters": [vector(1)], **options})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.ClipGradByValue(-1, 1), "ClipGradByValue: max comes first"),
        (lambda: nn.ClipGradByNorm(-1), "ClipGradByNorm: clip_norm must be at least 0"),
        (lambda: lr.StepDecay(1, 0), "StepDecay: step_size must be an integer of at least 1"),
        (lambda: lr.MultiStepDecay(1, [2, 1]), "MultiStepDecay: milestones must be increasing"),
        (lambda: lr.PiecewiseDecay([1], [1]), "PiecewiseDecay: values must be longer"),
        (lambda: lr.OneCycleLR(1, 2).step(3), "OneCycleLR: the epoch must be at most total_steps"),
        (lambda: lr.CyclicLR(0, 1, 1, mode="saw"), "CyclicLR: mode must be one of"),
        (lambda: lr.ReduceOnPlateau(1).step(torch.ones(2)), "metrics must be one number"),
    ],
)
def test_bad_clippers_and_schedulers(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_scheduler_of_ones_own(capsys):
    class Countdown(lr.LRScheduler):
        def state_keys(self):
            self.keys = ["last_epoch", "last_lr", "base_lr"]

        def get_lr(self):
            return self.base_lr - self.last_epoch

    schedule = Countdown(9, verbose=True)
    schedule.set_dict({"last_epoch": np.int64(2), "last_lr": 3, "base_lr": torch.tensor(5.0)})
    schedule.step()
    assert schedule.state_dict() == {"last_epoch": 3, "last_lr": 2, "base_lr": 5}
    assert capsys.readouterr().out.endswith("Countdown: the rate in epoch 3 is 2.0\n")
