"""PaddlePaddle's operators, with Paddle's values and gradients, inside PyTorch."""
# ruff: noqa: F401, F403

import builtins as _builtins
from types import ModuleType as _ModuleType

from torch import (
    Tensor,
    bfloat16,
    complex64,
    complex128,
    dtype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)
from torch import bool as bool

from paddle_compat import (
    _integrations,
    _legacy_C_ops,
    _public,
    amp,
    autograd,
    base,
    common_ops_import,
    device,
    distributed,
    framework,
    io,
    jit,
    linalg,
    metric,
    nn,
    optim,
    optimizer,
    regularizer,
    static,
    tensor,
    utils,
    version,
    vision,
)
from paddle_compat._audit.audit import audit
from paddle_compat._audit.rules import rules
from paddle_compat._compare import compare, recorder_path
from paddle_compat._defaults import get_version, set_version, use_paddle_defaults
from paddle_compat._library import cmake_prefix_path, library_path
from paddle_compat._models.control_flow import Block, If, OptimizedBlock, While
from paddle_compat._models.loading import load_model
from paddle_compat._models.module import LoadedModel, OptimizedModel
from paddle_compat._models.optimizing import optimize
from paddle_compat._param_attr import L2Decay, ParamAttr
from paddle_compat._torch.composites import decompositions
from paddle_compat._weights.exports import save_model
from paddle_compat._weights.resuming import load_checkpoint, save_checkpoint
from paddle_compat._weights.saving import load, save
from paddle_compat._weights.weights import load_weights, save_weights
from paddle_compat.autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from paddle_compat.device import (
    CPUPlace,
    CUDAPlace,
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from paddle_compat.distributed.parallel import DataParallel
from paddle_compat.framework import *
from paddle_compat.functional import mul
from paddle_compat.nn._parameters import create_parameter
from paddle_compat.tensor.attribute import *
from paddle_compat.tensor.creation import *
from paddle_compat.tensor.inplace import *
from paddle_compat.tensor.linalg import *
from paddle_compat.tensor.logic import *
from paddle_compat.tensor.manipulation import *
from paddle_compat.tensor.math import *
from paddle_compat.tensor.random import *
from paddle_compat.tensor.search import *
from paddle_compat.tensor.stat import *

__version__ = "0.4.0.dev0"

# A star import must hide no builtin, and none of Python's modules or the user's, such as `io`.
__all__ = [
    name
    for name, member in globals().items()
    if not (name.startswith("_") or hasattr(_builtins, name) or isinstance(member, _ModuleType))
]
__all__ += ["nn", "optim", "optimizer", "regularizer"]

_public.adopt_classes(__name__)
_integrations.register()
