"""Answers the cases with paddle_compat and torch, written as docs/training.md says to."""

import functools

import numpy as np
import torch
from torch.optim import lr_scheduler

import paddle_compat
from paddle_compat import L2Decay, ParamAttr, optim
from paddle_compat.nn._parameters import add_parameter
from parity.optimizers import program
from parity.optimizers.formulas import rate_factor
from support.arrays import to_array, to_tensor

SCHEDULES = {
    "exponential": lr_scheduler.ExponentialLR,
    "step": lr_scheduler.StepLR,
    "warmup": lambda optimizer, steps, start: lr_scheduler.LinearLR(optimizer, start, 1, steps),
    "cosine": lambda optimizer, *numbers: lr_scheduler.LambdaLR(
        optimizer, functools.partial(rate_factor, ["cosine", *numbers])
    ),
}


class Port:
    """Each step is a method, so that a test can plant a mistake in one."""

    device = "cpu"

    def attr(self, regularizer=None, **keywords):
        return ParamAttr(
            regularizer=None if regularizer is None else L2Decay(regularizer), **keywords
        )

    def groups(self, model, case):
        decoupled = case["optimizer"] == "AdamW"
        return optim.param_groups(model, case["lr"], case["weight_decay"], decoupled)

    def clip(self, model, name, clip_norm):
        getattr(optim, name)(model, clip_norm)

    def schedule(self, optimizer, name, *numbers):
        return SCHEDULES[name](optimizer, *numbers)

    def rounded(self, attribute):
        return float(np.float32(attribute))

    def sgd(self, groups):
        return torch.optim.SGD(groups)

    def momentum(self, groups, momentum=0.9, use_nesterov=False):
        for group in groups:
            group["weight_decay"] = self.rounded(group.get("weight_decay", 0))
        nesterov = use_nesterov and momentum > 0  # torch refuses it at 0, where it changes nothing
        return torch.optim.SGD(groups, momentum=self.rounded(momentum), nesterov=nesterov)

    def adam(self, groups, beta1=0.9, beta2=0.999, epsilon=1e-8, make=torch.optim.Adam):
        return make(groups, betas=(beta1, beta2), eps=epsilon)

    def adamw(self, groups, **options):
        return self.adam(groups, **options, make=torch.optim.AdamW)

    def rmsprop(self, groups, **options):
        return optim.RMSProp(groups, **options)

    def answer(self, case):
        model = torch.nn.ModuleList(self._layer(spec) for spec in case["parameters"])
        if not case["optimizer"]:
            self._backward(model, case, 0)
            return [
                to_array(p if p.grad is None else p.grad.to_dense()) for p in model.parameters()
            ]
        make = getattr(self, case["optimizer"].lower())
        optimizer = make(self.groups(model, case), **case["options"])
        scheduler = case["schedule"] and self.schedule(optimizer, *case["schedule"])
        for step in range(len(case["parameters"][0]["gradients"])):
            self._backward(model, case, step)
            optimizer.step()
            if scheduler:
                scheduler.step()
        return [to_array(parameter) for parameter in model.parameters()]

    def _param_attr(self, spec):
        return self.attr(**spec["attr"])

    def _layer(self, spec):
        layer, value = paddle_compat.nn.Layer(), to_tensor(spec["value"]).to(self.device)
        attr = self._param_attr(spec)
        add_parameter(layer, "weight", value.shape, attr, device=self.device, dtype=value.dtype)
        layer.load_state_dict({"weight": value})
        return layer

    def _backward(self, model, case, step):
        model.zero_grad()
        for layer, spec in zip(model, case["parameters"], strict=True):
            gradient, used = spec["gradients"][step], layer.weight
            if gradient is None or not used.requires_grad:
                continue
            if "rows" in spec:
                rows = torch.tensor(program.rows_at(spec, step))
                used = torch.nn.functional.embedding(rows, used, sparse=True)
            used.backward(to_tensor(gradient, self.device))
        if case["clip"]:
            self.clip(model, *case["clip"])


class Program(Port):
    """Runs Paddle's own program, with `paddle_compat` in the place of `paddle`."""

    def _param_attr(self, spec):
        return program.param_attr(paddle_compat, spec)

    def clip(self, model, name, *limits):
        """The optimizer does that."""

    def answer(self, case):
        model = torch.nn.ModuleList(self._layer(spec) for spec in case["parameters"])
        named = list(model.named_parameters())
        names, parameters = zip(*named, strict=True)
        members = named if case["groups"] else model.parameters()
        optimizer, scheduler = program.optimizer(paddle_compat, case, parameters, names, members)
        for step in range(len(case["parameters"][0]["gradients"])):
            self._backward(model, case, step)
            optimizer.step()
            if scheduler:
                scheduler.step()
        return [to_array(parameter) for parameter in parameters]
