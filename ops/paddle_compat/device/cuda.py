"""The functions of ``paddle.device.cuda`` that torch has under the same names."""

from torch.cuda import device_count, empty_cache

__all__ = ["device_count", "empty_cache"]
