"""The sides that need neither torch nor Paddle: onnxruntime and OpenVINO, both in float32."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

from benchmarks import timing, worker
from benchmarks.models import cases
from parity import packages

RELEASE = "without torch"

Model = Callable[[list[Any]], object]


def _onnxruntime(path: str, threads: int) -> Model:
    onnxruntime = importlib.import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Otherwise each model's idle threads would spin on the cores that the next model needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def _openvino(prefix: str, threads: int) -> Model:
    sys.path.append(str(packages.folder("openvino")))
    core = importlib.import_module("openvino").Core()
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    model = core.compile_model(core.read_model(f"{prefix}.pdmodel"), "CPU", settings)
    # It may list the inputs in another order than the file's. The image has the most axes.
    ports = sorted(model.inputs, key=lambda port: -len(port.partial_shape))
    request = model.create_infer_request()
    return lambda inputs: request.infer(
        dict(zip(ports, inputs, strict=True)), share_inputs=True, share_outputs=True
    )


def prepare(request: worker.Request) -> timing.Task:
    load = _onnxruntime if request["side"] == "onnxruntime" else _openvino
    models = {name: load(path, request["threads"]) for name, path in request["files"].items()}
    calls = cases.calls(request["model"], request["task"])

    def run() -> None:
        for name, inputs in calls:
            models[name](inputs)

    return run


if __name__ == "__main__":
    worker.serve(RELEASE, prepare)
