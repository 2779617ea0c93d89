"""Paddle's regularizers, for a ``ParamAttr`` or an optimizer's ``weight_decay``."""

from paddle_compat import _public
from paddle_compat._param_attr import L1Decay, L2Decay

__all__ = ["L1Decay", "L2Decay"]

_public.adopt_classes(__name__)
