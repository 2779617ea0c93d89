"""PaddlePaddle's operators, with Paddle's values and gradients, inside PyTorch."""

from paddle_compat import _library, _stack, nn
from paddle_compat._library import cmake_prefix_path, library_path
from paddle_compat._stack.composites import decompositions
from paddle_compat.functional import atan2, clip, clip_, lerp, lerp_, mul, trunc, trunc_

__version__ = "0.1.0"
__all__ = [
    "atan2",
    "clip",
    "clip_",
    "cmake_prefix_path",
    "decompositions",
    "lerp",
    "lerp_",
    "library_path",
    "mul",
    "nn",
    "trunc",
    "trunc_",
]

_library.load()
_stack.register()
