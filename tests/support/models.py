"""The sample saved models, which `python -m parity.samples` writes, and Paddle's answers for them.

classifier      image [batch, 3, height, width] -> softmax [batch, 5]. Saved in train mode:
                stem.norm has use_global_stats and blocks.0.norm has not. fc.bias is
                frozen, and `offset` is a buffer. Only 2.6.2's files have the structured names.
eval_export     image [batch, 3, height, width] -> [batch, 3]. Saved in eval mode. The statistics of
                stem, neck and older move; those of frozen and older_frozen do not.
no_grad_export  the same, saved under no_grad.
guided          the same, but no gradient reaches the layers before the neck, or the gate.
two_ends        inputs "特征" [batch, 4] and "extra" [batch, 2]; two outputs; non-ASCII layers.
separate        Paddle 1.8's `__model__` with a file a parameter; inputs "image" and "extra".
combined        the same model, with `__params__`.
control_flow    has no answers.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import paddle_compat
from paddle_compat._files.saved_model import SavedModel
from support import graphs

FOLDER = Path(__file__).parents[1] / "data/models/samples"
RUNS = (0, 1)  # of different sizes
ANY_IMAGE = (dict.fromkeys((0, 2, 3), torch.export.Dim.AUTO),)  # for exporting a classifier


@dataclass(frozen=True)
class Sample:
    name: str
    release: str

    def __str__(self):
        return f"{self.name}-{self.release}"

    @property
    def folder(self):
        return FOLDER / str(self)

    @property
    def graph(self):
        """The graph's file."""
        names = {"1": "__model__", "2": "model.pdmodel", "3": "model.json"}
        return self.folder / names[self.release[0]]

    def load(self, **options):
        return paddle_compat.load_model(self.folder, **options)

    def copy_to(self, folder):
        """Returns the copy of the graph's file."""
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return folder / self.graph.name

    def inputs(self, run=0):
        return tuple(self._tensors(f"input{run}").values())

    def outputs(self, run=0):
        """Paddle's, in eval mode. A tuple, even of one."""
        return tuple(self._tensors(f"output{run}").values())

    def variables(self):
        """Paddle's variable for each structured name."""
        return {key: str(name) for key, name in self._arrays("name").items()}

    def step(self):
        """A step on `inputs(0)`, in train mode with dropout off."""
        gradients, statistics = self._tensors("gradient"), self._tensors("statistic")
        return Step(**self._tensors("step"), gradients=gradients, statistics=statistics)

    def keys(self, model):
        """The key in the loaded model's state dict for each structured name."""
        keys = {name: key for key, name in model.paddle_names.items()}
        return {name: keys.get(name) or keys[each] for name, each in self.variables().items()}

    def assert_outputs_match(self, model):
        for run in RUNS:
            result = model(*self.inputs(run))
            outputs = tuple(result) if isinstance(result, (tuple, list)) else (result,)
            torch.testing.assert_close(outputs, self.outputs(run), rtol=1e-5, atol=1e-6)

    def assert_step_matches(self, model, run=None, device="cpu"):
        """`run` is the model, or something that shares its tensors."""
        step, keys = self.step(), self.keys(model)
        if device == "cuda":
            self._make_unbiased(step.statistics, model.state_dict(), keys)
        output = (model if run is None else run)(self.inputs()[0].to(device))
        output.backward(step.upstream.to(output))
        state = model.state_dict(keep_vars=True)
        found = {
            "output": output,
            "gradients": {
                n: state[key].grad for n, key in keys.items() if state[key].requires_grad
            },
            "statistics": {name: state[keys[name]] for name in step.statistics},
        }
        expected = {name: getattr(step, name) for name in found}
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5, check_device=False)

    def _make_unbiased(self, statistics, state, keys):
        """The classifier's step was recorded on the CPU. On a GPU it adds the unbiased variance."""
        name, (batch, _, height, width) = "blocks.0.norm._variance", self.inputs()[0].shape
        count = batch * ((height + 1) // 2) * ((width + 1) // 2)
        statistics[name] += (statistics[name] - 0.9 * state[keys[name]].cpu()) / (count - 1)

    def _arrays(self, group):
        with np.load(self.folder / "answers.npz") as arrays:
            keys = [key for key in arrays if key.startswith(f"{group}/")]
            return {key.partition("/")[2]: arrays[key] for key in keys}

    def _tensors(self, group):
        return {key: torch.from_numpy(array) for key, array in self._arrays(group).items()}


@dataclass(frozen=True)
class Step:
    """The loss is `(output * upstream).sum()`. The dicts are by structured name."""

    output: torch.Tensor
    upstream: torch.Tensor
    gradients: dict  # of every parameter that is not frozen
    statistics: dict  # every running mean and variance, after the step


def _in_both_formats(name):
    return [Sample(name, "2.6.2"), Sample(name, "3.3.1")]


CLASSIFIERS = _in_both_formats("classifier")
EARLY_PIR = [Sample("classifier", release) for release in ("3.0.0", "3.1.1", "3.2.2")]
TWO_ENDS = _in_both_formats("two_ends")
EVAL_EXPORTS = _in_both_formats("eval_export")
NO_GRAD_EXPORTS = _in_both_formats("no_grad_export")
GUIDED = Sample("guided", "3.3.1")
FLUID = [Sample("separate", "1.8.5"), Sample("combined", "1.8.5")]
LOADABLE = [*CLASSIFIERS, *EARLY_PIR, *TWO_ENDS, *FLUID]
CONTROL_FLOW = _in_both_formats("control_flow")


def with_unknown_operators(sample, folder):
    """A copy of a classifier, whose convolutions are of a type that nothing converts."""
    shutil.copytree(sample.folder, folder)
    with graphs.editing(folder / sample.graph.name) as tree:
        for operation in graphs.operations(tree, "conv2d"):
            graphs.set_type(operation, "unheard_of")
    return folder


def without_dropout(model):
    for module in model.modules():
        if isinstance(module, paddle_compat.nn.Dropout):
            module.p = 0.0
    return model


def input_of(operator, sample):
    """The variable that the first operator of a type works on."""
    operations = SavedModel("test", sample.graph).program.operations
    inputs = next(each.inputs for each in operations if each.type == operator)
    return (inputs.get("X") or inputs["0"])[0]


def files_in(folder):
    """The bytes of each file at any depth, hidden or not, but for a sample's answers."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "answers.npz")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
