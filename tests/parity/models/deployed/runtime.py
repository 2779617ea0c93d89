"""Runs saved files in `paddle.inference`, as a server would."""

import numpy as np
import paddle


def run(folder, inputs, offsets=None):
    """The outputs of the graph as it is saved. `offsets` start the sequences of a LoD."""
    (weights,) = folder.glob("*.pdiparams")
    (graph,) = [*folder.glob("*.pdmodel"), *folder.glob("*.json")]
    config = paddle.inference.Config(str(graph), str(weights))
    config.switch_ir_optim(False)
    config.disable_glog_info()
    if hasattr(config, "disable_mkldnn"):  # Paddle 3 turns it on by default
        config.disable_mkldnn()
    predictor = paddle.inference.create_predictor(config)
    for name, values in zip(predictor.get_input_names(), inputs, strict=True):
        handle = predictor.get_input_handle(name)
        handle.copy_from_cpu(np.ascontiguousarray(values))
        if offsets is not None:
            handle.set_lod([offsets.tolist()])
    predictor.run()
    handles = map(predictor.get_output_handle, predictor.get_output_names())
    return [handle.copy_to_cpu() for handle in handles]
