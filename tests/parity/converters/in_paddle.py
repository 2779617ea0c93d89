"""Saves and runs the cases with real Paddle.

A request has `op`, the family, and a case's `name`. Without a name it asks for the family's names.
An answer has the case's options, the model's `files`, the inputs' declared `shapes`,
`parameters` (their first values) and `runs`. A run has `inputs`,
`outputs`, `input_gradients`, `parameter_gradients`, and in train mode the parameters as `state`.
A batch of sequences is {"values", "lengths"}. A gradient that is not to be compared is None.
"""

import importlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle

from parity.converters import RELEASES, upstream
from parity.converters.case import IS_FLUID, fluid, op, uniform

OPTIONS = ("training", "load", "raises", "tolerance", "data_dependent", "cannot")


def seeded_like(array, random):
    """What starts as ones, such as a variance, stays positive."""
    low, high = (0.5, 1.5) if (array == 1).all() else (-1, 1)
    return uniform(random, low, high, array.shape).astype(array.dtype)


def as_list(results):
    if isinstance(results, (list, tuple)):
        return [leaf for each in results for leaf in as_list(each)]
    return [results]


class Function(fluid.dygraph.Layer if IS_FLUID else paddle.nn.Layer):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, inputs):  # jit.save does not take *inputs
        return self.call(*inputs)


class Dynamic:
    """A case in the dynamic graph."""

    def __init__(self, case):
        paddle.disable_static()
        paddle.set_default_dtype(case.float_dtype)
        self.case, self.layer = case, self.make(case)
        self.parameters = [each.numpy() for each in self.layer.parameters()]

    @staticmethod
    def make(case):
        paddle.seed(0)
        with paddle.utils.unique_name.guard():
            layer = case.build() if case.kind == "layer" else Function(case.build)
        random = case.random("parameters")
        for each in layer.parameters():
            each.set_value(seeded_like(each.numpy(), random))
        layer.train() if case.training else layer.eval()
        return layer

    def arguments(self, inputs):
        return inputs if self.case.kind == "layer" else [inputs]

    def save(self, folder):
        specs = [
            paddle.static.InputSpec(each.declared, each.dtype, f"x{position}")
            for position, each in enumerate(self.case.inputs)
        ]
        layer = self.make(self.case)  # saving changes a layer
        with paddle.utils.unique_name.guard():
            paddle.jit.save(layer, str(folder / "model"), self.arguments(specs))

    def run(self, arrays, _):
        case, parameters = self.case, self.layer.parameters()
        inputs = [
            paddle.to_tensor(array, stop_gradient=not (case.gradients and each.is_tracked))
            for array, each in zip(arrays, case.inputs)
        ]
        tracked = [case.gradients and not each.stop_gradient for each in inputs + parameters]
        self.layer.clear_gradients()
        outputs = as_list(self.layer(*self.arguments(inputs)))
        losses = [
            (out * paddle.to_tensor(upstream(out.shape, position), out.dtype)).sum()
            for position, out in enumerate(outputs)
            if case.gradients and out.is_floating_point() and not out.stop_gradient
        ]
        if losses:
            paddle.autograd.backward(losses)
        gradients = [
            np.array(paddle.zeros_like(each) if each.grad is None else each.grad) if flag else None
            for each, flag in zip(inputs + parameters, tracked)
        ]
        return arrays, list(map(np.array, outputs)), gradients, list(map(np.array, parameters))


class Static:
    """A case in the static graph."""

    def __init__(self, case):
        if not IS_FLUID:
            paddle.enable_static()
            paddle.set_default_dtype(case.float_dtype)
        self.case, self.program, start = case, fluid.Program(), fluid.Program()
        self.executor, self.scope = fluid.Executor(fluid.CPUPlace()), fluid.core.Scope()
        data = fluid.data if IS_FLUID else paddle.static.data
        with fluid.program_guard(self.program, start), fluid.unique_name.guard():
            self.inputs = [
                data(f"x{position}", each.declared, each.dtype, int(bool(each.lengths)))
                for position, each in enumerate(case.inputs)
            ]
            for variable, each in zip(self.inputs, case.inputs):
                variable.stop_gradient = not each.is_tracked
            self.outputs = list(map(savable, as_list(case.build(*self.inputs))))
        self.executor.run(start, scope=self.scope)
        self.variables = self.program.global_block().all_parameters()
        random = case.random("parameters")
        self.parameters = [seeded_like(array, random) for array in self.state()]
        self.set_state(self.parameters)

    def tensors(self):
        return [self.scope.find_var(each.name).get_tensor() for each in self.variables]

    def state(self):
        return [np.array(tensor) for tensor in self.tensors()]

    def set_state(self, arrays):
        for tensor, array in zip(self.tensors(), arrays):
            tensor.set(array, fluid.CPUPlace())

    def save(self, folder):
        program = self.program.clone()  # saving changes a program
        inputs, outputs = (
            [program.global_block().var(each.name) for each in variables]
            for variables in (self.inputs, self.outputs)
        )
        with fluid.scope_guard(self.scope), fluid.unique_name.guard("saved_"):
            if IS_FLUID:
                names = [each.name for each in inputs]
                fluid.io.save_inference_model(str(folder), names, outputs, self.executor, program)
            else:
                save = paddle.static.save_inference_model
                save(str(folder / "model"), inputs, outputs, self.executor, program=program)

    def fetch(self, program, feed, names):
        results = self.executor.run(program, feed, names, scope=self.scope, return_numpy=False)
        return [sequences(np.array(each), each.recursive_sequence_lengths()) for each in results]

    def run(self, arrays, run):
        feed, inputs = {}, []
        for variable, array, each in zip(self.inputs, arrays, self.case.inputs):
            levels = [list(each.lengths[run])] if each.lengths else []
            feed[variable.name] = tensor = fluid.core.LoDTensor()
            tensor.set(array, fluid.CPUPlace())
            tensor.set_recursive_sequence_lengths(levels)
            inputs.append(sequences(array, levels))
        program = self.program.clone(for_test=not self.case.training)
        before = self.state()
        outputs = self.fetch(program, feed, [each.name for each in self.outputs])
        after = self.state()
        self.set_state(before)
        gradients = self.gradients(program, feed, list(map(packed, outputs)))
        self.set_state(after)
        return inputs, outputs, gradients, after

    def gradients(self, program, feed, outputs):
        sources = self.inputs + self.variables
        flags = [each.is_tracked for each in self.case.inputs]
        flags += [each.trainable and not each.stop_gradient for each in self.variables]
        names = [each.name for each, flag in zip(sources, flags) if flag and self.case.gradients]
        block, losses, found = program.global_block(), [], {}
        with fluid.program_guard(program), fluid.unique_name.guard("loss_"):
            for position, (variable, array) in enumerate(zip(self.outputs, outputs)):
                if array.dtype.kind == "f" and not variable.stop_gradient:
                    weight = block.create_var(
                        name=f"upstream{position}", shape=variable.shape, dtype=variable.dtype
                    )
                    feed[weight.name] = upstream(array.shape, position).astype(array.dtype)
                    product = op("elementwise_mul", {"X": block.var(variable.name), "Y": weight})
                    losses.append(op("reduce_sum", {"X": product}, reduce_all=True))
            if losses and names:
                made = fluid.backward.gradients(losses, [block.var(name) for name in names])
                made = {name: each.name for name, each in zip(names, made) if each is not None}
                found = dict(zip(made, self.fetch(program, feed, list(made.values()))))
        values = [np.array(feed[each.name]) for each in self.inputs] + self.state()
        return [
            packed(found.get(each.name, np.zeros_like(value))) if each.name in names else None
            for each, value in zip(sources, values)
        ]


class ByTool:
    """A case that writes its own files."""

    def __init__(self, case):
        self.case, self.parameters, self.model = case, [], None

    def save(self, folder, write=None):
        with fluid.unique_name.guard(), fluid.scope_guard(fluid.core.Scope()):
            return (write or self.case.build)(folder)

    def run(self, arrays, _):
        if self.model is None:
            with tempfile.TemporaryDirectory() as folder:
                layer = self.save(Path(folder), self.case.answering)
                # Paddle 3.3 fails on its own PIR files of quantisers, so there the layer answers.
                is_pir = Path(folder, "model.json").exists()
                self.model = dynamic_runner(layer) if is_pir else runner(folder)
        return arrays, self.model(arrays), [None] * len(arrays), []


def dynamic_runner(layer):
    return lambda arrays: list(map(np.array, as_list(layer(*map(paddle.to_tensor, arrays)))))


def runner(folder):
    """A function from a saved model's inputs to its outputs, without Paddle's fusions."""
    if IS_FLUID:
        config = fluid.core.AnalysisConfig(folder)
        config.switch_use_feed_fetch_ops(False)
        create, kind = fluid.core.create_paddle_predictor, "tensor"
    else:
        config = paddle.inference.Config(f"{folder}/model.pdmodel", f"{folder}/model.pdiparams")
        config.disable_mkldnn()
        create, kind = paddle.inference.create_predictor, "handle"
    config.switch_ir_optim(False)
    config.disable_glog_info()
    predictor = create(config)

    def run(arrays):
        for name, array in zip(predictor.get_input_names(), arrays):
            getattr(predictor, f"get_input_{kind}")(name).copy_from_cpu(array)
        predictor.zero_copy_run() if IS_FLUID else predictor.run()
        outputs = map(getattr(predictor, f"get_output_{kind}"), predictor.get_output_names())
        return [each.copy_to_cpu() for each in outputs]

    return run


def savable(output):
    """1.8 scales each output by 1 as it saves, which it cannot do to bools."""
    is_bool = output.dtype == fluid.core.VarDesc.VarType.BOOL
    return fluid.layers.cast(output, "int32") if IS_FLUID and is_bool else output


def sequences(array, levels):
    return {"values": array, "lengths": levels[-1]} if levels else array


def packed(value):
    return value["values"] if isinstance(value, dict) else value


def strip_call_stacks(path):
    """Paddle notes in each operator the source lines that made it, with this machine's paths."""
    if path.suffix == ".json":

        def strip(entry):
            if "#" in entry and isinstance(entry.get("A"), list):
                entry["A"] = [
                    a for a in entry["A"] if not isinstance(a, dict) or a["N"] != "op_callstack"
                ]
            return entry

        program = json.loads(path.read_text(), object_hook=strip)
        path.write_text(json.dumps(program, separators=(",", ":")))
    elif path.suffix == ".pdmodel" or path.name == "__model__":
        program = fluid.proto.framework_pb2.ProgramDesc.FromString(path.read_bytes())
        for operator in (each for block in program.blocks for each in block.ops):
            for attribute in [each for each in operator.attrs if each.name == "op_callstack"]:
                operator.attrs.remove(attribute)
        path.write_bytes(program.SerializeToString())
    if b'.py"' in path.read_bytes() or sys.prefix.encode() in path.read_bytes():
        raise ValueError(f"{path.name} still holds a path")


def saved_files(model):
    """The bytes of each file, by its name."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder))
        paths = sorted(Path(folder).iterdir())
        for path in paths:
            strip_call_stacks(path)
        return {path.name: np.frombuffer(path.read_bytes(), "uint8") for path in paths}


def record(case):
    model = {"static": Static, "tool": ByTool}.get(case.kind, Dynamic)(case)
    files = saved_files(model)
    runs = []
    for run, arrays in enumerate([] if case.raises else case.draws()):
        inputs, outputs, gradients, state = model.run(arrays, run)
        runs.append(
            {
                "inputs": inputs,
                "outputs": outputs,
                "input_gradients": gradients[: len(inputs)],
                "parameter_gradients": gradients[len(inputs) :],
                "state": state if case.training else [],
            }
        )
    options = {name: getattr(case, name) for name in OPTIONS}
    if paddle.__version__ not in RELEASES:  # a PIR file does not say which release wrote it
        options["load"] = {"version": paddle.__version__, **case.load}
    shapes = [each.declared for each in case.inputs]
    results = {"shapes": shapes, "parameters": model.parameters, "runs": runs}
    return {"status": "ok", "files": files, **options, **results}


def answer(request):
    cases = importlib.import_module(f"parity.converters.cases.{request['op']}").CASES
    if "name" not in request:
        return {"status": "ok", "names": list(dict.fromkeys(case.name for case in cases))}
    release = RELEASES[-1] if paddle.__version__ >= "3" else paddle.__version__
    found = [case for case in cases if case.name == request["name"] and release in case.releases]
    if len(found) > 1:
        raise ValueError("two cases of one release have this name")
    return record(found[0]) if found else {"status": "absent"}
