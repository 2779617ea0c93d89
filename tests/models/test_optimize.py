"""`optimize`, on the samples that Paddle has run. test_operators.py tries it on every operator."""

import copy

import pytest
import torch

import paddle_compat
from support import models, skips, stored
from support.onnx import in_onnxruntime

pytestmark = pytest.mark.every_torch

SAMPLE = models.CLASSIFIERS[0]


def optimized(sample=SAMPLE):
    return paddle_compat.optimize(sample.load())


@pytest.mark.parametrize("sample", models.LOADABLE, ids=str)
def test_it_gives_paddles_outputs_at_each_size(sample, device):
    model = paddle_compat.optimize(sample.load().to(device))

    def run(*inputs):
        outputs = model(*(each.to(device) for each in inputs))
        return [each.cpu() for each in outputs] if isinstance(outputs, tuple) else outputs.cpu()

    sample.assert_outputs_match(run)


@pytest.mark.parametrize("sample", models.CLASSIFIERS, ids=str)
def test_only_what_inference_needs_is_left(sample):
    model = optimized(sample)
    assert "batch_norm" in sample.load().code
    assert not any(word in model.code for word in ("batch_norm", "dropout", "training"))
    assert list(model.parameters()) == list(model.children()) == []
    assert all(f"self.{name}" in model.code for name in model.state_dict())


def test_weights_lie_as_the_kernels_of_their_dtype_read_them():
    def lie_as(model, *axes):
        weights = [each for each in model.buffers() if each.dim() == 4 and len(each) > 1]
        return len(weights) > 1 and all(each.permute(axes).is_contiguous() for each in weights)

    model = optimized()
    assert lie_as(model, 2, 3, 1, 0)
    assert lie_as(stored.pickled(copy.deepcopy(model)), 2, 3, 1, 0)
    assert lie_as(model.double(), 0, 1, 2, 3)
    assert lie_as(model.float(), 2, 3, 1, 0)
    assert lie_as(model.to(memory_format=torch.channels_last), 0, 2, 3, 1)
    SAMPLE.assert_outputs_match(model)


def test_the_original_is_left_alone_and_apart():
    model = models.without_dropout(SAMPLE.load()).train()
    code, fast = model.code, paddle_compat.optimize(model)
    assert model.code == code
    SAMPLE.assert_step_matches(model)
    for tensor in model.state_dict().values():
        tensor.zero_()
    SAMPLE.assert_outputs_match(fast)


def test_it_takes_the_weights_as_they_are_now():
    model = SAMPLE.load().train()
    model(*SAMPLE.inputs())[:, 0].sum().backward()
    torch.optim.SGD(model.parameters(), lr=0.5).step()
    out = paddle_compat.optimize(model)(*SAMPLE.inputs())
    torch.testing.assert_close(out, model.eval()(*SAMPLE.inputs()))
    assert (out - SAMPLE.outputs()[0]).abs().max() > 1e-2


def test_it_stays_in_eval_mode_inside_a_model_that_trains():
    model = optimized()
    outer = torch.nn.Sequential(model).train()
    assert (outer.training, model.training) == (True, False)
    SAMPLE.assert_outputs_match(outer)


def test_it_has_no_weights_for_paddle(tmp_path):
    with pytest.raises(ValueError, match="save_weights: the module is optimized"):
        paddle_compat.save_weights(optimized(), tmp_path / "folded.pdparams")
    assert list(tmp_path.iterdir()) == []


def test_it_takes_only_a_loaded_model():
    with pytest.raises(TypeError, match="must come from load_model, but it is a Sequential"):
        paddle_compat.optimize(torch.nn.Sequential(SAMPLE.load()))


def test_inputs_by_name():
    sample = models.TWO_ENDS[0]
    model = optimized(sample)
    sample.assert_outputs_match(lambda first, second: model(extra=second, **{"特征": first}))


@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_mode_leaves_no_trace(mode):
    with mode():
        model = optimized()
    assert not any(each.is_inference() for each in model.buffers())
    SAMPLE.assert_outputs_match(model)


def restored(model):
    other = optimized()
    for tensor in other.state_dict().values():
        tensor.zero_()
    other(*SAMPLE.inputs())
    other.load_state_dict(model.state_dict())
    return other


def in_float64(model):
    model.double()
    return lambda x: model(x.double()).float()


def in_onnx(model):
    run = in_onnxruntime(model, SAMPLE.inputs(), dynamic_shapes=models.ANY_IMAGE)
    return lambda x: torch.from_numpy(run(x.numpy())[0])


def exported(model):
    return torch.export.export(model, SAMPLE.inputs(), dynamic_shapes=models.ANY_IMAGE).module()


def compiled(model):
    return torch.compile(model, fullgraph=True, backend="aot_eager")


def scripted(model):
    return torch.jit.script(model)


@pytest.mark.parametrize(
    "convert",
    [
        *(copy.deepcopy, stored.pickled, restored, in_float64, paddle_compat.optimize),
        *(exported, pytest.param(scripted, marks=skips.needs_torchscript)),
        *(pytest.param(each, marks=pytest.mark.slow) for each in (in_onnx, compiled)),
    ],
)
def test_it_is_an_ordinary_module(convert):
    model = optimized()
    model(*SAMPLE.inputs())
    SAMPLE.assert_outputs_match(convert(model))


def test_an_input_can_still_get_its_gradient():
    (x,) = SAMPLE.inputs()
    sums = [model(x.requires_grad_())[:, 0].sum() for model in (optimized(), SAMPLE.load())]
    torch.testing.assert_close(*(torch.autograd.grad(each, x) for each in sums))


def test_torchs_settings_stay_as_they_are():
    def settings():
        backends = torch.backends
        flags = backends.mkldnn.enabled, backends.cudnn.benchmark, torch.is_grad_enabled()
        return *flags, torch.get_num_threads(), torch.get_float32_matmul_precision()

    before = settings()
    optimized()(*SAMPLE.inputs())
    assert settings() == before


def through_data(model):
    model.get_buffer(first_kernel(model)).data[1, 2, 1, 1] += 3


def by_new_data(model):
    weight = model.get_buffer(first_kernel(model))
    weight.data = weight + torch.randn_like(weight)


def by_a_new_buffer(model):
    weight = model.get_buffer(first_kernel(model))
    setattr(model, first_kernel(model), weight + torch.randn_like(weight))


def first_kernel(model):
    return next(name for name, each in model.named_buffers() if each.shape == (4, 3, 3, 3))


def assert_uses_its_present_weights(model, edit):
    for _ in range(2):
        before = model(*SAMPLE.inputs())
        edit(model)
        after = model(*SAMPLE.inputs())
        assert (after - before).abs().max() > 1e-4
        fresh = optimized()
        fresh.load_state_dict(model.state_dict())
        torch.testing.assert_close(after, fresh(*SAMPLE.inputs()), rtol=0, atol=0)


@pytest.mark.parametrize("edit", [through_data, by_new_data, by_a_new_buffer])
def test_an_edit_that_changes_no_version_is_noticed(edit):
    assert_uses_its_present_weights(optimized(), edit)


@pytest.mark.parametrize(
    "convert",
    [torch.nn.Module.share_memory, pytest.param(scripted, marks=skips.needs_torchscript)],
)
def test_an_edit_that_torch_cannot_see_is_noticed(convert):
    """The array is made beforehand, so torch sees as little as of another process's write."""
    model = convert(optimized())
    array = model.state_dict()[first_kernel(model)].numpy()
    before = model(*SAMPLE.inputs())
    array[1, 2, 1, 1] += 3
    fresh = optimized()
    fresh.load_state_dict(model.state_dict())
    assert (model(*SAMPLE.inputs()) - before).abs().max() > 1e-4
    torch.testing.assert_close(model(*SAMPLE.inputs()), fresh(*SAMPLE.inputs()))
