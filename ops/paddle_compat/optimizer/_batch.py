"""The lists of tensors that one call of an optimizer's update works on.

Note [Numbers in a step]
Rates and bias corrections differ between parameters, so they are lists too. In an eager step they
are Python's floats, which foreach operators take without touching the device. Under torch.compile
they are 0-D tensors, or every new value would be compiled anew.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from paddle_compat.nn._clip import Clipper
from paddle_compat.optimizer._numbers import as_attribute, working_dtype

Numbers = Sequence[Any]  # all floats or all tensors; see Note [Numbers in a step]
Tensors = Sequence[Tensor]
State = dict[str, Tensor]

MASTER = "master_weight"  # the state's float32 copy of a half-precision parameter


class Rules(NamedTuple):
    """How one parameter trains, as settled when it joins the optimizer. Pickles hold this order."""

    lr_multiplier: float = 1.0
    l1_decay: float = 0.0
    l2_decay: float | None = None  # None leaves it to the group's "weight_decay"
    clipper: Clipper | None = None
    has_decoupled_decay: bool = True  # for AdamW and Lamb


def of_each(rules: list[Rules], value_of: Callable[[Rules], Any]) -> list[Any]:
    """Most parameters share one Rules, and then the value is computed once."""
    if not torch.compiler.is_compiling() and rules.count(rules[0]) == len(rules):
        return [value_of(rules[0])] * len(rules)
    return [value_of(each) for each in rules]


def is_power(name: str) -> bool:
    """Whether this part of the state is a power of beta, which is how Paddle counts steps."""
    return name.endswith("_pow_acc")


def new_state(parameter: Tensor, name: str, value: float) -> Tensor:
    if is_power(name):  # on the host, so that reading it does not wait for a GPU
        return torch.full((), value, dtype=working_dtype(parameter), device="cpu")
    return torch.full_like(parameter, value, dtype=working_dtype(parameter))


class Batch:
    """Parameters of one group, device and dtype, or else some rows of one parameter.

    An update changes `weights` and the state in place, and never writes to `gradients`. All three
    are float32 or wider. Where they are copies, `finish` writes them back.
    """

    def __init__(
        self,
        optimizer: Any,
        group: dict[str, Any],
        parameters: list[Tensor],
        gradients: list[Tensor],
        rows: Tensor | None = None,
    ) -> None:
        self.group, self.dtype = group, working_dtype(parameters[0])
        self._optimizer, self._parameters, self._rows = optimizer, parameters, rows
        self._states: list[State] = []
        self._copies: list[tuple[list[Tensor], list[Tensor]]] = []  # the originals, and the copies
        self._owns_gradients = False
        self.rules: list[Rules] = optimizer._rules_of(parameters)
        self.gradients = _converted(gradients, self.dtype)
        is_half = parameters[0].dtype != self.dtype
        if is_half and optimizer.multi_precision:
            self.weights = self.state(MASTER)
        else:
            self.weights = _converted(self._selected(parameters), self.dtype)
        if is_half or rows is not None:
            self._copies.append((parameters, self.weights))

    def state(self, name: str) -> list[Tensor]:
        """That part of each parameter's state, which is made on first use."""
        if not self._states:
            self._states = [self._optimizer.state[each] for each in self._parameters]
        for parameter, state in zip(self._parameters, self._states, strict=True):
            if name in state:
                continue
            if name == MASTER:
                state[name] = parameter.detach().to(self.dtype)
            else:
                start = self._optimizer._initial_state(self.group)[name]
                state[name] = new_state(parameter, name, start)
        tensors = [state[name] for state in self._states]
        if self._rows is None or is_power(name):
            return tensors
        self._copies.append((tensors, self._selected(tensors)))
        return self._copies[-1][1]

    def corrections(self, beta_name: str, beta: float) -> Numbers:
        """Each parameter's 1 - beta**t for this step, which is then counted."""
        powers = self.state(f"{beta_name}_pow_acc")
        values = powers if torch.compiler.is_compiling() else torch.stack(powers).tolist()
        corrections = [1 - power for power in values]
        torch._foreach_mul_(powers, beta)
        return corrections

    def attribute(self, name: str) -> float:
        """An option that Paddle's kernel takes as a float32, whatever the parameters' dtype."""
        return as_attribute(self.group[name])

    def scalar(self, name: str) -> float:
        """An option that Paddle's kernel takes in the parameters' dtype."""
        return self.attribute(name) if self.dtype == torch.float32 else float(self.group[name])

    def above_zero(self, epsilon: float) -> float:
        """With an epsilon of 0, Paddle divides 0 by 0 wherever there has been no gradient."""
        return epsilon or torch.finfo(self.dtype).tiny

    def replace_gradients(self, places: Sequence[int], gradients: Tensors) -> None:
        """`gradients` are new tensors, so later terms can be added to them in place."""
        if len(places) == len(self.gradients):
            self.gradients, self._owns_gradients = list(gradients), True
            return
        for place, gradient in zip(places, gradients, strict=True):
            self.gradients[place] = gradient

    def add_to_gradients(
        self, coefficients: list[float], *, of_signs: bool = False, fused: bool = False
    ) -> None:
        """Adds a multiple of each weight, or of its signs.

        `fused` saves a pass, but does not round the product as Paddle does. Where the sum cancels,
        that leaves a remainder, which only an optimizer that divides by the gradient magnifies.
        """
        if not any(coefficients):
            return
        places = [place for place, each in enumerate(coefficients) if each]
        gradients, terms, scales = (
            chosen(each, places) for each in (self.gradients, self.weights, coefficients)
        )
        if of_signs:
            terms = list(torch._foreach_sign(terms))
        if not fused:
            sums = torch._foreach_mul(terms, scales)
            torch._foreach_add_(sums, gradients)
            self.replace_gradients(places, sums)
        elif self._owns_gradients:
            add_scaled_(gradients, terms, scales)
        else:
            scaled, alpha = _with_one_scale(terms, scales)
            self.replace_gradients(places, torch._foreach_add(gradients, scaled, alpha=alpha))

    def roots_over_gradients(self, squares: list[Tensor]) -> list[Tensor]:
        """Square roots, for an update that is done with the gradients.

        If those are copies, the roots take their memory, which is quicker than getting more.
        """
        if not self._owns_gradients:
            return list(torch._foreach_sqrt(squares))
        _copy_(self.gradients, squares)
        torch._foreach_sqrt_(self.gradients)
        return self.gradients

    def finish(self) -> None:
        for originals, copies in self._copies:
            if self._rows is None:
                _copy_(originals, copies)
            else:
                originals[0].index_copy_(0, self._rows, copies[0].to(originals[0].dtype))

    def _selected(self, tensors: list[Tensor]) -> list[Tensor]:
        return tensors if self._rows is None else [tensors[0].index_select(0, self._rows)]


def chosen(items: Sequence[Any], places: Sequence[int]) -> list[Any]:
    """`places` are in order, and none is repeated."""
    return list(items) if len(places) == len(items) else [items[place] for place in places]


def add_scaled_(targets: Tensors, terms: Tensors, scales: Numbers) -> None:
    """target += scale * term"""
    scaled, alpha = _with_one_scale(terms, scales)
    torch._foreach_add_(list(targets), scaled, alpha=alpha)


def add_quotients_(targets: Tensors, tops: Tensors, bottoms: Tensors, scales: Numbers) -> None:
    """target += scale * top / bottom"""
    if torch.compiler.is_compiling():
        add_scaled_(targets, torch._foreach_div(list(tops), list(bottoms)), scales)
    else:
        torch._foreach_addcdiv_(list(targets), list(tops), list(bottoms), scales)


def average_squares_(means: list[Tensor], values: list[Tensor], decay: float) -> None:
    """mean = decay * mean + (1 - decay) * value**2"""
    torch._foreach_mul_(means, decay)
    torch._foreach_addcmul_(means, values, values, 1 - decay)


def average_unfused_(
    means: list[Tensor], squares: list[Tensor], values: list[Tensor], decays: tuple[float, float]
) -> None:
    """Updates running means of the values and of their squares, with Paddle's every rounding.

    That takes more passes. It is for an update with a difference that magnifies any other rounding.
    """
    torch._foreach_mul_(means, decays[0])
    torch._foreach_add_(means, torch._foreach_mul(values, 1 - decays[0]))
    terms = torch._foreach_mul(values, 1 - decays[1])
    torch._foreach_mul_(terms, values)
    torch._foreach_mul_(squares, decays[1])
    torch._foreach_add_(squares, terms)


def _with_one_scale(terms: Tensors, scales: Numbers) -> tuple[list[Tensor], float]:
    """Terms and one `alpha` for them all. That saves a pass if the scales are equal."""
    if not torch.compiler.is_compiling() and scales.count(scales[0]) == len(scales):
        return list(terms), scales[0]
    return list(torch._foreach_mul(list(terms), scales)), 1


def _copy_(targets: list[Tensor], sources: list[Tensor]) -> None:
    if type(targets[0]) in (Tensor, torch.nn.Parameter):
        torch._foreach_copy_(targets, sources)
        return
    for target, source in zip(targets, sources, strict=True):  # a DTensor has no foreach copy
        target.copy_(source)


def _converted(tensors: list[Tensor], dtype: torch.dtype) -> list[Tensor]:
    if tensors[0].dtype == dtype:
        return tensors
    copies = [torch.empty_like(tensor, dtype=dtype) for tensor in tensors]
    _copy_(copies, tensors)
    return copies
