"""Between the arrays in Paddle's files and torch's tensors."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from paddle_compat._torch import private


def is_dense(tensor: Tensor) -> bool:
    """Whether its values are all here, in ordinary strided memory."""
    plain = private.has_plain_data(tensor) and not torch.nn.parameter.is_lazy(tensor)
    return plain and tensor.layout == torch.strided and not tensor.is_quantized


def to_tensor(array: NDArray[Any]) -> Tensor:
    """Shares the array's memory where torch can. Paddle stores bfloat16 as uint16."""
    native = np.require(array, array.dtype.newbyteorder("="), ["C", "ALIGNED", "WRITEABLE"])
    tensor = torch.from_numpy(native)
    return tensor.view(torch.bfloat16) if tensor.dtype == torch.uint16 else tensor


@torch.inference_mode()  # the only mode in which a module that was made in it can be written
def copy_into(copies: list[tuple[Tensor, Tensor]]) -> None:
    """Each pair is a module's tensor, or a view of one, and its new value."""
    # A value may be the module's own memory, which an earlier copy would overwrite.
    written = {view.untyped_storage().data_ptr() for view, _ in copies}
    values = [v.clone() if v.untyped_storage().data_ptr() in written else v for _, v in copies]
    for (view, _), value in zip(copies, values, strict=True):
        view.copy_(value)
