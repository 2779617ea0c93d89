"""Loads a recorded case with paddle_compat, and compares it with Paddle's answers."""

import functools
import io
import re

import numpy as np
import torch

import paddle_compat
from parity import recording, wire
from parity.converters import RELEASES, upstream
from support import stored

TOLERANCES = {"float64": 1e-9, "float32": 1e-5, "float16": 2e-3}  # of the largest value


@functools.cache
def answers(family):
    """Paddle's recorded answers, by FAMILY/CASE/RELEASE."""
    return {
        f"{family}/{case['name']}/{number}": answer
        for number in RELEASES
        for case, answer in recording.read(f"converters/{family}", number)
        if answer["status"] == "ok"
    }


def names(family):
    return sorted(answers(family))


def save(answer, folder):
    """Writes the model's files, and the rest of the answer, for `Recorded(folder)`."""
    (folder / "model").mkdir(parents=True, exist_ok=True)
    for name, content in answer["files"].items():
        (folder / "model" / name).write_bytes(content)
    rest = {key: value for key, value in answer.items() if key != "files"}
    (folder / "answer.json").write_text(wire.dumps(rest))


def unpack(which, folder):
    """Saves FAMILY, FAMILY/CASE or FAMILY/CASE/RELEASE under that path in the folder."""
    for name, answer in answers(which.partition("/")[0]).items():
        if f"{name}/".startswith(f"{which}/"):
            save(answer, folder / name)


def as_tensor(value, tracked=False):
    """The argument for a recorded input, and the leaf that gets its gradient."""
    if not isinstance(value, dict):
        leaf = torch.tensor(value, requires_grad=tracked)
        return leaf, leaf
    leaf = torch.tensor(value["values"], requires_grad=tracked)
    offsets = torch.tensor([0, *value["lengths"]]).cumsum(0)
    return torch.nested.nested_tensor_from_jagged(leaf, offsets), leaf


def as_tuple(results):
    return (results,) if isinstance(results, torch.Tensor) else tuple(results)


def largest(*arrays):
    return max((np.abs(array[np.isfinite(array)]).max(initial=0) for array in arrays), default=0)


class Recorded:
    """One case in one release. Each check raises AssertionError at the first difference."""

    def __init__(self, folder):
        self.model = folder / "model"
        vars(self).update(wire.loads((folder / "answer.json").read_text()))

    def module(self):
        return paddle_compat.load_model(self.model, **self.load).train(self.training)

    def arguments(self, run):
        return tuple(as_tensor(value)[0] for value in run["inputs"])

    def compare(self, what, ours, theirs, scale=None, at_least=0):
        if isinstance(theirs, dict):
            assert ours.is_nested, f"{what} is not jagged"
            lengths = ours.offsets().diff().tolist()
            assert lengths == theirs["lengths"], f"{what} has the lengths {lengths}"
            ours, theirs = ours.values(), theirs["values"]
        ours = ours.detach().numpy()
        kinds = [f"{array.dtype}{list(array.shape)}" for array in (ours, theirs)]
        assert kinds[0] == kinds[1], f"{what} is {kinds[0]}, and Paddle's {kinds[1]}"
        if theirs.dtype.kind != "f":
            assert np.array_equal(ours, theirs), f"{what} is\n{ours}\nand Paddle's\n{theirs}"
            return
        share = max(TOLERANCES[theirs.dtype.name], at_least, *self.tolerance[:1])
        bound = share * (largest(theirs) if scale is None else scale)
        assert np.allclose(ours, theirs, 0, bound, equal_nan=True), (
            f"{what} is off by {largest(ours - theirs):.3g}, where {bound:.3g} is allowed:\n"
            f"{ours}\nand Paddle's\n{theirs}"
        )

    def compare_outputs(self, outputs, run, at_least=0):
        assert len(outputs) == len(run["outputs"]), f"there are {len(outputs)} outputs"
        for position, (ours, theirs) in enumerate(zip(outputs, run["outputs"], strict=True)):
            self.compare(f"output {position}", ours, theirs, at_least=at_least)

    def check_values(self, module):
        for run in self.runs:
            self.compare_outputs(as_tuple(module(*self.arguments(run))), run)

    def check_everything(self, module):
        """Values, gradients and running statistics."""
        parameters = [self.find(module, array) for array in self.parameters]
        for run in self.runs:
            pairs = [
                as_tensor(value, gradient is not None)
                for value, gradient in zip(run["inputs"], run["input_gradients"], strict=True)
            ]
            module.zero_grad()
            outputs = as_tuple(module(*(argument for argument, _ in pairs)))
            self.compare_outputs(outputs, run)
            backward(outputs)
            for position, (_, leaf) in enumerate(pairs):
                self.compare_gradient(f"input {position}", leaf, run["input_gradients"][position])
            # One parameter's can be rounding error alone, as is a bias's before a BatchNorm.
            scale = largest(*(each for each in run["parameter_gradients"] if each is not None))
            for position, theirs in enumerate(run["parameter_gradients"]):
                self.compare_gradient(f"parameter {position}", parameters[position], theirs, scale)
            for position, theirs in enumerate(run["state"]):
                self.compare(f"parameter {position} after the call", parameters[position], theirs)
            for (_, leaf), value in zip(pairs, run["inputs"], strict=True):
                before = as_tensor(value)[1]
                assert np.array_equal(leaf.detach(), before, equal_nan=True), "an input has changed"

    def compare_gradient(self, what, leaf, theirs, scale=None):
        if theirs is not None:
            assert leaf.requires_grad, f"{what} is not trainable"
            ours = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad.to_dense()
            self.compare(f"the gradient of {what}", ours, theirs, scale)

    @staticmethod
    def find(module, array):
        """Paddle's parameter in the module. It is known by its values, as names vary by format."""
        for tensor in (*module.parameters(), *module.buffers()):
            if np.array_equal(tensor.detach().numpy(), array):
                return tensor
        raise AssertionError(f"the module lacks a parameter of shape {array.shape}")

    def check_refusal(self):
        try:
            self.module()
        except (ValueError, NotImplementedError) as error:
            message = str(error).replace(str(self.model), "")  # the path has the case's name
        else:
            raise AssertionError("it loads")
        assert re.search(self.raises, message), f"{self.raises!r} is not in {message!r}"

    def check(self):
        """The loaded model as it is: its refusal, or its values, gradients and statistics."""
        if self.raises:
            self.check_refusal()
        else:
            self.check_everything(self.module())

    def check_pickle(self):
        file = stored.saved(torch.save, self.module())
        private = stored.private_modules_in(file)
        assert not private, f"the pickle names the private modules {private}"
        fused = {op for op in stored.operators_in(file) if op in stored.FUSED or op.startswith("_")}
        assert not fused, f"the pickle names the fused operators {fused}"
        self.check_values(torch.load(file, weights_only=False))

    def check_optimize(self):
        self.check_values(paddle_compat.optimize(self.module()))

    def check_script(self):
        with torch.jit.optimized_execution(False):  # profiling would take most of the time
            self.check_values(torch.jit.script(self.module()))

    def check_trace(self):
        traced = torch.jit.trace(self.module(), self.arguments(self.runs[0]), check_trace=False)
        buffer = io.BytesIO()
        torch.jit.save(traced, buffer)
        self.check_values(torch.jit.load(io.BytesIO(buffer.getvalue())))

    def check_compile(self):
        torch.compiler.reset()
        self.check_everything(torch.compile(self.module(), fullgraph=True, backend="aot_eager"))

    def exported(self, module, arguments):
        auto = torch.export.Dim.AUTO
        axes = [{axis: auto for axis, size in enumerate(each) if size < 0} for each in self.shapes]
        return torch.export.export(module, arguments, dynamic_shapes=tuple(axes))

    def check_export(self):
        self.check_values(self.exported(self.module(), self.arguments(self.runs[0])).module())

    def check_onnx(self):
        """In float32 where onnxruntime has no float64 kernel, and always to float32's tolerance."""
        from onnxruntime.capi import onnxruntime_pybind11_state as errors

        try:
            self._check_onnx(self.module(), lambda tensor: tensor)
        except (errors.NotImplemented, errors.InvalidGraph, errors.RuntimeException):
            self.check_onnx_in_float32()

    def check_onnx_in_float32(self):
        self._check_onnx(self.module().float(), lambda x: x.float() if x.is_floating_point() else x)

    def _check_onnx(self, module, convert):
        import onnx_ir
        import onnxruntime

        from paddle_compat._models.export import examples, opsets, to_onnx

        calls = [tuple(map(convert, self.arguments(run))) for run in self.runs]
        axes = [[axis for axis, size in enumerate(each) if size < 0] for each in self.shapes]
        model = to_onnx.translate(module, examples.Examples(module, calls), axes, opsets.DEFAULT)
        session = onnxruntime.InferenceSession(onnx_ir.to_proto(model).SerializeToString())
        for arguments, run in zip(calls, self.runs, strict=True):
            feed = {x.name: v.numpy() for x, v in zip(session.get_inputs(), arguments, strict=True)}
            results = list(map(torch.tensor, session.run(None, feed)))
            offsets, outputs = iter(results[len(run["outputs"]) :]), []
            for ours, theirs in zip(results, run["outputs"], strict=False):
                dense, expected = ours, theirs["values"] if isinstance(theirs, dict) else theirs
                if ours.is_floating_point():
                    dense = ours.to(torch.tensor(expected).dtype)
                if isinstance(theirs, dict):
                    dense = torch.nested.nested_tensor_from_jagged(dense, next(offsets))
                outputs.append(dense)
            self.compare_outputs(outputs, run, at_least=TOLERANCES["float32"])

    def other_checks(self, compilers=False):
        """Those of the other ways to store or run the model that apply to this case."""
        if self.raises:
            return []
        ways = ["pickle", "optimize", "script"]
        if compilers and not self.data_dependent:
            ways += ["trace", "compile", "export"]
        if compilers and not any(isinstance(each, dict) for each in self.runs[0]["inputs"]):
            ways += ["onnx"]
        skipped = set(self.cannot)
        if self.training:
            skipped |= {"optimize", "onnx"}
        skipped |= {way for way in ("script", "trace") if not hasattr(torch.jit, way)}
        return [getattr(self, f"check_{way}") for way in ways if way not in skipped]


def backward(outputs):
    losses = []
    for position, output in enumerate(outputs):
        if output.requires_grad:
            values = output.values() if output.is_nested else output
            weights = torch.tensor(upstream(values.shape, position), dtype=values.dtype)
            losses.append((values * weights).sum())
    if losses:
        torch.autograd.backward(losses)
