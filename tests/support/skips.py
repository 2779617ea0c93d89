"""Every reason for which a test may be skipped."""

import shutil
import sysconfig
from pathlib import Path

import pytest
import torch

NO_GPU = "no CUDA device is available"
NO_TORCHSCRIPT = "this torch has no TorchScript"
EXPECTED_IN_CI = {NO_GPU, NO_TORCHSCRIPT}

HAS_TORCHSCRIPT = hasattr(torch.jit, "script")

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason=NO_GPU)
needs_torchscript = pytest.mark.skipif(not HAS_TORCHSCRIPT, reason=NO_TORCHSCRIPT)
needs_cmake = pytest.mark.skipif(shutil.which("cmake") is None, reason="cmake is not installed")
needs_python_headers = pytest.mark.skipif(
    not Path(sysconfig.get_path("include"), "Python.h").exists(), reason="Python has no C headers"
)
