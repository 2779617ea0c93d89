"""`convert` to ONNX: writes the file in the opset that is asked for, and runs it."""

import functools
import itertools
from pathlib import Path

import onnx_ir as ir
import onnxruntime  # type: ignore[import-untyped]
import torch
from torch import Tensor

from paddle_compat._commands import CommandError
from paddle_compat._commands.job import Job, Runner
from paddle_compat._models.export import opsets, to_onnx
from paddle_compat._models.export.examples import Examples


def write(job: Job, path: Path) -> Runner:
    """If the opset is too low, it goes on to higher ones, so as to name the first that works."""
    wanted = opsets.DEFAULT if job.opset is None else job.opset
    if wanted > opsets.HIGHEST:
        raise CommandError(f"--opset {wanted} is too high; the highest is {opsets.HIGHEST}")
    examples = Examples(job.model, job.calls)
    translate = functools.cache(functools.partial(to_onnx.translate, job.model, examples, job.axes))

    def attempt(opset: int) -> Runner:
        model = opsets.lowered(translate(max(opset, opsets.LOWEST_OF_TORCH)), opset)
        torch.onnx.ONNXProgram(model, None).save(path)
        try:
            run = _runner(path, len(job.model.output_names))
        except Exception:
            if opset >= opsets.DEFAULT:  # find the node that onnxruntime refuses
                translate(opset, lambda piece: _session(ir.to_proto(piece).SerializeToString()))
            raise
        run(*job.example)
        return run

    for opset in itertools.count(max(wanted, opsets.LOWEST)):
        try:
            run = attempt(opset)
            break
        except Exception as error:
            if opset >= opsets.DEFAULT or isinstance(error, OSError):
                raise
    if opset != wanted:
        raise CommandError(
            f"--opset {wanted} is too low for this model; the lowest that works is {opset}"
        )
    return run


def _session(model: Path | bytes) -> onnxruntime.InferenceSession:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 4  # its errors are raised as well
    return onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])


def _runner(path: Path, count: int) -> Runner:
    """It gives the model's own outputs, and not the offsets that may follow them."""
    session = _session(path)

    def run(*tensors: Tensor) -> list[Tensor]:
        feed = {x.name: t.numpy() for x, t in zip(session.get_inputs(), tensors, strict=True)}
        return list(map(torch.from_numpy, session.run(None, feed)[:count]))

    return run
