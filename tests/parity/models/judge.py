"""Measures a loaded model against Paddle's answers."""

import copy
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

import paddle_compat
from paddle_compat._models.control_flow import If, While
from parity.models import RELEASES, TRAINING_BATCHES, forms
from parity.models.exports import OUR_FILES, Export, perform

OUTPUTS = 1e-4
FLOAT64, FLOAT32_INSIDE = 1e-9, 1e-5
TIMES_NOISE = 5
DESCENT = 0.99
FEWEST_BOXES = 40


@dataclass(frozen=True)
class Figure:
    error: float | None  # None if there is nothing to measure, for the reason in the note
    target: float
    note: str = ""

    @property
    def is_met(self):
        return self.error is None or self.error <= self.target  # false for NaN


def under(answers, prefix):
    return {key.removeprefix(prefix): v for key, v in answers.items() if key.startswith(prefix)}


def listed(answers, prefix):
    return list(under(answers, prefix + "/").values())


def error_of(ours, theirs):
    """The largest difference over two lists of arrays, as a share of Paddle's largest value."""
    if [(each.shape, each.dtype) for each in ours] != [(each.shape, each.dtype) for each in theirs]:
        return np.inf
    worst = np.max([abs(a - b).max() for a, b in zip(ours, theirs, strict=True)])
    return float(worst / max(abs(each).max() for each in theirs))


def error_of_boxes(ours, theirs):
    """Pairs each image's boxes first, since rounding may swap two of nearly equal score."""
    (boxes, counts), (expected, expected_counts) = ours, theirs
    if boxes.shape != expected.shape or not np.array_equal(counts, expected_counts):
        return np.inf
    images = np.repeat(np.arange(len(counts)), counts)
    scale = np.array([expected[:, 1].max(), *[abs(expected[:, 2:]).max()] * 4])
    distances = (abs(expected[:, None, 1:] - boxes[:, 1:]) / scale).max(2)
    distances[(images[:, None] != images) | (expected[:, None, 0] != boxes[:, 0])] = np.inf
    return float(np.max([distances.min(0), distances.min(1)]))


def error_of_output(ours, theirs):
    """For whole numbers, such as tokens or a mask's pixels, it is the share that differ."""
    if theirs.dtype.kind == "f" or (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return error_of([ours], [theirs])
    return float(np.mean(ours != theirs))


def errors_of_images(ours, theirs):
    """Of a classifier's scores, for each image."""
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return np.array([np.inf])
    return abs(ours - theirs).max(1) / abs(theirs).max()


def error_of_outputs(model, ours, theirs):
    if len(ours) != len(theirs):
        return np.inf
    if model.is_quantised:
        # An activation half way between two levels may round either way, which moves its image's
        # scores by some hundredths. A mistake would move every image's.
        return float(np.median(errors_of_images(*ours, *theirs)))
    errors = []
    if model.is_detector:
        errors.append(error_of_boxes(ours[:2], theirs[:2]))
        ours, theirs = ours[2:], theirs[2:]
    return float(np.max([*errors, *map(error_of_output, ours, theirs)]))


def call(module, inputs):
    outputs = module(*map(torch.as_tensor, inputs))
    return outputs if isinstance(outputs, tuple) else (outputs,)


@torch.no_grad()
def predict(module, inputs):
    return [output.numpy() for output in call(module, inputs)]


def outputs(model, module, answers):
    runs = range(len(model.sizes))
    ours = [predict(module, listed(answers, f"input/{run}")) for run in runs]
    theirs = [listed(answers, f"output/{run}") for run in runs]
    pairs = list(zip(ours, theirs, strict=True))
    error = np.max([error_of_outputs(model, *pair) for pair in pairs])
    if model.is_quantised:
        errors = np.concatenate([errors_of_images(a[0], b[0]) for a, b in pairs])
        within = f"{np.sum(errors <= OUTPUTS)} of {len(errors)} images are within the target"
        return Figure(error, OUTPUTS, f"{within}, and the worst is {errors.max():.1e} off")
    if not model.is_detector:
        return Figure(error, OUTPUTS)
    boxes = [len(each[0]) for each in theirs]
    # A deployed model's export has chosen its weights for the boxes that they find.
    is_telling = model.is_deployed or min(boxes) >= FEWEST_BOXES
    assert is_telling, f"Paddle finds only {boxes} boxes, which is a weak test"
    return Figure(error, OUTPUTS, f"{sum(boxes)} boxes")


def jagged(answers, run):
    offsets = torch.tensor(answers[f"offsets/{run}"])
    inputs = map(torch.tensor, listed(answers, f"input/{run}"))
    return [torch.nested.nested_tensor_from_jagged(values, offsets) for values in inputs]


@torch.no_grad()
def tags(model, module, answers):
    """The number of wrong tags, with jagged tensors in and out."""
    wrong = total = 0
    for run in range(len(model.sizes)):
        offsets, expected = answers[f"offsets/{run}"], answers[f"output/{run}/0"]
        found = module(*jagged(answers, run))
        values = found.values().numpy()
        alike = np.array_equal(found.offsets(), offsets) and values.shape == expected.shape
        wrong += np.count_nonzero(values != expected) if alike else expected.size
        total += expected.size
    return Figure(wrong, 0, f"{total} tags")


def training_step(module, answers, dtype, *, in_train_mode=True):
    """The gradients and the state after a step with dropout off, by variable name."""
    module.train(in_train_mode)
    for layer in module.modules():
        if isinstance(layer, paddle_compat.nn.Dropout):
            layer.eval()
    inputs = [x.astype(dtype) if x.dtype.kind == "f" else x for x in listed(answers, "input/0")]
    upstream = [torch.tensor(g.astype(dtype)) for g in listed(answers, "upstream")]
    torch.autograd.backward(call(module, inputs)[-len(upstream) :], upstream)
    variables = under(answers, "name/")
    names = {key: str(variables.get(name, name)) for key, name in module.paddle_names.items()}
    trained = [(key, p.grad) for key, p in module.named_parameters() if p.grad is not None]
    gradients = {names[key]: gradient.numpy() for key, gradient in trained}
    return gradients, {names[key]: value.numpy() for key, value in module.state_dict().items()}


def paired(ours, theirs):
    assert ours.keys() == theirs.keys(), f"only one side has {sorted(ours.keys() ^ theirs.keys())}"
    return [ours[name] for name in theirs], list(theirs.values())


def distance(ours, theirs):
    """Relative, in the L2 norm of all gradients together."""
    a, b = (np.concatenate([x.ravel() for x in side], dtype="d") for side in paired(ours, theirs))
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


def published_gradients(module, answers):
    """For the batch whose error is the median, in units of torch's own float32 noise.

    Now and then, rounding puts one activation on the other side of a kink in one framework alone.
    That moves the batch's gradients by ten times the usual noise or more.
    """
    figures = []
    for number in range(TRAINING_BATCHES):
        batch = answers | under(answers, f"batch/{number}/")
        single, _ = training_step(copy.deepcopy(module), batch, "float32")
        double, _ = training_step(copy.deepcopy(module).double(), batch, "float64")
        error, noise = distance(single, under(batch, "gradient/")), distance(single, double)
        assert np.isfinite(error), f"batch {number} has a gradient that is not finite"
        figures.append((error / noise, error, noise))
    ratio, error, noise = sorted(figures)[TRAINING_BATCHES // 2]
    worst = max(figures)[0]
    note = f"gradients {ratio:.1f} times as far off as float32 from float64, {worst:.1f} at worst"
    return Figure(error, TIMES_NOISE * noise, note)


def training_figures(gradients, state, answers, target, note=""):
    figures = {
        "gradients": Figure(error_of(*paired(gradients, under(answers, "gradient/"))), target, note)
    }
    if statistics := under(answers, "state/"):
        error = error_of(*paired({name: state[name] for name in statistics}, statistics))
        figures["statistics"] = Figure(error, target)
    return figures


def float64_training(export, answers):
    gradients, state = training_step(paddle_compat.load_model(export.path), answers, "float64")
    if cause := export.model.in_float32:
        note = f"Paddle's {cause} is in float32"
        return training_figures(gradients, state, answers, FLOAT32_INSIDE, note)
    return training_figures(gradients, state, answers, FLOAT64)


def deployed_training(export, answers):
    """In the dtype of Paddle's step. The file's constants are in float32 either way."""
    module = paddle_compat.load_model(export.path)
    if "upstream/0" not in answers:
        return {"descent": descent(module, listed(answers, "input/1"))}
    dtype = answers["upstream/0"].dtype.name
    module.to(getattr(torch, dtype))
    is_quantised = export.model.is_quantised
    gradients, state = training_step(module, answers, dtype, in_train_mode=not is_quantised)
    # Where an operator stops a gradient, a framework may give zeros or nothing.
    gradients = {name: values for name, values in gradients.items() if values.any()}
    answers = {k: v for k, v in answers.items() if not k.startswith("gradient/") or v.any()}
    if dtype == "float64":
        return training_figures(gradients, state, answers, FLOAT32_INSIDE)
    return training_figures(gradients, state, answers, OUTPUTS, "Paddle trains it only in float32")


def descent(module, inputs):
    """Where Paddle has no gradient: the share of a loss that is left after a small step.

    Only the convolutions' weights move, so the gradient has to pass through their quantisers.
    """

    def loss():
        return call(module, inputs)[0].square().sum()

    before = loss()
    before.backward()
    with torch.no_grad():
        for weight in (parameter for parameter in module.parameters() if parameter.ndim == 4):
            weight -= 0.02 * weight.abs().mean() * weight.grad.sign()
        return Figure(float(loss() / before), DESCENT)


def tune(module):
    """Changes every weight a little."""
    generator = torch.Generator().manual_seed(0)
    for parameter in module.parameters():
        parameter.data *= 1 + 0.02 * torch.randn(parameter.shape, generator=generator)


def saved_weights(export, module, answers, paddle):
    """Compares with a new Paddle model that has loaded the module's weights."""
    inputs = listed(answers, "input/1")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tuned.pdparams"
        paddle_compat.save_weights(module, path)
        structured = any(export.folder.glob("*.info"))
        theirs = perform(
            paddle, export.model, weights=str(path), structured=structured, inputs=inputs
        )
    return Figure(error_of_outputs(export.model, predict(module, inputs), theirs), OUTPUTS)


def changed_files(export, module):
    """How many of the files that `save_model` writes are not the original's, byte for byte."""
    with tempfile.TemporaryDirectory() as folder:
        paddle_compat.save_model(module, folder)
        written = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    paths = [path for path in export.path.iterdir() if path.name not in OUR_FILES]
    original = {path.name: path.read_bytes() for path in paths}
    return Figure(sum(written.get(name) != original.get(name) for name in written | original), 0)


@torch.no_grad()
def saved_model(export, module, answers, paddle):
    """Compares with `paddle.inference` on the files that `save_model` writes."""
    model, inputs, offsets = export.model, listed(answers, "input/1"), answers.get("offsets/1")
    with tempfile.TemporaryDirectory() as folder:
        name = "tuned.pdmodel" if export.release == RELEASES[0] else "tuned.json"
        paddle_compat.save_model(module, Path(folder) / name)
        theirs = perform(paddle, model, files=folder, inputs=inputs, offsets=offsets)
    if offsets is None:
        return Figure(error_of_outputs(model, predict(module, inputs), theirs), OUTPUTS)
    return Figure(error_of_output(module(*jagged(answers, 1)).values().numpy(), theirs[0]), 0)


def examples(module, answers):
    return dict(zip(module.input_names, listed(answers, "input/0"), strict=True))


def other_forms(export, module, answers):
    """The worst of a pickle, TorchScript and `convert`'s source."""
    modules = [forms.pickled(module), forms.source(export.path, examples(module, answers))]
    if hasattr(torch.jit, "script"):
        modules.append(forms.scripted(module))
    return Figure(np.max([outputs(export.model, each, answers).error for each in modules]), OUTPUTS)


def onnx(export, paddles):
    """Of onnxruntime on `convert`'s file. A refusal meets the target only if it is listed."""
    model, answers = export.model, export.answers(paddles)
    module = paddle_compat.load_model(export.path)
    names = module.output_names
    if model.is_deployed and model.is_detector:  # its predictions are there only for training
        names = names[: -len(listed(answers, "upstream"))]
        answers = {
            key: values
            for key, values in answers.items()
            if not key.startswith("output/") or int(key.rpartition("/")[2]) < len(names)
        }
    try:
        runner = forms.onnx(export.path, examples(module, answers), names)
    except forms.RefusedError as error:
        if model.no_onnx and model.no_onnx in str(error):
            return Figure(None, OUTPUTS, f"no ONNX: {error}")
        raise
    assert not model.no_onnx, "it is listed as refused, but it goes to ONNX"
    figure = outputs(model, runner, answers)
    return replace(figure, note=f"in ONNX, {figure.note}" if model.is_quantised else "")


def measure(model, release, paddles):
    """Yields each column's name and figure, but for ONNX's, which is slow."""
    export = Export(model, release)
    answers = export.answers(paddles)
    module = paddle_compat.load_model(export.path)
    check = tags if model.package == "lac" else outputs
    yield "outputs", check(model, module, answers)
    yield "optimized", replace(check(model, paddle_compat.optimize(module), answers), note="")
    if any(isinstance(each, (If, While)) for each in module.modules()):
        yield "other forms", other_forms(export, module, answers)
    yield "changed files", changed_files(export, module)

    if model.is_deployed:
        yield from deployed_training(export, answers).items()
    elif not model.is_published:
        double = Export(model, release, "float64")
        yield from float64_training(double, double.answers(paddles)).items()
    elif model.package != "lac":
        yield "gradients", published_gradients(module, answers)

    tune(module)
    yield "saved model", saved_model(export, module, answers, paddles[release])
    if not (model.is_published or model.is_deployed):
        yield "saved weights", saved_weights(export, module, answers, paddles[release])
