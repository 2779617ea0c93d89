"""The little of ``paddle.static`` that eager code uses."""

from collections.abc import Sequence

from paddle_compat._arguments import Dtype, torch_dtype
from paddle_compat.static import amp

__all__ = ["InputSpec", "amp"]


class InputSpec:
    """Describes an input. A size of None or -1 may vary."""

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: Dtype = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        self.shape = tuple(-1 if size is None else size for size in shape)
        self.dtype, self.name, self.stop_gradient = torch_dtype(dtype), name, stop_gradient

    def __repr__(self) -> str:
        return f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name!r})"
