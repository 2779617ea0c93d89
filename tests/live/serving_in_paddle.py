"""Runs the jobs that support/serving.py has put in a folder. This runs in Paddle 2 or 3."""

import json
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import inference


def in_inference(graph, inputs):
    if graph.name != "__model__":
        config = inference.Config(str(graph), str(graph.with_suffix(".pdiparams")))
    elif graph.with_name("__params__").exists():
        config = inference.Config(str(graph), str(graph.with_name("__params__")))
    else:
        config = inference.Config(str(graph.parent))
    config.disable_glog_info()
    config.disable_mkldnn()  # oneDNN cannot run the tagger, whatever its weights
    predictor = inference.create_predictor(config)
    for name, array in inputs.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    return [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]


def in_jit(graph, inputs):
    layer = paddle.jit.load(str(graph.with_suffix("")))
    layer.eval()
    outputs = layer(*map(paddle.to_tensor, inputs.values()))
    return [each.numpy() for each in paddle.utils.flatten(outputs)]


def main(folder):
    runners = {"inference": in_inference, "jit": in_jit}
    jobs = json.loads((folder / "jobs.json").read_text())
    for number, (graph, names, runtimes) in enumerate(jobs):
        with np.load(folder / f"{number}.npz") as arrays:
            inputs = dict(zip(names, arrays.values(), strict=True))
        for runtime in runtimes:
            np.savez(folder / f"{number}-{runtime}.npz", *runners[runtime](Path(graph), inputs))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
