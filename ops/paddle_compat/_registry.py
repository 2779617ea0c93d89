"""One record for each operator, and what else Python must know of a few of them.

The library declares each operator's kind and role; see Note [Definitions] in definition.h. So a new
operator needs no entry here.
"""

import enum
from dataclasses import dataclass
from typing import Any

import torch

from paddle_compat import _library

_library.load()


class Kind(enum.Enum):
    """How a result's elements depend on the operands'. See Kind in definition.h."""

    OPAQUE = "opaque"
    POINTWISE = "pointwise"
    REDUCTION = "reduction"
    MATMUL = "matmul"
    COMPOSITE = "composite"


class Role(enum.Enum):
    FORWARD = "forward"
    GRADIENT = "gradient"
    INPLACE = "inplace"


@dataclass(frozen=True)
class Operator:
    name: str
    overload: str = ""
    kind: Kind = Kind.OPAQUE
    role: Role = Role.FORWARD

    def _packet(self, prefix: str = "") -> Any:
        return getattr(torch.ops.paddle_compat, prefix + self.name)

    @property
    def packet(self) -> Any:
        """All of the name's overloads, as in ``torch.ops.paddle_compat.lerp``."""
        return self._packet()

    @property
    def op(self) -> Any:
        return getattr(self.packet, self.overload or "default")

    @property
    def composite(self) -> Any | None:
        """The operator that states this one in ATen's, if there is one."""
        exists = hasattr(torch.ops.paddle_compat, f"_composite_{self.name}")
        return getattr(self._packet("_composite_"), self.overload or "default") if exists else None


def _parse(line: str) -> Operator:
    full_name, kind, role = line.split()
    name, _, overload = full_name.partition(".")
    return Operator(name, overload, Kind(kind), Role(role))


ALL_OPERATORS = tuple(map(_parse, torch.ops.paddle_compat._operators()))
# Those that need an integration. torch sees through composites, and only an eager call on plain
# tensors reaches a private fusion.
OPERATORS = tuple(
    each
    for each in ALL_OPERATORS
    if each.kind is not Kind.COMPOSITE and not each.name.startswith("_")
)

# Inductor calls our CPU kernel for these, because its own code would miss our bound on the error.
MORE_ACCURATE_ON_CPU = frozenset({"atan2"})
# And for these on any device, because their form in ATen's operators is meant for exporters.
FASTER_THAN_INDUCTOR = frozenset({"sample_points"})


@dataclass(frozen=True)
class Counterpart:
    """The torch functions that `rules` and `audit` take for one of our functions."""

    parameters: tuple[str, ...]  # our function's, under torch's names
    aliases: tuple[str, ...] = ()  # beside our own name
    operands: int = 1
    versioned: bool = False


COUNTERPARTS = {
    "clip": Counterpart(("input", "min", "max"), ("clamp", "clamp_min", "clamp_max"), 1, True),
    "lerp": Counterpart(("input", "end", "weight"), (), 2),
    "trunc": Counterpart(("input",), ("fix",)),
    "atan2": Counterpart(("input", "other"), ("arctan2",), 2),
    "maximum": Counterpart(("input", "other"), ("max",), 2, True),
    "minimum": Counterpart(("input", "other"), ("min",), 2, True),
}
