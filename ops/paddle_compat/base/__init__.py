"""Where Paddle's own models import ParamAttr from."""

from paddle_compat.base import param_attr

__all__ = ["param_attr"]
