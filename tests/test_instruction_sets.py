"""The suite runs on the best instruction set; this repeats the kernels' tests on the baseline."""

import torch

from support import process

KERNEL_TESTS = [
    "contract_values",
    "properties",
    "trunc",
    "clip",
    "atan2",
    "lerp",
    "extremum",
    "parity",
]


def test_the_instruction_set_follows_torch():
    has_avx2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    assert torch.ops.paddle_compat._cpu_isa() == ("avx2" if has_avx2 else "baseline")


def test_baseline_kernels():
    query = "import torch, paddle_compat; print(torch.ops.paddle_compat._cpu_isa())"
    assert process.python("-c", query, ATEN_CPU_CAPABILITY="default").stdout == "baseline\n"
    files = [f"tests/test_{name}.py" for name in KERNEL_TESTS]
    result = process.python(
        "-m", "pytest", "-q", "-k", "not cuda", *files, ATEN_CPU_CAPABILITY="default"
    )
    assert " passed" in result.stdout
