"""The everyday layers that belong to no larger family. ``name`` is accepted and ignored."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from paddle_compat._arguments import (
    Floats,
    Ints,
    Widths,
    as_floats,
    as_int,
    flattened,
)
from paddle_compat._defaults import layer_release
from paddle_compat.nn import functional
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._parameters import ParamAttrLike, add_parameter, initialize
from paddle_compat.nn._settings import (
    Stateless,
    alias,
    attr_alias,
    count,
    kept_ints,
    show,
    with_defaults,
)


class Linear(Layer):
    """``x @ weight + bias`` on the last axis. ``weight`` is ``[in_features, out_features]``."""

    if TYPE_CHECKING:
        weight: Tensor
        bias: Tensor | None

    _weight_attr, _bias_attr = attr_alias("weight"), attr_alias("bias")

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.in_features = count(self, "in_features", in_features)
        self.out_features = count(self, "out_features", out_features)
        add_parameter(self, "weight", (in_features, out_features), weight_attr)
        add_parameter(self, "bias", (out_features,), bias_attr, optional=True)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, weight=torch.nn.init.xavier_uniform_, bias=torch.nn.init.zeros_)

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return show(self, "in_features", "out_features")


class Embedding(Layer):
    """Applies :func:`paddle_compat.nn.functional.embedding`. The table starts Xavier-uniform."""

    if TYPE_CHECKING:
        weight: Tensor

    _num_embeddings, _embedding_dim = alias("num_embeddings"), alias("embedding_dim")
    _padding_idx = alias("padding_idx")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        sparse: bool = False,
        weight_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.num_embeddings = count(self, "num_embeddings", num_embeddings)
        self.embedding_dim = count(self, "embedding_dim", embedding_dim)
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(
                f"paddle_compat.nn.Embedding: padding_idx must be from {-num_embeddings} to "
                f"{num_embeddings - 1}, but it is {padding_idx}"
            )
        self.padding_idx = None if padding_idx is None else as_int(padding_idx)
        self.sparse = sparse
        add_parameter(self, "weight", (num_embeddings, embedding_dim), weight_attr)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, weight=torch.nn.init.xavier_uniform_)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0

    def forward(self, x: Tensor) -> Tensor:
        return functional.embedding(x, self.weight, self.padding_idx, self.sparse)

    def extra_repr(self) -> str:
        return show(self, "num_embeddings", "embedding_dim", "padding_idx", "sparse")


class Dropout(Layer):
    """Applies :func:`paddle_compat.nn.functional.dropout`."""

    def __init__(
        self,
        p: float = 0.5,
        axis: Ints | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p = float(p)
        self.axis = kept_ints(axis)
        self.mode = mode

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout(input, self.p, self.axis, self.training, self.mode)

    def extra_repr(self) -> str:
        return show(self, "p", "axis", "mode")


class Upsample(Layer):
    """Applies :func:`paddle_compat.nn.functional.interpolate`."""

    def __init__(
        self,
        size: Ints | None = None,
        scale_factor: Floats | None = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str = "NCHW",
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        super().__init__()
        self.size = kept_ints(size)
        self.scale_factor = as_floats(scale_factor) or None
        self.mode = mode
        self.align_corners = align_corners
        self.align_mode = align_mode
        self.data_format = data_format
        self.version = layer_release("nn.Upsample", version)

    def forward(self, x: Tensor) -> Tensor:
        return functional.interpolate(
            x,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.align_mode,
            self.data_format,
            None,
            self.version,
        )

    def extra_repr(self) -> str:
        return show(
            self, "size", "scale_factor", "mode", "align_corners", "align_mode", "data_format"
        )


class _Upsampling2D(Stateless):
    def __init__(
        self,
        size: Ints | None = None,
        scale_factor: Floats | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        sizes = [size, size] if isinstance(size, int) else size
        super().__init__(size=sizes, scale_factor=scale_factor, data_format=data_format)


class UpsamplingNearest2D(_Upsampling2D):
    def forward(self, x: Tensor) -> Tensor:
        return functional.interpolate(x, self.size, self.scale_factor, data_format=self.data_format)


class UpsamplingBilinear2D(_Upsampling2D):
    """It aligns the corners."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.interpolate(
            x, self.size, self.scale_factor, "bilinear", True, 0, self.data_format
        )


class Identity(Layer):
    """Returns its input. As in Paddle, it takes any arguments."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Flatten(Stateless):
    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__(start_axis=start_axis, stop_axis=stop_axis)

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_axis, self.stop_axis)


class _Pad(Stateless):
    _axes: int

    def __init__(
        self,
        padding: Widths | int,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        widths = [padding] * 2 * self._axes if isinstance(padding, int) else flattened(padding)
        super().__init__(padding=widths, mode=mode, value=float(value), data_format=data_format)

    def forward(self, x: Tensor) -> Tensor:
        return functional.pad(x, self.padding, self.mode, self.value, self.data_format)


class Pad1D(_Pad):
    """``padding`` is one number, or ``[left, right]``."""

    _axes = 1
    __init__ = with_defaults(_Pad.__init__, data_format="NCL")


class Pad2D(_Pad):
    """``padding`` is one number, or ``[left, right, top, bottom]``."""

    _axes = 2


class Pad3D(_Pad):
    """``padding`` is one number, or ``[left, right, top, bottom, front, back]``."""

    _axes = 3
    __init__ = with_defaults(_Pad.__init__, data_format="NCDHW")


class ZeroPad2D(_Pad):
    _axes = 2

    def __init__(
        self, padding: Widths | int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, data_format=data_format)


class Bilinear(Layer):
    """Applies :func:`paddle_compat.nn.functional.bilinear`. The weight starts Xavier-uniform."""

    if TYPE_CHECKING:
        weight: Tensor
        bias: Tensor | None

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        add_parameter(self, "weight", (out_features, in1_features, in2_features), weight_attr)
        add_parameter(self, "bias", (1, out_features), bias_attr, optional=True)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, weight=torch.nn.init.xavier_uniform_, bias=torch.nn.init.zeros_)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return functional.bilinear(x1, x2, self.weight, self.bias)


class Dropout2D(Stateless):
    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(p=p, data_format=data_format)

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout2d(input, float(self.p), self.training, self.data_format)


class Dropout3D(Stateless):
    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(p=p, data_format=data_format)

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout3d(input, float(self.p), self.training, self.data_format)


class CosineSimilarity(Stateless):
    def __init__(self, axis: int = 1, eps: float = 1e-8) -> None:
        super().__init__(axis=axis, eps=eps)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return functional.cosine_similarity(x1, x2, self.axis, self.eps)


class Unfold(Stateless):
    def __init__(
        self,
        kernel_sizes: Ints,
        dilations: Ints = 1,
        paddings: Ints = 0,
        strides: Ints = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_sizes=kernel_sizes, dilations=dilations, paddings=paddings, strides=strides
        )

    def forward(self, input: Tensor) -> Tensor:
        return functional.unfold(
            input, self.kernel_sizes, self.strides, self.paddings, self.dilations
        )


class Fold(Stateless):
    def __init__(
        self,
        output_sizes: Ints,
        kernel_sizes: Ints,
        dilations: Ints = 1,
        paddings: Ints = 0,
        strides: Ints = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(
            output_sizes=output_sizes,
            kernel_sizes=kernel_sizes,
            dilations=dilations,
            paddings=paddings,
            strides=strides,
        )

    def forward(self, input: Tensor) -> Tensor:
        return functional.fold(
            input, self.output_sizes, self.kernel_sizes, self.strides, self.paddings, self.dilations
        )


class PixelShuffle(Stateless):
    def __init__(
        self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(upscale_factor=upscale_factor, data_format=data_format)

    def forward(self, x: Tensor) -> Tensor:
        return functional.pixel_shuffle(x, self.upscale_factor, self.data_format)


class PixelUnshuffle(Stateless):
    def __init__(
        self, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(downscale_factor=downscale_factor, data_format=data_format)

    def forward(self, x: Tensor) -> Tensor:
        return functional.pixel_unshuffle(x, self.downscale_factor, self.data_format)


class ChannelShuffle(Stateless):
    def __init__(self, groups: int, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(groups=groups, data_format=data_format)

    def forward(self, x: Tensor) -> Tensor:
        return functional.channel_shuffle(x, self.groups, self.data_format)
