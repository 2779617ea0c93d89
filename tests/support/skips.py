"""Every reason for which a test may be skipped."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
import torch

SIMULATED = "CUDA_SIM" in os.environ  # set by tools/cuda_sim/run

NO_GPU = "no CUDA device is available"
NO_TORCHSCRIPT = "this torch has no TorchScript"
NO_AVX512 = "this processor has no AVX-512"
NO_SIMULATOR = "it tests the CUDA simulator, which is not running"
CACHING = "the caching allocator's large blocks hide an overrun"
NO_TRITON = "the simulator cannot run Triton's kernels"
NO_RNN = "the simulator cannot run torch's recurrent kernels"
TOO_LARGE = "2^31 elements would take the simulator too long"
NO_MODEL = "the model is not in the cache, where `make bench WHAT=launches` puts it"
FATAL = "a failed check on a GPU ends the process's use of it"
EXPECTED_IN_CI = {NO_TORCHSCRIPT, NO_AVX512, CACHING, NO_MODEL} | (
    {NO_TRITON, NO_RNN, TOO_LARGE} if SIMULATED else {NO_GPU, NO_SIMULATOR}
)

HAS_CACHING = os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING") != "1"
HAS_TORCHSCRIPT = hasattr(torch.jit, "script")
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason=NO_GPU)
needs_simulator = pytest.mark.skipif(not SIMULATED, reason=NO_SIMULATOR)
fails_on_the_device = pytest.mark.skipif(torch.cuda.is_available() and not SIMULATED, reason=FATAL)
needs_no_caching = pytest.mark.skipif(HAS_CACHING, reason=CACHING)
uses_inductor = pytest.mark.not_simulated(NO_TRITON)
needs_torchscript = pytest.mark.skipif(not HAS_TORCHSCRIPT, reason=NO_TORCHSCRIPT)
needs_avx512 = pytest.mark.skipif(not HAS_AVX512, reason=NO_AVX512)
needs_cmake = pytest.mark.skipif(shutil.which("cmake") is None, reason="cmake is not installed")
needs_python_headers = pytest.mark.skipif(
    not Path(sysconfig.get_path("include"), "Python.h").exists(), reason="Python has no C headers"
)
