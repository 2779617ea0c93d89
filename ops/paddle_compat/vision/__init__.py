"""Of ``paddle.vision``, the detection operators. Port its models from their source."""

from paddle_compat.vision import ops

__all__ = ["ops"]
