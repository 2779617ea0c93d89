"""Runs saved files in `paddle.inference`, as a server would."""

import numpy as np
import paddle


def run(folder, inputs):
    """The outputs of the graph as it is saved."""
    (weights,) = folder.glob("*.pdiparams")
    (graph,) = [*folder.glob("*.pdmodel"), *folder.glob("*.json")]
    config = paddle.inference.Config(str(graph), str(weights))
    config.switch_ir_optim(False)
    config.disable_glog_info()
    if hasattr(config, "disable_mkldnn"):  # Paddle 3 turns it on by default
        config.disable_mkldnn()
    predictor = paddle.inference.create_predictor(config)
    for name, values in zip(predictor.get_input_names(), inputs, strict=True):
        predictor.get_input_handle(name).copy_from_cpu(np.ascontiguousarray(values))
    predictor.run()
    handles = map(predictor.get_output_handle, predictor.get_output_names())
    return [handle.copy_to_cpu() for handle in handles]
