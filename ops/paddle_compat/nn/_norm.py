"""Normalisation layers. Paddle's `name` arguments are accepted and ignored."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from paddle_compat._arguments import Dtype, Ints, as_dtype, flattened
from paddle_compat._defaults import current_dtype, is_since, layer_release
from paddle_compat._param_attr import ParamAttr
from paddle_compat.nn import functional
from paddle_compat.nn._activation import Hardswish, LeakyReLU, Softmax
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._parameters import ParamAttrLike, add_parameter, add_statistic, initialize
from paddle_compat.nn._settings import (
    Stateless,
    alias,
    attr_alias,
    count,
    one_of,
    show,
    with_defaults,
)
from paddle_compat.nn._torch_batch_norm import TorchBatchNorm

_DATA_FORMATS = ["NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"]


class BatchNormBase(TorchBatchNorm):
    """Applies :func:`paddle_compat.nn.functional.batch_norm`.

    The running statistics are the buffers ``_mean`` and ``_variance``.
    """

    _num_features, _epsilon = alias("num_features"), alias("epsilon")
    _data_format, _use_global_stats = alias("data_format"), alias("use_global_stats")
    _weight_attr, _bias_attr = attr_alias("weight"), attr_alias("bias")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
        running_variance: str = "auto",
    ) -> None:
        super().__init__(float(momentum))
        self.num_features = count(self, "num_features", num_features)
        self.epsilon = float(epsilon)
        self.data_format = one_of(self, "data_format", data_format, _DATA_FORMATS)
        self.use_global_stats = use_global_stats
        self.running_variance = one_of(
            self, "running_variance", running_variance, ["auto", "biased", "unbiased"]
        )
        add_parameter(self, "weight", (num_features,), weight_attr, optional=True)
        add_parameter(self, "bias", (num_features,), bias_attr, optional=True)
        for statistic in ("_mean", "_variance"):
            add_statistic(self, statistic, num_features)
        if current_dtype() == torch.float16:  # as in Paddle, since the variance could overflow
            self.float()
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, weight=torch.nn.init.ones_, bias=torch.nn.init.zeros_)
        self._mean.zero_()
        self._variance.fill_(1)

    def forward(self, input: Tensor) -> Tensor:
        return self._normalize(input)

    def _normalize(self, x: Tensor) -> Tensor:
        return functional.batch_norm(
            x,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            self.training,
            self._next_momentum(),
            self.epsilon,
            self.data_format,
            self.use_global_stats,
            None,
            self.running_variance,
        )

    def extra_repr(self) -> str:
        others = show(self, "epsilon", "data_format", "use_global_stats")
        return f"num_features={self.num_features}, momentum={self._momentum}, {others}"


class BatchNorm1D(BatchNormBase):
    """For ``[N, C]`` or ``[N, C, L]``. See :func:`paddle_compat.nn.functional.batch_norm`."""

    __init__ = with_defaults(BatchNormBase.__init__, data_format="NCL")


class BatchNorm2D(BatchNormBase):
    """For ``[N, C, H, W]``. See :func:`paddle_compat.nn.functional.batch_norm`."""


class BatchNorm3D(BatchNormBase):
    """For ``[N, C, D, H, W]``. See :func:`paddle_compat.nn.functional.batch_norm`."""

    __init__ = with_defaults(BatchNormBase.__init__, data_format="NCDHW")


class _LegacyHardsigmoid(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return functional.hardsigmoid(x, 0.2)


# `act` names one of Paddle's operators, whose defaults are not always its function's.
_ACTIVATIONS: dict[str, Callable[[], torch.nn.Module]] = {
    "elu": torch.nn.ELU,
    "gelu": torch.nn.GELU,
    "hard_sigmoid": _LegacyHardsigmoid,
    "hard_swish": Hardswish,
    "leaky_relu": functools.partial(LeakyReLU, 0.02),
    "mish": torch.nn.Mish,
    "relu": torch.nn.ReLU,
    "relu6": torch.nn.ReLU6,
    "sigmoid": torch.nn.Sigmoid,
    "silu": torch.nn.SiLU,
    "softmax": Softmax,
    "swish": torch.nn.SiLU,
    "tanh": torch.nn.Tanh,
}


class BatchNorm(BatchNormBase):
    """Paddle's older layer, for any rank, with an optional activation.

    ``use_global_stats=False`` here lets the mode decide, and ``trainable_statistics`` takes the
    batch's statistics in eval mode too. As in Paddle 2.6's dynamic graph, ``is_test``, ``in_place``
    and ``do_model_average_for_mean_and_var`` change nothing.
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        dtype: Dtype = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
        running_variance: str = "auto",
    ) -> None:
        fixed = bool(use_global_stats) if use_global_stats or trainable_statistics else None
        super().__init__(
            num_channels,
            momentum,
            epsilon,
            param_attr,
            bias_attr,
            data_layout,
            fixed,
            None,
            running_variance,
        )
        self.act = None if act is None else _ACTIVATIONS[one_of(self, "act", act, _ACTIVATIONS)]()
        # The statistics of a half type are kept in float32.
        self.to(torch.promote_types(as_dtype(dtype) or torch.float32, torch.float32))

    def forward(self, input: Tensor) -> Tensor:
        out = self._normalize(input)
        return out if self.act is None else self.act(out)


class LayerNorm(Layer):
    """Normalises the last axes. As in Paddle, ``weight`` and ``bias`` are always 1-D."""

    if TYPE_CHECKING:
        weight: Tensor | None
        bias: Tensor | None

    _normalized_shape, _epsilon = alias("normalized_shape"), alias("epsilon")

    def __init__(
        self,
        normalized_shape: Ints,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = [
            count(self, "normalized_shape", size) for size in flattened(normalized_shape)
        ]
        self.epsilon = float(epsilon)
        shape = (math.prod(self.normalized_shape),)
        add_parameter(self, "weight", shape, weight_attr, optional=True)
        add_parameter(self, "bias", shape, bias_attr, optional=True)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, weight=torch.nn.init.ones_, bias=torch.nn.init.zeros_)

    def forward(self, input: Tensor) -> Tensor:
        return functional.layer_norm(
            input, self.normalized_shape, self.weight, self.bias, self.epsilon
        )

    def extra_repr(self) -> str:
        return show(self, "normalized_shape", "epsilon")


class GroupNorm(Layer):
    """Applies :func:`paddle_compat.nn.functional.group_norm`.

    As in Paddle, a parameter is frozen exactly if its ``learning_rate`` is 0. One whose attr is
    False is a frozen constant, and from ``version`` 3.3 is absent.
    """

    if TYPE_CHECKING:
        weight: Tensor | None
        bias: Tensor | None

    _num_groups, _num_channels = alias("num_groups"), alias("num_channels")
    _epsilon = alias("epsilon")

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        super().__init__()
        self.num_groups = count(self, "num_groups", num_groups)
        self.num_channels = count(self, "num_channels", num_channels)
        self.epsilon = float(epsilon)
        self.data_format = one_of(self, "data_format", data_format, _DATA_FORMATS)
        keeps_constants = not is_since(layer_release("nn.GroupNorm", version), 3, 3)
        for key, attr in {"weight": weight_attr, "bias": bias_attr}.items():
            if attr is False and keeps_constants:
                attr = ParamAttr(trainable=False)
            elif isinstance(attr, ParamAttr):
                attr = dataclasses.replace(attr, trainable=attr.learning_rate != 0)
            add_parameter(self, key, (num_channels,), attr, optional=True)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, weight=torch.nn.init.ones_, bias=torch.nn.init.zeros_)

    def forward(self, input: Tensor) -> Tensor:
        return functional.group_norm(
            input, self.num_groups, self.epsilon, self.weight, self.bias, self.data_format
        )

    def extra_repr(self) -> str:
        return show(self, "num_groups", "num_channels", "epsilon", "data_format")


class _InstanceNorm(Layer):
    if TYPE_CHECKING:
        scale: Tensor | None
        bias: Tensor | None

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.num_features = count(self, "num_features", num_features)
        self.epsilon = float(epsilon)
        one_of(self, "data_format", data_format, _DATA_FORMATS[:4])
        add_parameter(self, "scale", (num_features,), weight_attr, optional=True)
        add_parameter(self, "bias", (num_features,), bias_attr, optional=True)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, scale=torch.nn.init.ones_, bias=torch.nn.init.zeros_)

    def forward(self, input: Tensor) -> Tensor:
        return functional.instance_norm(input, weight=self.scale, bias=self.bias, eps=self.epsilon)

    def extra_repr(self) -> str:
        return show(self, "num_features", "epsilon")


class InstanceNorm1D(_InstanceNorm):
    """For ``[N, C, L]``. The weight is named ``scale``, and there are no running statistics."""

    __init__ = with_defaults(_InstanceNorm.__init__, data_format="NCL")


class InstanceNorm2D(_InstanceNorm):
    """For ``[N, C, H, W]``. The weight is named ``scale``, and there are no running statistics."""


class InstanceNorm3D(_InstanceNorm):
    """For ``[N, C, D, H, W]``. The weight is named ``scale``; there are no running statistics."""

    __init__ = with_defaults(_InstanceNorm.__init__, data_format="NCDHW")


class LocalResponseNorm(Stateless):
    def __init__(
        self,
        size: int,
        alpha: float = 1e-4,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size=size, alpha=alpha, beta=beta, k=k, data_format=data_format)

    def forward(self, input: Tensor) -> Tensor:
        return functional.local_response_norm(
            input, self.size, self.alpha, self.beta, self.k, self.data_format
        )
