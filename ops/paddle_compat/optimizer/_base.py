"""What all of Paddle's optimizers share: clip, regularize, multiply the rate, and then update.

A subclass gives `_initial_state` and `_update`. `param_groups` holds only plain numbers, so that
torch's schedulers and `torch.load` can handle it. Everything else about a parameter is in its
`Rules`.
"""

import itertools
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, ClassVar, overload

import torch
from torch import Tensor

from paddle_compat._param_attr import L1Decay, Regularizer, non_negative
from paddle_compat.nn._clip import Clipper
from paddle_compat.nn._parameters import KeptFunction, Settings, settings_of
from paddle_compat.optimizer import _groups
from paddle_compat.optimizer._batch import Batch, Numbers, Rules, chosen, is_power, of_each
from paddle_compat.optimizer._groups import Parameters
from paddle_compat.optimizer._numbers import (
    check_real,
    checked_option,
    decay_coefficient,
    working_dtype,
)
from paddle_compat.optimizer.lr import LRScheduler

Rate = float | LRScheduler
Decay = float | Regularizer | None
Group = dict[str, Any]

SCHEDULE = "LR_Scheduler"  # Paddle's key for the scheduler's state
_CACHED_ELEMENTS = 2**18
_RULE_KEYS = ("learning_rate", "grad_clip")  # a group's keys that go into its parameters' Rules
_LABELS = ("params", "param_names", "name", "lr_multiplier", "initial_lr")  # no step reads these
_PICKLED = (
    "name",
    "multi_precision",
    "_scheduler",
    "_scheduled_rate",
    "_l1_decay",
    "_clipper",
    "_functions",
)


class Optimizer(torch.optim.Optimizer):
    """The base of Paddle's optimizers, which all take these arguments.

    Args:
        learning_rate: A number, or a scheduler from ``optimizer.lr``.
        parameters: ``model.parameters()``, ``named_parameters()``, the model, a list of
            parameters, or a list of groups. A group is a dict of ``"params"`` and any of the
            optimizer's options, and its ``"learning_rate"`` multiplies the optimizer's. As in
            Paddle, groups replace the ``learning_rate`` and ``regularizer`` of each ``ParamAttr``.
        weight_decay: An ``L1Decay``, or an ``L2Decay`` or its coefficient, for the parameters that
            have no regularizer.
        grad_clip: A clipper from ``nn``, which sees one group at a time.
        name: Part of the keys in a ``.pdopt`` file, as in Paddle.
        multi_precision: Whether a float16 or bfloat16 parameter gets a float32 master copy.
    """

    _PADDLE_NAMES: ClassVar[dict[str, str]] = {}  # for parts of the state, where they are not ours
    _GROUP_FUNCTIONS: ClassVar[tuple[str, ...]] = ()  # the functions that a group may have
    _STEPS_FROZEN: ClassVar[bool] = False  # whether a gradient counts without `requires_grad`

    # Defaults for the attributes in _PICKLED.
    name: str | None = None
    multi_precision = False
    _scheduler: LRScheduler | None = None
    _scheduled_rate: float | None = None  # the last that was written into the groups
    _l1_decay = 0.0
    _clipper: Clipper | None = None
    _functions: Mapping[str, KeptFunction] = {}

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clipper | None = None,
        name: str | None = None,
        multi_precision: bool = False,
        **options: float,
    ) -> None:
        if not isinstance(name, str | None):
            raise TypeError(f"{self._prefix}name must be a string or None, but it is {name!r}")
        given = _groups.read(self._owner, parameters)
        self.name, self._clipper = name, self._checked_clipper(grad_clip)
        self.multi_precision = bool(checked_option(self._owner, "multi_precision", multi_precision))
        self._l1_decay, l2_decay = self._decays(weight_decay)
        self._rules: dict[Tensor, Rules] = {}
        rate = learning_rate() if isinstance(learning_rate, LRScheduler) else learning_rate
        defaults = {
            "lr": non_negative(self._owner, "learning_rate", rate),
            "weight_decay": l2_decay,
            **{key: checked_option(self._owner, key, value) for key, value in options.items()},
        }
        # torch insists on a group. The real ones are added together, to find their layers once.
        super().__init__([{"params": [], "lr": 0.0}], defaults)
        self.param_groups.clear()
        if isinstance(learning_rate, LRScheduler):
            self.set_lr_scheduler(learning_rate)
        self._add_groups(given)

    def _initial_state(self, group: Group) -> dict[str, float]:
        """The value that fills each part of a parameter's state before its first step."""
        return {}

    def _update(self, batch: Batch, rates: Numbers) -> None:
        raise NotImplementedError

    def _skips_absent_rows(self, group: Group) -> bool:
        """Whether a step leaves alone the rows that a sparse gradient does not have."""
        return False

    def _makes_many_passes(self, group: Group) -> bool:
        """Whether the CPU should update a few parameters at a time, which stay in its cache."""
        return False

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], float]) -> float: ...
    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> float | None:
        """Updates each trainable parameter that has a gradient. The gradients stay as they are.

        Returns:
            What ``closure`` returns, which is called first.
        """
        loss = None if closure is None else torch.enable_grad()(closure)()
        for group, rate in zip(self.param_groups, self._group_rates(), strict=True):
            batches = self._batches(group)
            _clip(batches)
            for batch in batches:
                self._step(batch, rate)
        return loss

    def _step(self, batch: Batch, rate: Any) -> None:
        batch.add_to_gradients(of_each(batch.rules, lambda each: each.l1_decay), of_signs=True)
        self._add_l2_decay(batch, self._l2_decays(batch.group, batch.rules))
        self._update(batch, of_each(batch.rules, lambda each: rate * each.lr_multiplier))
        batch.finish()

    def minimize(self, loss: Tensor) -> None:
        """The same as ``step``. As in Paddle's dynamic graph, call ``loss.backward()`` first."""
        self.step()

    @torch.no_grad()
    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Zeroes the gradients, so that momentum and decay go on moving an unused parameter.

        A sparse gradient is dropped, and so are all of them if ``set_to_zero`` is False. A frozen
        parameter keeps its gradient.
        """
        kept: dict[tuple[object, ...], list[Tensor]] = {}
        for group in self.param_groups:
            for parameter in (each for each in group["params"] if each.requires_grad):
                gradient = parameter.grad
                if set_to_zero and gradient is not None and gradient.layout == torch.strided:
                    if gradient.requires_grad:  # from a backward pass with create_graph
                        parameter.grad = gradient = gradient.detach()
                    kept.setdefault((gradient.device, gradient.dtype), []).append(gradient)
                else:
                    parameter.grad = None
        for gradients in kept.values():
            torch._foreach_zero_(gradients)

    clear_gradients = clear_grad

    @property
    def scheduler(self) -> LRScheduler | None:
        """The scheduler that was given as ``learning_rate``, or to ``set_lr_scheduler``."""
        return self._scheduler

    @property
    def _learning_rate(self) -> Rate:
        """Paddle's code reads and assigns this field."""
        return self.get_lr() if self._scheduler is None else self._scheduler

    @_learning_rate.setter
    def _learning_rate(self, rate: Rate) -> None:
        if isinstance(rate, LRScheduler):
            self.set_lr_scheduler(rate)
        else:
            self._write_rate(non_negative(self._owner, "_learning_rate", rate))
            self._scheduler = None

    def get_lr(self) -> float:
        """The next step's rate, before any multiplier: the scheduler's or the first group's."""
        return float(self.param_groups[0]["lr"]) if self._scheduler is None else self._scheduler()

    def set_lr(self, value: float) -> None:
        if self._scheduler is not None:
            raise RuntimeError(f"{self._prefix}set_lr cannot overrule the optimizer's scheduler")
        self._write_rate(non_negative(self._owner, "value", value))

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(
                f"{self._prefix}scheduler must be one from paddle_compat.optimizer.lr, "
                f"but its type is {type(scheduler).__name__}"
            )
        self._scheduler = scheduler
        self._write_rate(scheduler())

    def add_param_group(self, param_group: Group) -> None:
        self._add_groups(_groups.read(self._owner, [param_group]))

    def state_dict(self) -> dict[str, Any]:
        """In torch's form. The first group also has the scheduler's state."""
        saved = super().state_dict()
        if self._scheduler is not None:
            saved["param_groups"][0][SCHEDULE] = self._scheduler.state_dict()
        return saved

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes what ``state_dict`` gave. For Paddle's files, use ``load_checkpoint``."""
        with (
            self.register_load_state_dict_pre_hook(Optimizer._before_loading),
            self.register_load_state_dict_post_hook(Optimizer._after_loading, prepend=True),
        ):
            super().load_state_dict(state_dict)

    set_state_dict = load_state_dict

    def __getstate__(self) -> dict[str, Any]:
        rules = {parameter: tuple(each) for parameter, each in vars(self).get("_rules", {}).items()}
        kept = {key: value for key, value in vars(self).items() if key in _PICKLED}
        return {**super().__getstate__(), **kept, "_rules": rules}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_rules" in state:
            state = {**state, "_rules": {p: Rules(*each) for p, each in state["_rules"].items()}}
        super().__setstate__(state)

    @property
    def _owner(self) -> str:
        """The name for messages: that of our class, also for a user's subclass of it."""
        ours = next(c for c in type(self).__mro__ if c.__module__.startswith("paddle_compat."))
        return f"{ours.__module__.removeprefix('paddle_compat.')}.{ours.__name__}"

    @property
    def _prefix(self) -> str:
        return f"paddle_compat.{self._owner}: "

    @property
    def _option_names(self) -> set[str]:
        return self.defaults.keys() - {"differentiable"}  # torch adds that one when it loads

    def _add_groups(self, given: _groups.Given) -> None:
        tensors = [tensor for group in given.groups for tensor in _groups.tensors_in(group)]
        attrs = settings_of(self._owner, tensors, given.model)
        for group in given.groups:
            self._check_keys(group)
            decay = group.get("weight_decay")
            decays = self._group_decays(decay) if "weight_decay" in group else None
            l1_decay, l2_decay = decays or (self._l1_decay, self.defaults["weight_decay"])
            multiplier = non_negative(self._owner, "learning_rate", group.get("learning_rate", 1))
            clipper = self._checked_clipper(group.get("grad_clip", self._clipper))
            rules = {}
            for tensor in _groups.tensors_in(group):
                attr = attrs[tensor]
                its = Rules(multiplier, l1_decay, None, clipper if attr.need_clip else None)
                if not given.is_grouped:  # Paddle's groups overwrite these parts of a ParamAttr
                    its = its._replace(lr_multiplier=attr.lr_multiplier)
                    if attr.l2_decay is not None:
                        its = its._replace(l1_decay=attr.l1_decay, l2_decay=attr.l2_decay)
                rules[tensor] = self._own_rules(its, attr, tensor, given.names.get(tensor), group)
            for key in (*_RULE_KEYS, *self._GROUP_FUNCTIONS):
                group.pop(key, None)
            group["weight_decay"] = l2_decay
            super().add_param_group(group | self._checked_options(group))
            shared = {each: each for each in rules.values()}  # see `of_each`
            self._rules |= {tensor: shared[each] for tensor, each in rules.items()}

    def _checked_options(self, group: Group) -> Group:
        keys = self._option_names & group.keys()
        return {key: checked_option(self._owner, key, group[key]) for key in keys}

    def _own_rules(
        self, rules: Rules, attr: Settings, parameter: Tensor, name: str | None, group: Group
    ) -> Rules:
        """A parameter's rules, after any change that this kind of optimizer makes to them."""
        return rules

    def _keep_functions(self, **functions: Callable[..., Any] | None) -> None:
        """For the arguments that are asked about each parameter, once, when it is added."""
        for key, function in functions.items():
            if function is not None and not callable(function):
                raise TypeError(
                    f"{self._prefix}{key} must be a function or None, but it is {function!r}"
                )
        self._functions = {key: KeptFunction(f) for key, f in functions.items() if f is not None}

    def _function(self, key: str) -> Callable[..., Any] | None:
        kept = self._functions.get(key)
        if kept is not None and kept.fill is None:
            raise RuntimeError(
                f"{self._prefix}no group can be added, because pickle could not save {key} with "
                "the optimizer; use functools.partial in place of a lambda"
            )
        return None if kept is None else kept.fill

    def _check_keys(self, group: Group) -> None:
        known = {*self._option_names, *_RULE_KEYS, *self._GROUP_FUNCTIONS}
        if unknown := [key for key in group if key not in known and key not in _LABELS]:
            raise ValueError(
                f"{self._prefix}a group cannot have {unknown[0]!r}; "
                f"its options are {', '.join(sorted(known))}"
            )
        if "lr" in group and self._scheduler is not None:
            raise ValueError(
                f'{self._prefix}the scheduler would overwrite a group\'s "lr"; '
                'give "learning_rate", which multiplies the rate'
            )

    def _checked_clipper(self, grad_clip: object) -> Clipper | None:
        if not isinstance(grad_clip, Clipper | None):
            raise TypeError(
                f"{self._prefix}grad_clip must be a ClipGradByValue, ClipGradByNorm or "
                f"ClipGradByGlobalNorm from paddle_compat.nn, or None, but it is {grad_clip!r}"
            )
        return grad_clip

    def _decays(self, weight_decay: Decay) -> tuple[float, float]:
        """The coefficients of L1 and L2 decay."""
        if isinstance(weight_decay, L1Decay):
            return weight_decay.coeff, 0.0
        return 0.0, decay_coefficient(self._owner, weight_decay)

    def _group_decays(self, weight_decay: Decay) -> tuple[float, float] | None:
        """For a group that has a "weight_decay". None leaves it the optimizer's."""
        return None if weight_decay is None else self._decays(weight_decay)

    def _rules_of(self, parameters: list[Tensor]) -> list[Rules]:
        try:
            return list(map(self._rules.__getitem__, parameters))
        except KeyError:
            raise RuntimeError(
                f"{self._prefix}a parameter was put straight into param_groups, so its ParamAttr "
                "and clipping are unknown; use add_param_group"
            ) from None

    def _l2_decays(self, group: Group, rules: list[Rules]) -> list[float]:
        default = group["weight_decay"]
        return of_each(rules, lambda each: default if each.l2_decay is None else each.l2_decay)

    def _add_l2_decay(self, batch: Batch, coefficients: list[float]) -> None:
        batch.add_to_gradients(coefficients)

    def _write_rate(self, rate: float) -> None:
        self._scheduled_rate = self.defaults["lr"] = rate
        for group in self.param_groups:
            group["lr"] = rate * group.get("lr_multiplier", 1)  # a key of `optim.param_groups`

    def _group_rates(self) -> Numbers:
        scheduler, is_compiling = self._scheduler, torch.compiler.is_compiling()
        if scheduler is not None:
            if "initial_lr" in self.param_groups[0]:
                raise RuntimeError(f"{self._prefix}it has both Paddle's scheduler and torch's")
            if is_compiling:
                return [_as_tensor(scheduler())] * len(self.param_groups)
            if scheduler() != self._scheduled_rate:
                self._write_rate(scheduler())
        rates = [group["lr"] for group in self.param_groups]
        return [_as_tensor(rate) for rate in rates] if is_compiling else rates

    def _batches(self, group: Group) -> list[Batch]:
        batches, last_kind, strided = [], None, torch.strided
        kinds: dict[tuple[object, ...], tuple[list[Tensor], list[Tensor]]] = {}
        for parameter in group["params"]:
            gradient = parameter.grad
            if gradient is None or not (parameter.requires_grad or self._STEPS_FROZEN):
                continue
            if gradient.layout is not strided:
                if self._steps_by_rows(group, parameter):
                    merged = gradient.coalesce()  # a repeated row counts as its sum
                    rows = merged.indices()[0]
                    batches.append(Batch(self, group, [parameter], [merged.values()], rows))
                    continue
                gradient = gradient.to_dense()
            kind = (
                parameter.is_cpu or parameter.device,
                parameter.dtype,
                gradient.dtype,
                type(gradient),
            )
            if kind != last_kind:  # quicker than a look-up for each parameter
                if not parameter.is_floating_point():
                    check_real(self._owner, parameter)
                last_kind, (parameters, gradients) = kind, kinds.setdefault(kind, ([], []))
            parameters.append(parameter)
            gradients.append(gradient)
        for parameters, gradients in kinds.values():
            is_cut = parameters[0].is_cpu and self._makes_many_passes(group)
            parts = _cache_sized(parameters) if is_cut else [slice(None)]
            batches += [Batch(self, group, parameters[each], gradients[each]) for each in parts]
        return batches

    def _steps_by_rows(self, group: Group, parameter: Any) -> bool:
        """For a sparse gradient. A regularizer reaches every row, so it makes that dense."""
        rules = self._rules_of([parameter])
        is_regularized = rules[0].l1_decay or self._l2_decays(group, rules)[0]
        has_rows = parameter.grad.is_sparse and parameter.grad.sparse_dim() == 1
        is_real = parameter.is_floating_point()
        return has_rows and is_real and not is_regularized and self._skips_absent_rows(group)

    def _before_loading(self: Any, saved: dict[str, Any]) -> dict[str, Any]:
        """Checks the state dict, and hides its tensors from torch, which would cast them."""
        if "param_groups" not in saved:
            raise ValueError(
                f"{self._prefix}the state dict is not in torch's form; "
                "give a .pdopt file to paddle_compat.load_checkpoint"
            )
        groups = saved["param_groups"]
        if not all(self._option_names <= group.keys() for group in groups):
            raise ValueError(f"{self._prefix}the state dict is another optimizer's")
        if self._scheduler is not None:
            if not groups or SCHEDULE not in groups[0]:
                raise ValueError(f"{self._prefix}the state dict has no state for the scheduler")
            self._scheduler.check_state_dict(groups[0][SCHEDULE])
        state = {index: SimpleNamespace(**tensors) for index, tensors in saved["state"].items()}
        return {**saved, "state": state}

    def _after_loading(self: Any) -> None:
        for parameter, hidden in self.state.items():
            tensors = self.state[parameter] = vars(hidden)
            if isinstance(parameter, Tensor):  # torch also keeps state that belongs to no parameter
                for name, tensor in tensors.items():
                    device = "cpu" if is_power(name) else parameter.device
                    tensors[name] = tensor.to(device, working_dtype(parameter))
        schedule = self.param_groups[0].pop(SCHEDULE, None)
        if self._scheduler is not None:
            self._scheduler.set_state_dict(schedule)
            self._write_rate(self._scheduler())


def _cache_sized(tensors: list[Tensor]) -> list[slice]:
    """Runs of tensors, each of which ends once it has _CACHED_ELEMENTS."""
    parts, start, elements = [], 0, 0
    for end, tensor in enumerate(tensors, 1):
        elements += tensor.numel()
        if elements >= _CACHED_ELEMENTS or end == len(tensors):
            parts.append(slice(start, end))
            start, elements = end, 0
    return parts


def _as_tensor(rate: float) -> Tensor:
    """By a product, which torch.compile does not specialise. See Note [Numbers in a step]."""
    return torch.ones((), dtype=torch.float64, device="cpu") * rate


def _clip(batches: list[Batch]) -> None:
    """The batches are one group's, so those of their parameters that have a clipper share it."""
    clipper, clipped = None, []
    for batch in batches:
        clippers = of_each(batch.rules, lambda each: each.clipper)
        if any(clippers):
            places = list(itertools.compress(range(len(clippers)), clippers))
            clipper = batch.rules[places[0]].clipper
            clipped.append((batch, places))
    if clipper is not None:
        results = clipper.clipped([chosen(batch.gradients, places) for batch, places in clipped])
        for (batch, places), gradients in zip(clipped, results, strict=True):
            batch.replace_gradients(places, gradients)
