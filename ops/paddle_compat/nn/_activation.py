"""Layers that apply the activation of the same name in `functional`. ``name`` is ignored."""

from typing import TYPE_CHECKING

from torch import Tensor

from paddle_compat._arguments import as_int
from paddle_compat._defaults import layer_release
from paddle_compat.nn import functional
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._parameters import ParamAttrLike, add_parameter, initialize
from paddle_compat.nn._settings import Stateless, count, show
from paddle_compat.nn.initializer import Constant


class _Activation(Layer):
    """One that has no arguments."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()


class Hardsigmoid(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.hardsigmoid(x)


class Hardswish(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.hardswish(x)


class LogSigmoid(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.log_sigmoid(x)


class Mish(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.mish(x)


class ReLU(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x)


class ReLU6(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.relu6(x)


class Sigmoid(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.sigmoid(x)


class Silu(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(x)


class Softsign(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.softsign(x)


class Swish(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.swish(x)


class Tanh(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.tanh(x)


class Tanhshrink(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return functional.tanhshrink(x)


class LeakyReLU(Layer):
    """Applies :func:`paddle_compat.nn.functional.leaky_relu`."""

    def __init__(
        self, negative_slope: float = 0.01, name: str | None = None, version: str | None = None
    ) -> None:
        super().__init__()
        self.negative_slope = float(negative_slope)
        self.version = layer_release("nn.LeakyReLU", version)

    def forward(self, x: Tensor) -> Tensor:
        return functional.leaky_relu(x, self.negative_slope, None, self.version)

    def extra_repr(self) -> str:
        return f"negative_slope={self.negative_slope}, version={self.version!r}"


class Softmax(Layer):
    """Applies :func:`paddle_compat.nn.functional.softmax`."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self.axis = as_int(axis)

    def forward(self, x: Tensor) -> Tensor:
        return functional.softmax(x, self.axis)

    def extra_repr(self) -> str:
        return f"axis={self.axis}"


class LogSoftmax(Stateless):
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis=axis)

    def forward(self, x: Tensor) -> Tensor:
        return functional.log_softmax(x, self.axis)


class GLU(Stateless):
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis=axis)

    def forward(self, x: Tensor) -> Tensor:
        return functional.glu(x, self.axis)


class Maxout(Stateless):
    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(groups=groups, axis=axis)

    def forward(self, x: Tensor) -> Tensor:
        return functional.maxout(x, self.groups, self.axis)


class CELU(Stateless):
    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(alpha=alpha)

    def forward(self, x: Tensor) -> Tensor:
        return functional.celu(x, self.alpha)


class ELU(Stateless):
    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(alpha=alpha)

    def forward(self, x: Tensor) -> Tensor:
        return functional.elu(x, self.alpha)


class SELU(Stateless):
    def __init__(
        self,
        scale: float = 1.0507009873554805,
        alpha: float = 1.6732632423543772,
        name: str | None = None,
    ) -> None:
        super().__init__(scale=scale, alpha=alpha)

    def forward(self, x: Tensor) -> Tensor:
        return functional.selu(x, self.scale, self.alpha)


class GELU(Stateless):
    def __init__(self, approximate: bool = False, name: str | None = None) -> None:
        super().__init__(approximate=approximate)

    def forward(self, x: Tensor) -> Tensor:
        return functional.gelu(x, self.approximate)


class Hardtanh(Stateless):
    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(min=min, max=max)

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardtanh(x, self.min, self.max)


class Softplus(Stateless):
    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(beta=beta, threshold=threshold)

    def forward(self, x: Tensor) -> Tensor:
        return functional.softplus(x, self.beta, self.threshold)


class Softshrink(Stateless):
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(threshold=threshold)

    def forward(self, x: Tensor) -> Tensor:
        return functional.softshrink(x, self.threshold)


class ThresholdedReLU(Stateless):
    def __init__(self, threshold: float = 1.0, name: str | None = None) -> None:
        super().__init__(threshold=threshold)

    def forward(self, x: Tensor) -> Tensor:
        return functional.thresholded_relu(x, self.threshold)


class RReLU(Stateless):
    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__(lower=lower, upper=upper)

    def forward(self, x: Tensor) -> Tensor:
        return functional.rrelu(x, self.lower, self.upper, self.training)


class Hardshrink(Stateless):
    def __init__(
        self, threshold: float = 0.5, name: str | None = None, version: str | None = None
    ) -> None:
        super().__init__(threshold=threshold, version=layer_release("nn.Hardshrink", version))

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardshrink(x, self.threshold, None, self.version)


class PReLU(Layer):
    """The slopes are the parameter ``_weight``, as in Paddle."""

    if TYPE_CHECKING:
        _weight: Tensor

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.num_parameters = count(self, "num_parameters", num_parameters)
        self.init, self.data_format = init, data_format
        add_parameter(self, "_weight", (num_parameters,), weight_attr)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, _weight=Constant(self.init))

    def forward(self, x: Tensor) -> Tensor:
        return functional.prelu(x, self._weight, self.data_format)

    def extra_repr(self) -> str:
        return show(self, "num_parameters", "data_format")
