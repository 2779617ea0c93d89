"""PaddlePaddle's operators, with Paddle's values and gradients, inside PyTorch."""

from paddle_compat import _integrations, _public, nn, optim, optimizer, regularizer
from paddle_compat._audit.audit import audit
from paddle_compat._audit.rules import rules
from paddle_compat._compare import compare, recorder_path
from paddle_compat._defaults import get_version, set_version, use_paddle_defaults
from paddle_compat._indexing import gather, scatter, split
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
from paddle_compat.functional import (
    atan2,
    clip,
    clip_,
    lerp,
    lerp_,
    maximum,
    median,
    minimum,
    mul,
    round_,
    trunc,
    trunc_,
)

# These three stay out of __all__, so that a star import hides no builtin.
from paddle_compat.functional import max as max
from paddle_compat.functional import min as min
from paddle_compat.functional import round as round

__version__ = "0.4.0.dev0"
__all__ = [
    "Block",
    "If",
    "L2Decay",
    "LoadedModel",
    "OptimizedBlock",
    "OptimizedModel",
    "ParamAttr",
    "While",
    "atan2",
    "audit",
    "clip",
    "clip_",
    "cmake_prefix_path",
    "compare",
    "decompositions",
    "gather",
    "get_version",
    "lerp",
    "lerp_",
    "library_path",
    "load",
    "load_checkpoint",
    "load_model",
    "load_weights",
    "maximum",
    "median",
    "minimum",
    "mul",
    "nn",
    "optim",
    "optimize",
    "optimizer",
    "recorder_path",
    "regularizer",
    "round_",
    "rules",
    "save",
    "save_checkpoint",
    "save_model",
    "save_weights",
    "scatter",
    "set_version",
    "split",
    "trunc",
    "trunc_",
    "use_paddle_defaults",
]

_public.adopt_classes(__name__)
_integrations.register()
