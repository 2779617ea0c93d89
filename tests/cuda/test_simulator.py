"""The simulator catches what it claims to, shown on the faults of planted_faults.cu."""

import ctypes
import math
import signal

import numpy as np
import pytest
import torch

import paddle_compat
from support import process, skips

pytestmark = [pytest.mark.cuda, skips.needs_simulator]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("planted") / "libplanted.so"
    flags = ["-shared", "-Xcompiler=-fPIC", "-cudart=shared", "-arch=compute_90"]
    flags.append("--jump-table-density=0")  # so that a switch becomes a jump table
    process.run("nvcc", *flags, "tests/cuda/planted_faults.cu", "-o", path)
    return ctypes.CDLL(path)


@pytest.fixture
def launch(library):
    def call(name, tensor):
        function = getattr(library, name)
        function.restype = ctypes.c_char_p
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        return function(ctypes.c_void_p(tensor.data_ptr()), len(tensor), stream).decode()

    return call


def ones(count=8, device="cuda"):
    return torch.ones(count, device=device)


@pytest.mark.parametrize("name", ["correct", "assumes_alignment", "uses_the_default_stream"])
def test_a_kernel_passes_where_its_fault_does_not_matter(name, launch):
    x = ones()
    assert launch(name, x) == "no error"
    assert x.tolist() == [2] * 8


def test_a_misaligned_load(launch):
    message = launch("assumes_alignment", ones(9)[1:])
    assert message.startswith("a misaligned access of 16 bytes, in ")
    assert "twice_in_packets" in message


@skips.needs_no_caching
def test_an_overrun_by_one_element(launch):
    assert launch("overruns", ones()).startswith("an access outside every allocation")


def test_the_wrong_stream(launch):
    with torch.cuda.stream(torch.cuda.Stream()):
        assert launch("correct", ones()) == "no error"
        assert "a stream that is not torch's current" in launch("uses_the_default_stream", ones())


def test_the_wrong_device(launch):
    x = ones(device="cuda:1")
    assert launch("correct", x).startswith("an access to another device's memory")
    with torch.cuda.device(1):
        assert launch("correct", x) == "no error"


def test_host_memory_on_the_device(launch):
    assert launch("correct", ones(device="cpu")).startswith("an access to host memory")


def test_device_memory_on_the_host():
    code = "import ctypes, torch; x = torch.ones(1, device='cuda'); print(x.item(), flush=True);"
    result = process.python("-c", code + "ctypes.string_at(x.data_ptr(), 4)", check=False)
    assert (result.stdout, result.returncode) == ("1.0\n", -signal.SIGSEGV)


def test_atomic_additions_all_count_and_are_checked(launch):
    x = ones(70)
    assert launch("adds_atomically", x) == "no error"
    assert sorted(x.tolist()) == list(range(1, 71))
    assert launch("adds_atomically", ones(device="cpu")).startswith("an access to host memory")


def test_integer_atomics(launch):
    x = torch.zeros(6, dtype=torch.int32, device="cuda")
    assert launch("updates_atomically", x) == "no error"
    assert x.tolist() == [sum(range(64)), 63, -63, 0b1111, 7, 64 % 10]


@pytest.mark.parametrize("name", ["reverses", "reverses_in_dynamic_memory"])
def test_threads_exchange_values_through_shared_memory(name, launch):
    x = torch.arange(128.0, device="cuda")
    assert launch(name, x) == "no error"
    assert x.tolist() == [*range(63, -1, -1), *range(127, 63, -1)]


@pytest.mark.parametrize(
    ("name", "count", "message"),
    [
        ("overruns_shared_memory", 128, "an access outside every shared variable"),
        ("reverses_in_dynamic_memory", 127, "an access outside every shared variable"),
        ("reverses_in_dynamic_memory", 2**15, "more than 48 KiB of shared memory"),
        ("leaves_a_gap", 128, "a read of shared memory that nothing has written"),
        ("reads_too_early", 128, "a race on shared memory: no barrier between threads 0 and 32"),
        ("writes_too_early", 128, "a race on shared memory: no barrier between threads 31 and 32"),
        ("trusts_the_warp", 128, "a race on shared memory: no barrier between threads 31 and 0"),
        ("skips_a_barrier", 128, "a barrier, shuffle or vote that not all its live threads reach"),
        ("assumes_a_whole_warp", 31, "a shuffle whose mask names an absent lane"),
    ],
)
def test_a_fault_between_threads(name, count, message, launch):
    assert launch(name, ones(count)).startswith(message)


def test_shuffles_and_votes(launch):
    x = ones(64)
    assert launch("assumes_a_whole_warp", x) == "no error"
    assert x.tolist() == [32] * 64
    x = torch.zeros(11, 32, dtype=torch.int32, device="cuda")
    assert launch("shuffles_and_votes", x) == "no error"
    for lane, results in enumerate(x.T.tolist()):
        up, down = lane - 2 if lane % 16 >= 2 else lane, lane + 5 if lane < 27 else lane
        assert results[:5] == [lane // 8 * 8 + 3, up, down, lane ^ 9, lane ^ 1]
        assert results[5:] == [0x55555555, 1, 0, 11, 1, 0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_mathematical_functions(dtype, launch):
    x = np.geomspace(1e-3, 60, 40).astype(np.float32).astype(np.float64)
    fraction, exponent = np.frexp(x)
    expected = [np.exp(x), np.exp2(x), np.log(x), np.log1p(x), np.sqrt(x), x**-0.5, 1 / x, x / 3]
    expected += [np.tanh(x), [math.erf(value) for value in x]]
    expected += [2 * np.ldexp(np.rint(fraction * 2**bits), exponent - bits) for bits in (11, 8)]
    result = torch.from_numpy(np.tile(x, 12).astype(dtype)).cuda()
    assert launch(f"functions_of_{dtype}", result) == "no error"
    np.testing.assert_allclose(result.cpu().view(12, -1), expected, rtol=3 * np.finfo(dtype).eps)


def test_integer_division(launch):
    x = torch.tensor([-7, 2, -9], dtype=torch.int32, device="cuda")
    assert launch("divides", x) == "no error"
    assert x.tolist() == [-3, -1, -9]
    assert launch("divides", x.zero_()).startswith("an integer division by zero")


@pytest.mark.parametrize(
    ("number", "expected"),
    [(0.5 - 2**-25, [0, 0, 1]), (-2.5, [-3, -3, -2]), (2**23 + 1, [2**23 + 1] * 3)],
)
def test_rounding_to_whole_numbers(number, expected, launch):
    x = ones(3) * number
    assert launch("rounds", x) == "no error"
    assert x.tolist() == expected


def test_what_it_lacks_is_named(launch):
    assert launch("sleeps", ones()).startswith("the simulator lacks `nanosleep")
    assert launch("prefetches", ones()) == "the simulator lacks cudaMemPrefetchAsync"


def test_torchs_operators_refuse_two_devices():
    with pytest.raises(RuntimeError, match="on the same device"):
        ones() + ones(device="cpu")


@pytest.mark.caching_allocator
def test_a_graph_runs_only_when_it_is_replayed():
    x, graph = torch.full((8,), 0.5, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        paddle_compat.trunc_(x.add_(1))
    assert x.tolist() == [0.5] * 8
    graph.replay()
    graph.replay()
    assert x.tolist() == [2] * 8


def test_coverage_names_a_kernel_that_never_ran(tmp_path):
    log = tmp_path / "kernels"
    code = "import torch, paddle_compat; paddle_compat.trunc(torch.ones(9, device='cuda'))"
    process.python("-c", code, CUDA_SIM_LOG=str(log))
    result = process.python("-m", "tools.cuda_sim.coverage", log, check=False)
    assert result.returncode == 1
    trunc_of_floats = [line for line in result.stderr.splitlines() if "Trunc>, float>" in line]
    assert len(trunc_of_floats) == 1
    assert "strided_kernel" in trunc_of_floats[0]
