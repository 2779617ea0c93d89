"""Says what to write, where a difference looks like one of the known traps."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.optim import Optimizer

from paddle_compat._audit.traps import TRAPS
from paddle_compat._compare.graph import LOSS, common_owner
from paddle_compat._compare.observing import Suspect
from paddle_compat._compare.pairing import Pairing
from paddle_compat._compare.recorded import RecordedObject, RecordedOptimizer

# Keys of TRAPS, by the start of an autograd node's name, so a function and its layer both count.
_VALUE_TRAPS = {
    "Hardsigmoid": "hardsigmoid",
    "AvgPool": "avg_pool",
    "Upsample": "interpolate",
    "GridSampler": "grid_sample",
    "Embedding": "embedding",
    "Gelu": "gelu",
    "Softmax": "softmax",
    "MkldnnRnn": "rnn",
    "CudnnRnn": "rnn",
    "NllLoss": "cross_entropy",
    "SmoothL1Loss": "smooth_l1_loss",
    "CtcLoss": "ctc_loss",
    "Median": "median",
    "Round": "round",
}
_GRADIENT_TRAPS = {
    "BinaryCrossEntropyBackward": "binary_cross_entropy",
    "BinaryCrossEntropyWithLogits": "binary_cross_entropy_with_logits",
    "Clamp": "clip",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "MaxBackward": "max",
    "MinBackward": "min",
    "LeakyRelu": "leaky_relu",
}
# Paddle's names for the settings whose effect chance or rounding would hide, and torch's.
_SETTINGS = {"epsilon": ("epsilon", "eps"), "p": ("p",), "dropout": ("dropout",)}


def other_setting(layer: RecordedObject, module: Module) -> tuple[float, str] | None:
    """The relative error and the hint, if a layer of Paddle's own is set otherwise in the port."""
    settings, kind = layer.settings, type(module).__name__
    for key, names in _SETTINGS.items():
        for name in names:
            theirs, ours = settings.get(key), getattr(module, name, None)
            if not isinstance(theirs, (int, float)) or not isinstance(ours, (int, float)):
                continue
            if not math.isclose(theirs, ours, rel_tol=1e-6):
                error = abs(theirs - ours) / max(abs(theirs), abs(ours))
                return error, f"Paddle's {key} is {theirs:g}, and the port's {name} is {ours:g}."
    are_dropouts = layer.class_name.startswith("Dropout") and kind.startswith("Dropout")
    if are_dropouts and settings.get("p"):
        in_paddle = layer.class_name != "Dropout" or "axis" in settings
        in_port = kind != "Dropout" or getattr(module, "axis", None) is not None
        if in_paddle != in_port:
            return 1.0, f"Only {'Paddle' if in_paddle else 'the port'} drops whole slices at once."
    return None


def for_shape(module: Module) -> str:
    if getattr(module, "ceil_mode", False) and not _is_ours(module):
        return "\n" + TRAPS["ceil_mode"]
    return ""


def for_logits(logits: Iterable[Tensor]) -> str:
    """For a loss that differs, given the model's outputs."""
    rows = (x for x in logits if x.is_floating_point() and x.dim() and x.numel())
    if any((x.amax(-1) - x.amin(-1)).max() > 64 for x in rows):
        return (
            "Paddle's CPU softmax takes a logit over 64 below the largest as 64 below. If these "
            "outputs are logits, that is no fault of the port: record with tamer weights or data."
        )
    return ""


def for_lone_weight(side: str, pairing: Pairing) -> str:
    lines = [f"Only {side} has this parameter, and it trains. If it has another name, pass rename."]
    return "\n".join(lines + pairing.key_problems[:2])


def for_pass(suspect: Suspect, pairing: Pairing, cut_off: str | None) -> str:
    """`cut_off` is the last layer whose output got a gradient only in Paddle."""
    check = suspect.check
    if check.stage == "buffer":
        lines = list(_for_buffer(suspect, pairing))
    elif check.stage == "gradient":
        lines = list(_for_gradient(suspect, pairing, cut_off))
    else:
        lines = list(_for_value(suspect, pairing))
    release = pairing.recording.header.paddle_version
    if check.stage != "buffer" and not release.startswith("2.6"):
        lines.append(f'Where one of our functions takes a version, pass version="{release}".')
    on_gpu = pairing.recording.header.is_on_gpu, pairing.device.type == "cuda"
    if on_gpu[0] != on_gpu[1]:
        lines.append(
            f"Paddle ran on {_device(on_gpu[0])}, and the port on {_device(on_gpu[1])}. A few of "
            "Paddle's rules depend on the device, and ours follow them, so try both on one kind."
        )
    if _is_half(suspect.difference.value) or _is_half(suspect.difference.expected):
        lines.append("Half precision differs this much by itself: record and compare in float32.")
    elif check.error < 5e-3 and any(on_gpu):
        lines.append("TF32 differs this much by itself: set NVIDIA_TF32_OVERRIDE=0 on both sides.")
    return "\n".join(lines)


def _for_value(suspect: Suspect, pairing: Pairing) -> Iterator[str]:
    name, module = suspect.check.name, pairing.modules.get(suspect.check.name)
    layers = pairing.recording.header.layers
    theirs = next((layers[key] for key, ours in pairing.layers.items() if ours == name), None)
    if suspect.random_only_in is not None:
        yield (
            f"Only {suspect.random_only_in} draws random numbers here. Check each dropout's rate, "
            "and that a function gets training=self.training."
        )
    if any(key.startswith(f"{name}." if name else "") for key in pairing.only_in_port):
        yield "Some of its weights are not in the recording. If they have other names, pass rename."
        yield from pairing.key_problems[:2]
    if theirs is not None and module is not None:
        kind = type(module).__name__
        if not list(module.children()) and theirs.class_name.lower() != kind.lower():
            yield f"Paddle's layer is a {theirs.class_name}, and the port's a {kind}."
        if theirs.settings.get("mode") == "downscale_in_infer":
            yield 'Write paddle_compat.nn.Dropout(p, mode="downscale_in_infer").'
        if theirs.class_name.startswith("BatchNorm") and suspect.check.stage == "forward":
            yield "Check use_global_stats, and that the layer is in the same mode on both sides."
        if isinstance(module, torch.nn.RNNBase) and not module.batch_first:
            yield TRAPS["rnn"]
            return
        if list(module.children()):
            yield "The cause is in its own forward, or in a sublayer that only one side has."
        for child, layer in module.named_children():
            if getattr(layer, "inplace", False):
                yield f"Its {child} works in place: check that nothing else reads that input."
    yield from _traps(_VALUE_TRAPS, suspect, pairing)
    yield from _factor(suspect.difference.value, suspect.difference.expected)


def _for_gradient(suspect: Suspect, pairing: Pairing, cut_off: str | None) -> Iterator[str]:
    found, expected = suspect.difference.value, suspect.difference.expected
    if not found.any():
        yield "The port gives it no gradient: look for a detach, no_grad or requires_grad=False."
    elif not expected.any():
        yield "Paddle gives it no gradient: look there for stop_gradient or trainable=False."
    if cut_off is not None:
        yield f"In the port no gradient reaches the output of {cut_off or 'the model'}."
    if suspect.place.weight_key is None:  # the gradient of a layer's output
        inside = [each for each in suspect.operations if each.owner != LOSS]
        if inside and suspect.check.name == LOSS:
            owner = common_owner(inside) or "the model"
            yield f"The cause is in the loss, or in the last steps of {owner}."
        yield "The values agree, so look for a detach or stop_gradient that only one side has."
    yield from _traps(_GRADIENT_TRAPS, suspect, pairing)
    yield from _factor(found, expected)


def _for_buffer(suspect: Suspect, pairing: Pairing) -> Iterator[str]:
    module = pairing.modules[suspect.check.name.rpartition(".")[0]]
    owner, _, key = str(suspect.place.weight_key).rpartition(".")
    layer = pairing.recording.header.layers.get(owner)
    theirs = None if layer is None else layer.settings.get("momentum")
    ours = getattr(module, "_momentum", None)  # its `momentum` has torch's meaning
    if key not in ("_mean", "_variance") or not isinstance(theirs, float):
        return
    if not hasattr(module, "_variance"):  # torch's is running_var
        yield TRAPS["batch_norm"]
        yield f"Paddle's momentum is {theirs:g}."
    elif ours != theirs:
        yield f"Paddle's momentum is {theirs:g}, and the port's is {ours:g}."
    if key == "_variance":
        is_on_gpu = pairing.recording.header.is_on_gpu
        yield (
            "Paddle's running_variance is biased on the CPU and unbiased on a GPU, and this "
            f"recording was made on {_device(is_on_gpu)}."
        )


def for_update(
    suspect: Suspect, group: dict[str, Any], paddles_rate: float, is_unused: bool
) -> Iterator[str]:
    """`group` has the parameter's options in this step. An unused one had no gradient in Paddle."""
    difference = suspect.difference
    assert difference.start is not None
    found, expected = difference.value - difference.start, difference.expected - difference.start
    if is_unused and not found.any():
        yield "Paddle goes on moving an unused parameter: zero_grad(set_to_none=False)."
    rate = float(group["lr"]) / group.get("lr_multiplier", 1) if "lr" in group else paddles_rate
    if not math.isclose(rate, paddles_rate, rel_tol=1e-6):
        yield f"Paddle's learning rate in this step is {paddles_rate:g}, the port's {rate:g}."
    elif factor := list(_factor(found, expected)):
        yield from factor
        yield "Check the clipping, and ParamAttr's learning_rate."
    elif _ratio(found - expected, difference.start, 0.2) is not None:
        yield (
            "The difference follows the weight, so check the decay. A ParamAttr's regularizer "
            "replaces the optimizer's, as in paddle_compat.optimizer and optim.param_groups."
        )


def for_optimizer(theirs: RecordedOptimizer, ours: Optimizer) -> Iterator[str]:
    if theirs.class_name == "RMSProp" and not _is_ours(ours):
        yield "Paddle's RMSProp has epsilon inside the root: write paddle_compat.optimizer.RMSProp."
    if not theirs.is_fresh:
        yield "Paddle's optimizer had a state already: give the port's the same, or use new ones."
    yield f"Paddle's optimizer is {_as_call(theirs)}."
    if theirs.clip is not None:
        clip = _as_call(theirs.clip)
        yield f"It clips with {clip}: pass that as grad_clip, or clip in update."


def _traps(traps: dict[str, str], suspect: Suspect, pairing: Pairing) -> list[str]:
    """The advice for those of the suspect's operations that are known traps.

    A trap is an operation of torch's, whose name ends in a number, outside our layers. Hardsigmoid
    counts even if it is ours, as the port may have given it another slope.
    """
    names = [
        operation.name
        for operation in suspect.operations
        if operation.name.startswith("Hardsigmoid")
        or (operation.name[-1].isdigit() and not _is_ours(pairing.modules.get(operation.owner)))
    ]
    found = [key for start, key in traps.items() if any(n.startswith(start) for n in names)]
    return [TRAPS[key] for key in found[:3]]


def _factor(found: Tensor, expected: Tensor) -> Iterator[str]:
    ratio = _ratio(found, expected, 1e-3)
    if ratio is not None and abs(ratio - 1) > 1e-2:
        yield f"The port's is {ratio:.4g} times Paddle's."


def _ratio(a: Tensor, b: Tensor, tolerance: float) -> float | None:
    """The number by which `a` is a multiple of `b`, if there is one and it is not 0."""
    if not a.is_floating_point() or not b.is_floating_point():
        return None
    a, b = a.double().flatten(), b.double().flatten()
    ratio = a @ b / (b @ b)
    return ratio.item() if (a - ratio * b).norm() < tolerance * a.norm() else None


def _as_call(made: RecordedObject) -> str:
    """Such as Adam(beta1=0.9, beta2=0.999), with the settings that are floats."""
    floats = [
        f"{key}={value:g}" for key, value in made.settings.items() if isinstance(value, float)
    ]
    return f"{made.class_name}({', '.join(floats)})"


def _device(is_gpu: bool) -> str:
    return "a GPU" if is_gpu else "the CPU"


def _is_ours(thing: object) -> bool:
    return type(thing).__module__.startswith("paddle_compat.")


def _is_half(x: Tensor) -> bool:
    return x.is_floating_point() and x.element_size() < 4
