"""The sides that run in the project's environment: ours, the literal graph and onnxruntime."""

import importlib
from typing import Any

import torch

import paddle_compat
from benchmarks import timing, worker
from benchmarks.models import literal
from benchmarks.models.cases import CASES, INFERENCE, SOURCES


def _onnxruntime(request: worker.Request, inputs: list[Any]) -> timing.Task:
    onnxruntime = importlib.import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request["threads"]
    session = onnxruntime.InferenceSession(request["prefix"], options, ["CPUExecutionProvider"])
    feed = {each.name: array for each, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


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


def prepare(request: worker.Request) -> timing.Task:
    name, side, device = request["model"], request["side"], request["device"]
    arrays = CASES[name].inputs(request["task"], request["growth"])
    if side == "onnxruntime":
        return _onnxruntime(request, arrays)
    torch.set_num_threads(request["threads"])
    # Paddle's side trains the published files as saved, and the others' original layers.
    batch_norm = "saved" if SOURCES[name].is_published else "auto"
    load: Any = literal.load if side == "literal" else paddle_compat.load_model
    model = load(request["prefix"], batch_norm=batch_norm).to(device, torch.float32)
    inputs = [torch.from_numpy(array).to(device) for array in arrays]
    task: timing.Task
    if request["task"] == INFERENCE:
        model = paddle_compat.optimize(model) if side == "ours" else model
        task = torch.inference_mode()(lambda: model(*inputs))
    else:
        task = _step(model.train(), inputs)

    def finished_task() -> None:
        task()
        torch.cuda.synchronize()

    return task if device == "cpu" else finished_task


if __name__ == "__main__":
    worker.serve(str(torch.__version__), prepare)
