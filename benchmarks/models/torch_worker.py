"""The sides that run in torch: ours and the literal graph."""

from typing import Any

import torch

import paddle_compat
from benchmarks import timing, worker
from benchmarks.models import cases, literal
from benchmarks.models.cases import CASES, SOURCES, TRAINING


def _step(model: torch.nn.Module, inputs: list[torch.Tensor]) -> timing.Task:
    upstream: list[torch.Tensor] = []

    def step() -> None:
        model.zero_grad()
        outputs = model(*inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        if not upstream:
            upstream.extend(map(torch.randn_like, outputs))
        torch.autograd.backward(outputs, upstream)

    return step


def _load(request: worker.Request, name: str) -> torch.nn.Module:
    # Paddle's side trains the published files as saved, and the others' original layers.
    batch_norm = "saved" if SOURCES[name].is_published else "auto"
    load: Any = literal.load if request["side"] == "literal" else paddle_compat.load_model

    def loaded() -> Any:
        model = load(request["files"][name], batch_norm=batch_norm)
        return model.to(request["device"], torch.float32)

    is_optimized = request["side"] == "ours" and request["task"] != TRAINING
    return paddle_compat.optimize(loaded()) if is_optimized else loaded()


def _tensors(arrays: cases.Inputs, device: str) -> list[torch.Tensor]:
    return [torch.from_numpy(array).to(device) for array in arrays]


def _inference(request: worker.Request) -> timing.Task:
    models = {name: _load(request, name) for name in request["files"]}
    calls = [
        (models[name], _tensors(arrays, request["device"]))
        for name, arrays in cases.calls(request["model"], request["task"])
    ]

    @torch.inference_mode()
    def run() -> None:
        for model, inputs in calls:
            model(*inputs)

    return run


def prepare(request: worker.Request) -> timing.Task:
    name, device = request["model"], request["device"]
    torch.set_num_threads(request["threads"])
    if request["task"] == TRAINING:
        inputs = _tensors(CASES[name].inputs(TRAINING, request["growth"]), device)
        task = _step(_load(request, name).train(), inputs)
    else:
        task = _inference(request)

    def finished_task() -> None:
        task()
        torch.cuda.synchronize()

    return task if device == "cpu" else finished_task


if __name__ == "__main__":
    worker.serve(str(torch.__version__), prepare)
