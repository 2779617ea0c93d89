"""Answers the cases with paddle_compat."""

from dataclasses import dataclass

import torch

import paddle_compat
from parity.layers import port
from parity.namespace import run
from support.defaults import program_defaults

REFUSALS = (RuntimeError, ValueError, IndexError, TypeError)


@dataclass(frozen=True)
class Port(port.Port):
    paddle = paddle_compat

    def answer(self, case):
        with program_defaults(self.version, self.device), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            return run.answer(self, case["source"], REFUSALS)

    def array(self, tensor):
        if tensor.device.type != torch.device(self.device).type:
            raise AssertionError(f"a tensor is on {tensor.device}, and not on {self.device}")
        if tensor.dtype == torch.bfloat16:
            tensor = tensor.detach().view(torch.uint16)  # as Paddle gives it to NumPy
        return super().array(tensor)

    def backward(self, pairs):
        torch.autograd.backward(*zip(*pairs, strict=True))
