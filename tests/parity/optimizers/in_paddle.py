"""Answers the cases with real Paddle."""

import numpy as np
import paddle

from parity.optimizers import BY_GLOBAL_NORM, BY_NORM, program

CLIPS = {BY_NORM: paddle.nn.ClipGradByNorm, BY_GLOBAL_NORM: paddle.nn.ClipGradByGlobalNorm}


def make_parameter(spec):
    value = spec["value"]
    parameter = paddle.nn.Layer().create_parameter(
        list(value.shape), program.param_attr(paddle, spec), value.dtype.name, is_bias=True
    )
    parameter.set_value(value)
    return parameter


def backward(parameters, specs, step, sparse=True):
    for parameter, spec in zip(parameters, specs, strict=True):
        parameter.clear_gradient(False)
        gradient = spec["gradients"][step]
        if gradient is None or parameter.stop_gradient:
            continue
        used = parameter
        if "rows" in spec:
            rows = paddle.to_tensor(program.rows_at(spec, step))
            used = paddle.nn.functional.embedding(rows, used, sparse=sparse)
        (used * paddle.to_tensor(gradient)).sum().backward()


def clipped(case, parameters, clip):
    backward(parameters, case["parameters"], 0)
    pairs = [(parameter, parameter._grad_ivar()) for parameter in parameters]
    gradients = {parameter.name: gradient for parameter, gradient in clip(pairs)}
    with paddle.no_grad():  # the parameters are zeros, so the sum is the gradient, and dense
        return [
            p if gradients.get(p.name) is None else paddle._C_ops.add_n([gradients[p.name], p])
            for p in parameters
        ]


def trained(case, parameters, clip):
    lr, schedule = case["lr"], case["schedule"]
    if schedule:
        lr = program.learning_rate(paddle, case)
    optimizer = getattr(paddle.optimizer, case["optimizer"])(
        learning_rate=lr,
        parameters=parameters,
        weight_decay=case["weight_decay"],
        grad_clip=clip,
        **case["options"],
    )
    for step in range(len(case["parameters"][0]["gradients"])):
        backward(parameters, case["parameters"], step)
        optimizer.step()
        if schedule:
            lr.step()
    return parameters


def one_step_behind(optimizer):
    """The CPU's sparse Adam counts a step before it takes it, so its count must start lower."""
    add = optimizer._add_accumulator

    def add_accumulator(name, param, **options):
        if name.endswith("_pow_acc"):
            options["fill_value"] = 1.0
        return add(name, param, **options)

    optimizer._add_accumulator = add_accumulator


def run_program(case, parameters):
    names = [parameter.name for parameter in parameters]
    optimizer, scheduler = program.optimizer(paddle, case, parameters, names, parameters)
    deviation = program.sparse_deviation(case)
    if deviation == program.COUNTS_EARLY:
        one_step_behind(optimizer)
    for step in range(len(case["parameters"][0]["gradients"])):
        backward(parameters, case["parameters"], step, sparse=deviation != program.MADE_DENSE)
        optimizer.step()
        if scheduler:
            scheduler.step()
    return parameters


def answer(case):
    try:
        if case["op"].startswith("lr."):
            return {"status": "ok", **program.schedule(paddle, case)}
        parameters = [make_parameter(spec) for spec in case["parameters"]]
        if case["op"].startswith("optimizer."):
            results = run_program(case, parameters)
        else:
            clip = case["clip"] and CLIPS[case["clip"][0]](case["clip"][1])
            results = (trained if case["optimizer"] else clipped)(case, parameters, clip)
        return {"status": "ok", "arrays": [np.array(result.numpy()) for result in results]}
    except Exception as error:
        return {"status": "refused", "message": str(error).strip().split("\n")[0][:100]}
