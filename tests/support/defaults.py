"""Keeps a test's choice of release, device and dtype from the tests that follow it."""

import contextlib
from unittest import mock

import torch

import paddle_compat
from paddle_compat import _defaults

UNSET = {"_version_set_by": None, "_device": None, "_dtype": None, "is_paddle_program": False}


@contextlib.contextmanager
def program_defaults(version=None, device=None):
    """Inside, it is as if a new program had chosen only these."""
    before = paddle_compat.get_version()
    with mock.patch.multiple(_defaults, **UNSET):
        if version is not None:
            paddle_compat.set_version(version)
        if device is not None:
            _defaults.choose_device(torch.device(device))
        try:
            yield
        finally:
            paddle_compat.set_version(before)
