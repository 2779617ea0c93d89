"""Every reason for which a test may be skipped."""

import shutil
import sysconfig
from pathlib import Path

import pytest
import torch

NO_GPU = "no CUDA device is available"
NO_TORCHSCRIPT = "this torch has no TorchScript"
NO_AVX512 = "this processor has no AVX-512"
EXPECTED_IN_CI = {NO_GPU, NO_TORCHSCRIPT, NO_AVX512}

HAS_TORCHSCRIPT = hasattr(torch.jit, "script")
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason=NO_GPU)
needs_torchscript = pytest.mark.skipif(not HAS_TORCHSCRIPT, reason=NO_TORCHSCRIPT)
needs_avx512 = pytest.mark.skipif(not HAS_AVX512, reason=NO_AVX512)
needs_cmake = pytest.mark.skipif(shutil.which("cmake") is None, reason="cmake is not installed")
needs_python_headers = pytest.mark.skipif(
    not Path(sysconfig.get_path("include"), "Python.h").exists(), reason="Python has no C headers"
)
