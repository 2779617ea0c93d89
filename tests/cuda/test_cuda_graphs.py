"""`optimize(model, cuda_graphs=True)`."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.flop_counter import FlopCounterMode

import paddle_compat
from paddle_compat._models import cuda_graphs
from parity.converters import replay
from support import models, skips
from tools.cuda_sim.counting import counted

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.caching_allocator,
    pytest.mark.filterwarnings("error:.*CUDA [gG]raph"),
]

SAMPLE = models.CLASSIFIERS[0]
IMAGES = [SAMPLE.inputs(run)[0] for run in models.RUNS]


@pytest.fixture(autouse=True)
def exact_convolutions():
    with torch.backends.cudnn.flags(enabled=torch.backends.cudnn.enabled, allow_tf32=False):
        yield


@pytest.fixture
def events(monkeypatch):
    """Each "capture" and "replay", in order."""
    found = []

    def watch(method, name):
        original = getattr(torch.cuda.CUDAGraph, method)

        def watched(*args, **kwargs):
            found.append(name)
            return original(*args, **kwargs)

        monkeypatch.setattr(torch.cuda.CUDAGraph, method, watched)

    watch("capture_begin", "capture")
    watch("replay", "replay")
    return found


@pytest.fixture
def model():
    return paddle_compat.optimize(SAMPLE.load(), cuda_graphs=True).cuda()


def assert_as_in_paddle(result, run):
    torch.testing.assert_close(result.cpu(), SAMPLE.outputs(run)[0], rtol=1e-5, atol=1e-6)


def check(model, run=0, device="cuda"):
    assert_as_in_paddle(model(IMAGES[run].to(device)), run)


def test_each_shape_is_captured_once(model, events):
    for run in (0, 1, 0, 1):
        check(model, run)
    assert events == ["capture", "replay"] * 2 + ["replay"] * 2


@skips.needs_simulator
def test_a_replay_is_one_launch_and_two_copies(model):
    image = IMAGES[0].cuda()
    model(image)
    with counted() as counts:
        model(image)
    assert (counts.launches, counts.waits) == (
        ["aten::copy_", "cudaGraphLaunch", "aten::copy_"],
        [],
    )


def test_a_later_call_leaves_a_result_and_an_input_alone(model):
    image = IMAGES[0].cuda()
    first = model(image)
    second = model(image.flip(0))
    model(IMAGES[1].cuda()).zero_()
    assert_as_in_paddle(first, 0)
    assert_as_in_paddle(second.flip(0), 0)
    assert torch.equal(image.cpu(), IMAGES[0])


def test_layouts_and_autocast_have_graphs_of_their_own(model, events):
    image = IMAGES[0].cuda()
    check(model)
    assert_as_in_paddle(model(image.contiguous(memory_format=torch.channels_last)), 0)
    torch.testing.assert_close(model(image[:1].expand(3, -1, -1, -1))[2], model(image)[0])
    with torch.autocast("cuda", torch.bfloat16):
        assert torch.equal(model(image), paddle_compat.optimize(SAMPLE.load()).cuda()(image))
    check(model)
    assert events.count("capture") == 4


def test_one_graph_serves_every_grad_mode(model, events):
    for mode in (torch.inference_mode, torch.no_grad, torch.enable_grad):
        with mode():
            result = model(IMAGES[0].cuda())
        assert result.is_inference() == (mode is torch.inference_mode)
        assert_as_in_paddle(result, 0)
    assert events == ["capture"] + ["replay"] * 3


def test_a_full_cache_gives_up_only_an_idle_graph(model, events, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "MAX_GRAPHS", 1)
    monkeypatch.setattr(cuda_graphs, "IDLE_CALLS", 2)
    for run in (0, 1, 1, 0, 1, 1):
        check(model, run)
    assert events == ["capture", "replay", "replay"]
    for run in (1, 0, 1):
        check(model, run)
    assert events[3:] == ["capture", "replay", "replay"]


def last_bias(model):
    return next(name for name, each in model.named_buffers() if each.shape == (5,))


SHIFT = torch.tensor([1.0, 0, 0, 0, -2])
EDITS = {
    "in place": lambda model, name: getattr(model, name).add_(SHIFT.cuda()),
    "through data": lambda model, name: getattr(model, name).data.add_(SHIFT.cuda()),
    "new data": lambda model, name: setattr(
        getattr(model, name), "data", getattr(model, name) + SHIFT.cuda()
    ),
    "new tensor": lambda model, name: setattr(model, name, getattr(model, name) + SHIFT.cuda()),
    "on the host": lambda model, name: (getattr(model.cpu(), name).add_(SHIFT), model.cuda()),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_changed_weight_counts(edit, model, events):
    check(model)
    EDITS[edit](model, last_bias(model))
    for _ in range(2):
        events.clear()
        assert_as_in_paddle((model(IMAGES[0].cuda()).cpu().log() - SHIFT).softmax(1), 0)
    assert events[-1] == "replay"


def test_what_must_see_the_operators_gets_them(model, events):
    image = IMAGES[0].cuda()
    leaf = image.clone().requires_grad_()
    model(leaf)[0, 0].backward()
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(model(forward_ad.make_dual(image, image))).tangent
    torch.testing.assert_close(tangent[0, 0], (leaf.grad * image).sum())
    with FlopCounterMode(display=False) as flops:
        check(model)
    assert flops.get_total_flops() > 0
    assert_as_in_paddle(torch.vmap(model)(image[None])[0], 0)
    check(torch.fx.symbolic_trace(model))
    check(model.cpu(), device="cpu")
    assert events == []


@pytest.mark.slow
@skips.needs_torchscript
def test_compilers_get_the_ordinary_graph(model, events):
    image = IMAGES[0].cuda()
    with torch.jit.optimized_execution(False):
        check(torch.jit.script(model))
        check(torch.jit.trace(model, image, check_trace=False))
    check(torch.compile(model, backend="eager", fullgraph=True))
    assert events == []


def test_inside_the_callers_own_graph(model, events):
    image, graph = IMAGES[0].cuda(), torch.cuda.CUDAGraph()
    model(image)
    with torch.cuda.graph(graph):
        result = model(image)
    graph.replay()
    assert_as_in_paddle(result, 0)
    assert events == ["capture", "replay"] * 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_captures_for_itself(clone, model, events):
    check(model)
    twin = clone(model)
    getattr(model, last_bias(model)).data.add_(SHIFT.cuda())
    check(twin)
    assert events == ["capture", "replay"] * 2


def test_graphs_die_with_their_model():
    for _ in range(2):  # the second needs a new pool
        model = paddle_compat.optimize(SAMPLE.load(), cuda_graphs=True).cuda()
        check(model)
        cache = weakref.ref(cuda_graphs._caches[model])
        del model
        gc.collect()
        assert cache() is None


def test_threads_on_their_own_streams(model, events):
    def work(thread):
        with torch.cuda.stream(torch.cuda.Stream()):
            runs = [(thread + call) % 2 for call in range(6)]
            results = [model(IMAGES[run].cuda()) for run in runs]
            for result, run in zip(results, runs, strict=True):
                assert_as_in_paddle(result, run)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(3)))
    assert (events.count("capture"), events.count("replay")) == (2, 18)


@skips.needs_simulator  # a GPU's driver may not get over it
def test_a_call_that_cannot_be_captured_runs_eagerly(model, events, monkeypatch):
    node = model.graph.output_node()
    with model.graph.inserting_before(node):
        model.graph.call_function(lambda: torch.cuda.synchronize())
    model.recompile()
    with pytest.warns(UserWarning, match="runs without a CUDA graph"):
        check(model)
    check(model)
    assert events == ["capture"]


def test_bad_input_gets_the_eager_error(model):
    with pytest.raises(RuntimeError, match="must match the size"):
        model(IMAGES[0][:, :2].cuda())
    check(model)


@pytest.mark.parametrize(
    ("name", "has_a_head"),
    [
        ("control_flow/decoder", True),
        ("decoding/viterbi_decode", True),
        ("searching/unique_rows", True),
        ("slicing/slice_by_input", True),
        ("detection/nms3_adaptive", False),
        ("indexing/masks", False),
        ("matrices/inverse", False),
    ],
)
def test_the_rest_runs_eagerly_from_what_needs_the_host(name, has_a_head, events, tmp_path):
    replay.save(replay.answers(name.partition("/")[0])[f"{name}/3.3.1"], tmp_path)
    case = replay.Recorded(tmp_path)
    model = paddle_compat.optimize(case.module(), cuda_graphs=True).cuda()
    for run in case.runs * 2:
        results = replay.as_tuple(model(*(each.cuda() for each in case.arguments(run))))
        case.compare_outputs([each.cpu() for each in results], run)
    assert events.count("replay") == (2 * len(case.runs) if has_a_head else 0)
