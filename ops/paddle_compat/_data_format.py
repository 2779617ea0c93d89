"""Where an image's channels are: Paddle's `data_format`, or `data_layout`."""

from typing import Literal

from torch import Tensor

# Paddle's kernels only ask whether the channels come last, so any of these is valid at any rank.
DataFormat = Literal[
    "AnyLayout", "NC", "NCL", "NCW", "NCHW", "NCDHW", "NLC", "NWC", "NHWC", "NDHWC"
]


def is_channels_last(data_format: str) -> bool:
    if data_format in ("AnyLayout", "NC", "NCL", "NCW", "NCHW", "NCDHW"):
        return False
    if data_format in ("NLC", "NWC", "NHWC", "NDHWC"):
        return True
    raise ValueError(
        f'paddle_compat: data_format must be one such as "NCHW" or "NHWC", but it is {data_format}'
    )


def for_ops(data_format: str) -> str:
    """As this package's operators spell it."""
    return "NHWC" if is_channels_last(data_format) else "NCHW"


def to_torch(x: Tensor, data_format: str) -> Tensor:
    return x.movedim(-1, 1) if is_channels_last(data_format) else x


def from_torch(out: Tensor, data_format: str) -> Tensor:
    return out.movedim(1, -1) if is_channels_last(data_format) else out
