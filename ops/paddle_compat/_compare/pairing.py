"""Pairs Paddle's weights and layers with the port's."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import Module

from paddle_compat._arrays import copy_into
from paddle_compat._compare.recorded import Arrays
from paddle_compat._compare.recording import Recording
from paddle_compat._weights import layouts, matching, weights
from paddle_compat._weights.layouts import Entry
from paddle_compat._weights.matching import Rename


@dataclass(frozen=True)
class Weight:
    """A parameter or buffer that both sides have."""

    key: str  # Paddle's
    name: str  # the port's
    entry: Entry
    tensor: Tensor

    def in_paddles_layout(self, values: Tensor) -> Tensor:
        """A view of `values`, which has the tensor's own shape and strides."""
        return self.entry.view_of(values, self.tensor)

    def zeros(self) -> Tensor:
        return self.tensor.new_empty_strided(self.tensor.shape, self.tensor.stride()).zero_()

    def gradient(self) -> Tensor:
        dense, gradient = self.zeros(), self.tensor.grad
        return self.in_paddles_layout(dense if gradient is None else dense.add_(gradient))


class Pairing:
    def __init__(
        self, recording: Recording, model: Module, rename: Mapping[str, str | None] | Rename | None
    ) -> None:
        self.recording, self.model = recording, model
        self._rename = weights.as_function("compare", rename)
        source = self._source(next(recording.steps()).state_before)
        plan = self._plan(source)
        # A wrapper shares its name with the module inside it, which comes later and so is kept.
        self.modules = {prefix[:-1]: module for prefix, module in layouts.unwrapped_modules(model)}
        self.key_problems = matching.key_problems(plan)
        self.only_in_paddle = [
            key for key in source if key not in plan.targets and self._rename(key) is not None
        ]
        self.dropped = [key for key in source if self._rename(key) is None]
        self.only_in_port = {
            str(group[0].torch_key): self._tensor(group[0]) for group in plan.missing
        }
        self._find_weights(plan)
        self.layers = self._pair_layers(plan, rename if isinstance(rename, Mapping) else {})

        tensors = [weight.tensor for weight in self.weights] or list(model.parameters())
        self.device = tensors[0].device if tensors else torch.device("cpu")
        # A port may be in another precision. Its batches then follow its weights.
        self._dtypes = {
            source[weight.key].dtype: weight.tensor.dtype
            for weight in reversed(self.weights)
            if weight.tensor.is_floating_point()
        }

    def load(self, state: Arrays) -> None:
        copy_into(self._plan(self._source(state)).copies)

    def refresh(self, state: Arrays) -> None:
        """Finds the weights again, as a layer may have replaced a buffer by a new tensor."""
        self._find_weights(self._plan(self._source(state)))

    def as_in_port(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self._dtypes.get(tensor.dtype, tensor.dtype))

    def _source(self, state: Arrays) -> dict[str, Tensor]:
        return {key: self.recording.tensor(array) for key, array in state.items()}

    def _plan(self, source: dict[str, Tensor]) -> matching.Plan:
        plan = matching.plan(layouts.entries("compare", self.model), source, self._rename)
        if plan.faults or (plan.missing and plan.unexpected and not plan.copies):
            raise RuntimeError(
                "paddle_compat.compare: the recorded weights do not fit the model:"
                + "".join(f"\n  {line}" for line in plan.faults + matching.key_problems(plan))
            )
        return plan

    def _tensor(self, entry: Entry) -> Tensor:
        owner, _, name = str(entry.torch_key).rpartition(".")
        return getattr(self.modules[owner], name)

    def _find_weights(self, plan: matching.Plan) -> None:
        """A tensor with several keys, as a tied one or an RNN's has, is taken under the first."""
        found: dict[object, Weight] = {}
        for key, entry in plan.targets.items():
            if entry.torch_key is not None:
                weight = Weight(key, entry.torch_key, entry, self._tensor(entry))
                found.setdefault(matching.memory_of(entry.view), weight)
        self.weights = list(found.values())

    def _pair_layers(self, plan: matching.Plan, chosen: Mapping[str, str | None]) -> dict[str, str]:
        """Maps the names of Paddle's layers to those of the port's modules.

        The user's choice comes first. Then layers that hold the same weights pair up, and then the
        remaining children of each pair.
        """
        recorded = self.recording.header.layers
        holders: dict[str, set[str]] = defaultdict(set)  # the modules that hold a layer's weights
        for key, entry in plan.targets.items():
            theirs, ours = key.split(".")[:-1], entry.key.split(".")[:-1]
            while theirs and ours:
                holders[".".join(theirs)].add(".".join(ours))
                # Where a level was added or removed, the layers above need not hold the same.
                if len(theirs) != len(ours) and theirs[-1] != ours[-1]:
                    break
                theirs, ours = theirs[:-1], ours[:-1]
        pairs: dict[str, str | None] = {"": ""}
        pairs |= {name: min(ours) for name, ours in holders.items() if len(ours) == 1}
        uses = Counter(pairs.values())
        pairs = {name: ours for name, ours in pairs.items() if uses[ours] == 1}
        for name in set(chosen) & set(recorded):
            pairs[name] = chosen[name]
            if chosen[name] is not None and chosen[name] not in self.modules:
                raise ValueError(
                    f"paddle_compat.compare: rename maps the layer {name!r} to {chosen[name]!r}, "
                    "which the model lacks"
                )

        their_children, our_children = _children(recorded), _children(self.modules)
        for parent in recorded:  # a parent comes before its children
            if (our_parent := pairs.get(parent)) is not None:
                self._pair_children(pairs, their_children[parent], our_children[our_parent])
        known = ((name, pairs.get(name)) for name in recorded)
        return {name: ours for name, ours in known if ours is not None and ours in self.modules}

    def _pair_children(
        self, pairs: dict[str, str | None], theirs: dict[str, str], ours: dict[str, str]
    ) -> None:
        """Pairs them by name, or by type in a Sequential whose numbers have shifted."""
        taken = set(pairs.values())
        has_shifted = len(theirs) != len(ours) or any(
            pairs.get(name, ours.get(last)) != ours.get(last) for last, name in theirs.items()
        )
        their_kinds, our_kinds = defaultdict(list), defaultdict(list)
        for last, name in theirs.items():
            if name in pairs:
                continue
            if last.isdigit() and has_shifted:
                their_kinds[_kind(self.recording.header.layers[name].class_name)].append(name)
            elif last in ours and ours[last] not in taken:
                pairs[name] = ours[last]
        for last, name in ours.items():
            if last.isdigit() and name not in taken:
                our_kinds[_kind(type(self.modules[name]).__name__)].append(name)
        for kind, names in their_kinds.items():
            if len(names) == len(our_kinds[kind]):
                pairs.update(zip(names, our_kinds[kind], strict=True))


def _children(names: Mapping[str, object]) -> dict[str, dict[str, str]]:
    """For each parent, its children's full names by their last part."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name in filter(None, names):
        parent, _, last = name.rpartition(".")
        found[parent][last] = name
    return found


def _kind(type_name: str) -> str:
    """A name for a layer's type that is the same on both sides."""
    kind = type_name.lower()
    return "silu" if kind == "swish" else kind
