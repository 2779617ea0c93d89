"""`load_weights` and `save_weights`."""

import copy
import re
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import prune
from torch.nn.utils.parametrizations import orthogonal, spectral_norm, weight_norm

import paddle_compat
from paddle_compat import load_weights, save_weights
from support import models, weights
from support.weights import FOLDER, RELEASES, assert_same

SQUARE = torch.tensor([[1.0, 2], [3, 4]])
PADDING = "the padding row of '.*weight' is loaded as zeros"
both_kinds_of_norm = pytest.mark.parametrize(
    "norms", [nn.utils, nn.utils.parametrizations], ids=["hooks", "parametrizations"]
)


def linear(size=2):
    return nn.Linear(size, size, bias=False)


def problems(module, source, **options):
    """The lines of the error, after which the module must be as it was."""
    before = copy.deepcopy(module.state_dict())
    with pytest.raises(RuntimeError, match=r"^paddle_compat.load_weights: .* unchanged:") as caught:
        load_weights(module, source, **options)
    assert_same(module.state_dict(), before)
    return [line.strip() for line in str(caught.value).splitlines()[1:]]


def loaded_layers(release, norms):
    model = weights.layers(release, norms)
    with pytest.warns(UserWarning, match=PADDING):
        assert load_weights(model, FOLDER / release / "layers.pdparams") == ([], [])
    return model


@pytest.mark.every_torch
@pytest.mark.parametrize("release", RELEASES)
@both_kinds_of_norm
def test_every_layer_computes_what_paddles_did(release, norms):
    weights.assert_outputs_match(loaded_layers(release, norms), FOLDER / release)


@pytest.mark.parametrize("release", RELEASES)
@both_kinds_of_norm
def test_saving_gives_paddles_state_dict_back(release, norms, tmp_path):
    save_weights(loaded_layers(release, norms), tmp_path / "ours")
    paddles = paddle_compat.load(FOLDER / release / "layers.pdparams")
    paddles["padded_embedding.weight"][1] = 0
    torch.testing.assert_close(paddle_compat.load(tmp_path / "ours"), paddles, rtol=0, atol=0)


def test_a_square_weight_of_a_subclass(tmp_path):
    class Head(nn.Linear):
        pass

    head = Head(2, 2, bias=False)
    parameter = head.weight
    load_weights(head, {"weight": SQUARE.numpy()})
    assert head.weight is parameter
    assert (parameter.tolist(), parameter.requires_grad) == ([[1, 3], [2, 4]], True)
    save_weights(head, tmp_path / "a")
    assert_same(paddle_compat.load(tmp_path / "a"), {"weight": SQUARE})


def test_every_problem_is_in_one_error():
    model = nn.ModuleDict({"stem": linear(), "head": nn.Linear(3, 2), "norm": nn.BatchNorm1d(2)})
    source = {
        "stem.weight": SQUARE,
        "head.weight": torch.ones(2, 3),
        "head.bias": torch.ones(5),
        "norm.weight": "text",
        "norm.bias": torch.ones(2, dtype=torch.int8),
        "norm1._mean": torch.ones(2),
        "norm.var": torch.ones(2),
        "step\n": 3,
    }
    assert problems(model, source) == [
        "'head.weight' has shape [2, 3], but must have [3, 2]; is it in torch's layout?",
        "'head.bias' has shape [5], but must have [2]",
        "'norm.weight' is a str, not a dense tensor or array of numbers",
        "'norm.bias' is torch.int8, but the tensor that it goes into is torch.float32",
        "missing 'norm._mean'; the source has 'norm1._mean'",
        "missing 'norm._variance'; the source has 'norm.var'",
        "unexpected 'norm1._mean'",
        "unexpected 'norm.var'",
        r"unexpected 'step\n'",
    ]


def test_an_error_names_the_file(tmp_path):
    path = FOLDER / "3.3.1/state4.pdparams"
    with pytest.raises(RuntimeError, match=re.escape(f"{str(path)!r} does not fit")):
        load_weights(linear(), path)
    with pytest.raises(FileNotFoundError, match=r"^paddle_compat.load_weights: cannot read"):
        load_weights(linear(), tmp_path / "absent")
    with pytest.raises(ValueError, match=r"^paddle_compat.save_weights: cannot write"):
        save_weights(linear(), tmp_path)


def test_without_strict_keys_may_differ_but_shapes_may_not():
    model = nn.Sequential(linear(), nn.PReLU())
    result = load_weights(model, {"0.weight": SQUARE, "extra": 1}, strict=False)
    assert (result.missing_keys, result.unexpected_keys) == (["1._weight"], ["extra"])
    assert (model[0].weight.tolist(), model[1].weight.item()) == (SQUARE.T.tolist(), 0.25)
    source = {"0.weight": -SQUARE, "1._weight": torch.ones(2), "extra": 1}
    assert problems(model, source, strict=False) == ["'1._weight' has shape [2], but must have [1]"]


def test_a_whole_checkpoint_is_refused_even_without_strict():
    model, path = nn.ModuleDict({"a": nn.Linear(2, 2)}), FOLDER / "2.6.2/nested4.pdstates"
    hint = "unexpected 'model', a dict; if it holds the weights, pass it as the source"
    assert hint in problems(model, path, strict=False)
    load_weights(model, paddle_compat.load(path)["model"])
    assert_same(model["a"].weight.data, SQUARE.T)


@pytest.mark.parametrize(
    "rename",
    [
        {"fc.w": "0.weight", "bn._mean": "1._mean", "bn._variance": "1.running_var", "aux": None},
        lambda key: None if key == "aux" else key.replace("fc.w", "0.weight").replace("bn", "1"),
    ],
)
def test_rename(rename):
    model = nn.Sequential(linear(), nn.BatchNorm1d(2, affine=False))
    model[1].num_batches_tracked += 5
    source = {"fc.w": SQUARE, "bn._mean": SQUARE[0], "bn._variance": SQUARE[1], "aux": SQUARE}
    load_weights(model, source, rename)
    assert_same([*model.state_dict().values()], [SQUARE.T, *SQUARE, torch.tensor(5)])


def test_two_keys_renamed_to_one_must_agree():
    assert problems(linear(), {"weight": SQUARE, "ema": -SQUARE}, rename={"ema": "weight"}) == [
        "'weight' and 'ema' (renamed 'weight') differ, but are one tensor in the module"
    ]


def test_torchs_own_keys_are_not_taken_for_paddles():
    assert "unexpected 'running_var'" in problems(nn.BatchNorm1d(2), nn.BatchNorm1d(2).state_dict())


def test_the_modules_own_tensors_can_be_swapped():
    model = nn.Sequential(paddle_compat.nn.FC(2, 2, bias=False), linear())
    first, second = (layer.weight.detach().clone() for layer in model)
    load_weights(model, model.state_dict(), {"0.weight": "1.weight", "1.weight": "0.weight"})
    assert_same([layer.weight.data for layer in model], [second, first.T])


def sample_state(layer):
    state = paddle_compat.load(FOLDER / "2.6.2/layers.pdparams")
    return {key.partition(".")[2]: x for key, x in state.items() if key.startswith(f"{layer}.")}


def test_attention_is_saved_in_the_form_that_it_last_loaded(tmp_path):
    layer = nn.MultiheadAttention(4, 2).double()
    for name in ("packed_attention", "attention", "packed_attention"):
        load_weights(layer, sample_state(name))
        save_weights(copy.deepcopy(layer), tmp_path / "a")
        torch.testing.assert_close(paddle_compat.load(tmp_path / "a"), sample_state(name))
    assert "torch's layout?" in problems(layer, layer.state_dict())[0]
    both = sample_state("packed_attention") | sample_state("attention")
    assert "unexpected 'q_proj.weight'" in problems(layer, both)


def test_a_norm_along_another_axis_gets_advice():
    source = {"weight_v": torch.ones(3, 2), "weight_g": torch.ones(3)}
    (line,) = problems(weight_norm(nn.Linear(3, 2, bias=False)), source)
    assert line.startswith("'weight_g' has shape [3], but must have [2]; give weight_norm dim=1")


@pytest.mark.parametrize("by_cell", [False, True])
def test_either_copy_of_a_recurrent_weight_is_enough(by_cell):
    gru, state = nn.GRU(3, 3, 2).double(), sample_state("gru")
    load_weights(gru, {key: value for key, value in state.items() if ("cell" in key) == by_cell})
    assert_same(dict(gru.state_dict()), {key: state[key] for key in gru.state_dict()})


def test_the_copies_of_a_recurrent_weight_must_agree():
    state = sample_state("gru")
    state["weight_hh_l1"] += 1
    del state["bias_ih_l0"], state["0.cell.bias_ih"]
    assert problems(nn.GRU(3, 3, 2), state) == [
        "'weight_hh_l1' and '1.cell.weight_hh' differ, but are one tensor in the module",
        "missing 'bias_ih_l0' or '0.cell.bias_ih'",
    ]


def test_a_cell_without_biases_takes_only_zeros():
    cell, state = nn.RNNCell(2, 2, bias=False), {"weight_ih": SQUARE, "weight_hh": SQUARE}
    assert load_weights(cell, state) == ([], [])
    assert problems(cell, {**state, "bias_ih": torch.zeros(2), "bias_hh": torch.ones(2)}) == [
        "'bias_hh' is not zero, but the module has no such bias"
    ]


def tied(padding_idx=None):
    model = nn.ModuleDict({"words": nn.Embedding(2, 2, padding_idx), "head": linear()})
    model["head"].weight = model["words"].weight
    return model


@pytest.mark.parametrize(
    "keys", [["words.weight"], ["head.weight"], ["head.weight", "words.weight"]]
)
def test_a_tied_weight_loads_from_any_of_its_keys(keys):
    model, state = tied(), {"words.weight": SQUARE, "head.weight": SQUARE.T}
    load_weights(model, {key: state[key] for key in keys})
    assert_same(model["words"].weight.data, SQUARE)


def test_tied_weights_must_agree():
    shared = nn.Sequential(linear(), linear())
    shared[1].weight = nn.Parameter(shared[0].weight.data.T)  # tied by memory alone
    for model in (tied(), shared):
        (line,) = problems(model, dict.fromkeys(model.state_dict(), SQUARE))
        assert line.endswith("differ, but are one tensor in the module")


def test_a_layer_used_twice_has_both_keys(tmp_path):
    model, weight = nn.Sequential(*[linear()] * 2), SQUARE.where(SQUARE > 1, torch.nan)
    state = {"0.weight": weight, "1.weight": weight.clone()}
    load_weights(model, state)
    save_weights(model, tmp_path / "a")
    assert_same(paddle_compat.load(tmp_path / "a"), state)


def test_the_padding_row_is_zeroed_in_the_module_alone():
    embedding, table = nn.Embedding(2, 2, padding_idx=-1), SQUARE.clone()
    with pytest.warns(UserWarning, match=PADDING):
        load_weights(embedding, {"weight": table})
    assert (embedding.weight.tolist(), table.tolist()) == ([[1, 2], [0, 0]], SQUARE.tolist())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        load_weights(embedding, {"weight": embedding.weight * 2})
    assert embedding.weight.tolist() == [[2, 4], [0, 0]]


def test_a_padding_row_that_a_tied_layer_uses_is_not_zeroed():
    model = tied(padding_idx=0)
    (line,) = problems(model, {"head.weight": torch.tensor([[0.0, 0], [1, 1]])})
    assert line.startswith("'words.weight' needs zeros in its padding row 0, but a tied layer")
    load_weights(model, {"head.weight": torch.tensor([[0.0, 1], [0, 1]])})
    assert model["words"].weight.tolist() == [[0, 0], [1, 1]]


@pytest.fixture
def process_group():
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


@pytest.mark.every_torch
@pytest.mark.usefixtures("process_group")
def test_wrappers_add_nothing_to_keys(tmp_path):
    from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

    inner = linear()
    plain = nn.ModuleDict({"module": checkpoint_wrapper(torch.compile(inner, backend="eager"))})
    model = torch.compile(nn.parallel.DistributedDataParallel(plain), backend="eager")
    load_weights(model, {"module.weight": SQUARE})
    assert_same(inner.weight.data, SQUARE.T)
    save_weights(model, tmp_path / "a")
    assert_same(paddle_compat.load(tmp_path / "a"), {"module.weight": SQUARE})


@pytest.mark.usefixtures("process_group")
def test_save_model_looks_inside_distributed_data_parallel(tmp_path):
    sample = models.CLASSIFIERS[0]
    paddle_compat.save_model(nn.parallel.DistributedDataParallel(sample.load()), tmp_path)
    assert models.files_in(tmp_path) == models.files_in(sample.folder)


@pytest.mark.usefixtures("process_group")
def test_a_sharded_module_is_refused():
    from torch.distributed.tensor import distribute_module, init_device_mesh

    with pytest.raises(ValueError, match="the module has a weight that is sharded"):
        load_weights(distribute_module(linear(), init_device_mesh("cpu", (1,))), {"weight": SQUARE})


class Packed(nn.Module):
    """Keeps state that is no parameter or buffer, as a quantized layer does."""

    def _save_to_state_dict(self, destination, prefix, keep_vars):
        destination[f"{prefix}packed"] = torch.ones(1)


def exported():
    return torch.export.export(nn.Sequential(linear()), (SQUARE,)).module()


REFUSED_MODULES = {
    "orthogonal": (lambda: orthogonal(linear()), "is parametrized"),
    "pruned": (lambda: prune.identity(linear(), "weight"), "is parametrized"),
    "two norms": (lambda: spectral_norm(weight_norm(linear(), dim=1)), "is parametrized"),
    "normed vector": (lambda: spectral_norm(nn.Linear(2, 2), "bias"), "is parametrized"),
    "normed gates": (lambda: weight_norm(nn.GRU(2, 2), "weight_hh_l0"), "is parametrized"),
    "normed padding": (lambda: weight_norm(nn.Embedding(2, 2, 0)), "is parametrized"),
    # With each framework's default axis, these would load and compute something else.
    "normed square": (lambda: weight_norm(linear()), "give weight_norm dim=1"),
    "our square": (lambda: spectral_norm(paddle_compat.nn.Linear(2, 2)), "spectral_norm dim=1"),
    "lazy": (lambda: nn.LazyLinear(2), "run one batch through it first"),
    "meta": (lambda: linear().to("meta"), "give it memory first"),
    "exported": (exported, "hides its layers' types"),
    "packed": (Packed, "is no parameter or buffer"),
}
if hasattr(torch.jit, "script"):
    REFUSED_MODULES["scripted"] = (lambda: torch.jit.script(linear()), "hides its layers' types")


@pytest.mark.parametrize("name", REFUSED_MODULES)
def test_a_module_whose_layout_is_in_doubt_is_refused(name, tmp_path):
    make, cause = REFUSED_MODULES[name]
    model = nn.ModuleDict({"part": make()})
    with pytest.raises(ValueError, match=f"^paddle_compat.load_weights: 'part.*{cause}"):
        load_weights(model, {"part.weight": SQUARE}, strict=False)
    with pytest.raises(ValueError, match=f"^paddle_compat.save_weights: 'part.*{cause}"):
        save_weights(model, tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_a_module_that_kept_its_types_or_was_made_for_inference_loads():
    with torch.inference_mode():
        frozen = nn.Sequential(linear())
    for model in (frozen, torch.fx.symbolic_trace(nn.Sequential(linear()))):
        load_weights(model, {"0.weight": SQUARE})
        assert model(torch.tensor([1.0, 0])).tolist() == [1, 2]


def holding(buffer, **options):
    module = nn.Module()
    module.register_buffer("b", buffer, **options)
    return module


def test_a_buffer_that_is_not_persistent_is_left_out():
    assert problems(holding(SQUARE, persistent=False), {"b": SQUARE}) == ["unexpected 'b'"]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (torch.tensor(1.5, dtype=torch.float16), torch.float64),
        (np.float64(1.5), torch.bfloat16),
        (np.array(0x3FC0, "uint16"), torch.float32),  # bfloat16, as Paddle's numpy() gives it
        (torch.tensor(0x3FC0, dtype=torch.uint16), torch.float32),  # and PaddleNLP's safetensors
        (torch.tensor(0x3FC0, dtype=torch.uint16), torch.bfloat16),
    ],
)
def test_values_take_the_modules_dtype(value, dtype):
    module = holding(torch.tensor(0, dtype=dtype))
    load_weights(module, {"b": value})
    assert_same(module.b, torch.tensor(1.5, dtype=dtype))


@pytest.mark.parametrize(
    ("value", "buffer", "cause"),
    [
        (torch.tensor(1e5), torch.tensor(0.0).half(), "outside the range of torch.float16"),
        (torch.tensor(2**31), torch.tensor(0).int(), "outside the range of torch.int32"),
        (torch.tensor(0.5), torch.tensor(0), "is torch.float32, but"),
        (torch.tensor(1j), torch.tensor(0.0), "is torch.complex64, but"),
        (torch.ones(2, device="meta"), torch.zeros(2), "not a dense tensor"),
        (np.array(["a"]), torch.zeros(1), "not a dense tensor"),
        (torch.ones(2), torch.zeros(1).expand(2), "an expanded tensor"),
    ],
)
def test_a_value_that_would_be_lost_is_refused(value, buffer, cause):
    (line,) = problems(holding(buffer), {"b": value})
    assert cause in line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("model.pdparams", linear()), "module must be a torch.nn.Module, but its type is str"),
        ((linear(), [SQUARE]), "source must be a dict .* but the source is a list"),
        ((linear(), FOLDER / "3.3.1/lone"), "source must be a dict .*lone' is a Tensor"),
        ((linear(), {}, ["weight"]), "rename must be a dict or a function"),
        ((linear(), {"w": SQUARE}, len), "rename must give a string or None, but for 'w'"),
    ],
)
def test_arguments_of_the_wrong_type(arguments, cause):
    with pytest.raises(TypeError, match=f"^paddle_compat.load_weights: {cause}"):
        load_weights(*arguments)


@pytest.mark.parametrize("release", RELEASES)
def test_our_layers_take_paddles_weights_as_they_are(release):
    ours = paddle_compat.nn
    model = weights.layers(release)
    model.update(
        {
            "square": ours.Linear(3, 3),
            "conv": ours.Conv2D(3, 3, 2),
            "deconv": ours.Conv2DTranspose(3, 3, 2),
            "batch_norm": ours.BatchNorm(3),
            "sync_batch_norm": ours.SyncBatchNorm(3),
            "layer_norm": ours.LayerNorm([4, 3]),
            "padded_embedding": ours.Embedding(3, 3, padding_idx=1),
            "spectral_linear": spectral_norm(ours.Linear(3, 3), dim=1),
            "spectral_deconv": spectral_norm(ours.Conv2DTranspose(3, 3, 2), dim=1),
            "normed_linear": weight_norm(ours.Linear(3, 3)),
        }
    )
    paddle_compat.load_weights(model.double().eval(), FOLDER / release / "layers.pdparams")
    weights.assert_outputs_match(model, FOLDER / release)
