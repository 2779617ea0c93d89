"""`save_model`: what it writes, which modules it takes, and which it refuses."""

import copy
import runpy
import shutil

import pytest
import torch
from torch import nn

import paddle_compat
from paddle_compat import load, load_model, load_weights, optimize, save_model
from parity.converters import replay
from support import graphs, models, saved, skips, stored, weights
from support.commands import run_command
from support.models import files_in
from support.weights import assert_same, assert_tags_match

LEGACY, PIR = models.CLASSIFIERS
each_format = pytest.mark.parametrize("sample", models.CLASSIFIERS, ids=str)
each_release = pytest.mark.parametrize(
    "folder", [weights.FOLDER / release for release in weights.RELEASES], ids=weights.RELEASES
)


def assert_writes_the_original(model, sample, folder, **options):
    assert save_model(model, f"{folder}/", **options) == folder / sample.graph.name
    assert files_in(folder) == files_in(sample.folder)


def refusal(model, folder, **options):
    with pytest.raises(ValueError, match=r"^paddle_compat\.save_model: ") as caught:
        save_model(model, folder / "refused/model", **options)
    assert not (folder / "refused").exists()
    return str(caught.value)


@pytest.mark.parametrize("sample", models.LOADABLE, ids=str)
def test_an_untouched_model_gives_paddles_bytes(sample, tmp_path):
    assert_writes_the_original(sample.load(), sample, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["creation", "recurrent"])
def test_so_does_each_recorded_case(family, tmp_path):
    """Among them are models with no weights, and weights of other dtypes."""
    replay.unpack(family, tmp_path)
    for name in replay.names(family):
        case = replay.Recorded(tmp_path / name)
        save_model(case.module(), f"{tmp_path / name}/again/")
        assert files_in(tmp_path / name / "again") == files_in(case.model), name


def test_so_do_paddleocr_1s_files(tmp_path):
    combined, original = models.FLUID[1].folder, tmp_path / "original"
    original.mkdir()
    for name in ("model", "params"):
        shutil.copy(combined / f"__{name}__", original / name)
    for path, folder in {"a": "a", "b/model": "b"}.items():
        save_model(load_model(original), tmp_path / path)
        assert files_in(tmp_path / folder) == files_in(original)


@each_format
def test_a_model_that_uses_few_of_its_weights_saves_them_all(sample, tmp_path):
    model = sample.load(
        outputs=models.input_of("batch_norm_" if sample is PIR else "pool2d", sample)
    )
    assert_writes_the_original(model, sample, tmp_path)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("bfloat16", (2, 3)), ("float16", ()), ("bool", (3,)), ("int8", (0, 2)), ("complex64", (1,))],
)
def test_an_unused_weight_of_any_dtype_and_shape(dtype, shape, tmp_path):
    graph = models.FLUID[0].copy_to(tmp_path / "original")
    header = graphs.tensor_header(dtype, shape)
    values = (torch.randn(shape) * 3).to(getattr(torch, dtype)).reshape(-1).view(torch.uint8)
    (graph.parent / "sub").mkdir()
    (graph.parent / "sub/unused").write_bytes(header + values.numpy().tobytes())
    tensor = {"dtype": header[21], "dims": [-1] * len(shape)}
    with graphs.editing(graph) as tree:
        kind = {"kind": 7, "dense": {"tensor": tensor}}
        tree["blocks"][0]["variables"] += [{"name": "sub/unused", "type": kind, "persistable": 1}]
    save_model(load_model(graph), tmp_path / "new")
    assert files_in(tmp_path / "new") == files_in(graph.parent)


@pytest.mark.parametrize("sample", [LEGACY, PIR, *models.FLUID], ids=str)
def test_each_weight_goes_to_its_own_place(sample, tmp_path, device):
    model = sample.load().to(device, memory_format=torch.channels_last)
    for tensor in model.state_dict().values():
        tensor.uniform_(0.5, 1)
    again = load_model(save_model(model, tmp_path / "tuned"))
    assert_same(again.state_dict(), model.cpu().state_dict())


@each_format
@pytest.mark.parametrize(
    "change",
    [
        copy.deepcopy,
        stored.pickled,
        lambda model: model.double().train(),
        nn.DataParallel,
        paddle_compat.nn.SyncBatchNorm.convert_sync_batchnorm,
        models.without_dropout,
        pytest.param(torch.compile, marks=pytest.mark.slow),
    ],
)
def test_it_knows_its_original_when_the_files_are_gone(sample, change, tmp_path):
    model = load_model(sample.copy_to(tmp_path / "original"))
    shutil.rmtree(tmp_path / "original")
    assert_writes_the_original(change(model), sample, tmp_path / "new")


def test_a_pickle_does_not_say_where_the_files_were(tmp_path):
    model = load_model(LEGACY.copy_to(tmp_path / "private_folder"))
    assert b"private_folder" not in stored.saved(torch.save, model).getvalue()


def test_a_half_model_is_saved_in_the_declared_dtype(tmp_path):
    model = LEGACY.load().bfloat16()
    again = load_model(save_model(model, tmp_path / "model"))
    assert_same(again.state_dict(), model.float().state_dict())


def test_like_serves_a_pickle_that_does_not_know_its_original(tmp_path):
    model = torch.load(saved.FOLDER / "0.3.0/loaded.pt", weights_only=False)
    assert "name that with `like`" in refusal(model, tmp_path)
    assert_writes_the_original(model, saved.LOADED, tmp_path, like=saved.LOADED.folder)


@pytest.mark.parametrize("sample", [PIR, models.TWO_ENDS[0]], ids=str)
def test_like_serves_source(sample, tmp_path, capfd):
    run_command(capfd, "convert", sample.folder, tmp_path / "source")
    model = runpy.run_path(str(tmp_path / "source/model.py"))["load"]()
    assert_writes_the_original(model, sample, tmp_path / "new", like=sample.graph)


@skips.needs_torchscript
def test_like_serves_torchscript(tmp_path):
    model = torch.jit.load(saved.FOLDER / "0.3.0/loaded_script.pt")
    assert_writes_the_original(model, LEGACY, tmp_path / "old", like=LEGACY.folder)
    sample = models.TWO_ENDS[0]
    file = stored.saved(torch.jit.save, torch.jit.script(sample.load()))
    assert sample.graph.read_bytes()[:100] not in file.getvalue()
    assert_writes_the_original(torch.jit.load(file), sample, tmp_path / "new", like=sample.folder)
    fast = torch.jit.script(optimize(sample.load()))
    assert "is optimized" in refusal(fast, tmp_path, like=sample.folder)
    assert "hides its layers' types" in refusal(
        torch.jit.script(nn.Linear(2, 2)), tmp_path, like=sample.folder
    )


def tagger(has_aux=False):
    """The layers of the Tagger in tests/live, in torch's layouts. One has another name."""
    port = nn.ModuleDict({"norm": nn.BatchNorm1d(2), "lstm": nn.LSTM(2, 2)})
    port.update({name: nn.Linear(2, 2) for name in ("hidden", "tied", "last")})
    port["tied"].weight = port["hidden"].weight
    port.register_buffer("offset", torch.zeros(2))
    if has_aux:
        port["aux"] = nn.Linear(2, 3)
    return port


def trained_tagger(folder, has_aux=False):
    port = tagger(has_aux)
    load_weights(port, folder / "trained.pdparams", lambda k: k.replace("head", "last"), False)
    return port


@each_release
@pytest.mark.parametrize("name", ["tagger", "wrapped"])
def test_like_serves_a_port_by_hand(folder, name, tmp_path):
    port = stored.pickled(trained_tagger(folder))
    graph = save_model(nn.DataParallel(port), tmp_path / "model", like=folder / name)
    assert_tags_match(load_model(graph), folder)


def test_a_ports_extra_weights_pass_only_if_the_original_lists_them_as_left_out(tmp_path):
    legacy, pir = (weights.FOLDER / release for release in weights.RELEASES)
    graph = save_model(trained_tagger(legacy, True), tmp_path / "model", like=legacy / "tagger")
    assert_tags_match(load_model(graph), legacy)
    message = refusal(trained_tagger(pir, True), tmp_path, like=pir / "tagger")
    assert "unexpected 'aux.weight'" in message
    assert "only training uses" in message


def test_a_port_that_was_never_loaded_is_matched_by_its_names(tmp_path):
    sample, port = models.TWO_ENDS[0], nn.ModuleDict({"编码器": nn.Linear(4, 3)})
    assert "missing 'tête.weight'" in refusal(port, tmp_path, like=sample.folder)
    port["tête"] = nn.Linear(2, 3)
    first, second = sample.inputs()
    model = load_model(save_model(port, tmp_path / "model", like=sample.folder))
    torch.testing.assert_close(
        model(first, second)[0], port["编码器"](first) - port["tête"](second)
    )


def skip_softmax(model):
    (softmax,) = (node for node in model.graph.nodes if "softmax" in node.name)
    softmax.replace_all_uses_with(softmax.args[0])
    model.recompile()


def scale_in_eval_mode(model):
    model.dropout.mode = "downscale_in_infer"


@pytest.mark.parametrize("like", [None, LEGACY.folder], ids=["alone", "like"])
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m: delattr(m.fc, "bias"), "missing 'fc.bias'"),
        (lambda m: m.add_module("head", nn.Linear(5, 2)), "unexpected 'head.weight'"),
        (lambda m: setattr(m.fc, "bias", nn.Parameter(torch.ones(7))), "[7], but must have [5]"),
        (lambda m: m.double().fc.bias.data.fill_(1e39), "outside the range of torch.float32"),
        (lambda m: setattr(m, "offset", m.offset.long()), "'offset' is torch.int64"),
        (lambda m: m.fc.to("meta"), "on the meta device"),
        (lambda m: setattr(m, "dropout", nn.ReLU()), "its layer 'dropout' has changed"),
        (scale_in_eval_mode, "its layer 'dropout' has changed"),
        (skip_softmax, "its graph has been edited"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(edit, cause, like, tmp_path):
    model = LEGACY.load()
    edit(model)
    assert cause in refusal(model, tmp_path, like=like)


def test_a_dropout_may_be_removed(tmp_path):
    model = PIR.load()
    model.dropout = nn.Identity()
    assert_writes_the_original(model, PIR, tmp_path)


def test_a_constant_may_be_cast_but_not_changed(tmp_path):
    replay.unpack("creation", tmp_path)
    cases = (replay.Recorded(tmp_path / name).module() for name in replay.names("creation"))
    model = next(each for each in cases if hasattr(each, "constant"))
    save_model(model.half().float(), tmp_path / "model")
    model.constant += 1
    assert "its constant 'constant' has changed" in refusal(model, tmp_path)


def test_an_optimized_model_is_refused(tmp_path):
    for like in (None, PIR.folder):
        assert "folded Paddle's weights" in refusal(optimize(PIR.load()), tmp_path, like=like)


def test_arguments_of_the_wrong_kind(tmp_path):
    model = PIR.load()
    assert "save that part" in refusal(nn.Sequential(model), tmp_path)
    with pytest.raises(TypeError, match="its type is OrderedDict"):
        save_model(model.state_dict(), tmp_path)
    with pytest.raises(TypeError, match="path must be a string"):
        save_model(model, None)
    with pytest.raises(FileNotFoundError, match="absent"):
        save_model(model, tmp_path, like=tmp_path / "absent")


@each_release
def test_convert_puts_a_checkpoint_into_the_export(folder, tmp_path, capfd):
    is_pir = folder.name == "3.3.1"
    out = tmp_path / ("tuned.json" if is_pir else "tuned.pdmodel")
    words = ["convert", folder / "wrapped", out, "--weights", folder / "trained.pdparams"]
    if is_pir:  # no file lists the weights that the export left out
        assert "'aux.bias'. If" in run_command(capfd, *words, fails=True)
        assert not any(tmp_path.iterdir())
        words.append("--drop-extra-weights")
    assert f"Wrote {out}" in run_command(capfd, *words)
    assert_tags_match(load_model(out), folder)


@pytest.mark.parametrize("sample", models.CLASSIFIERS, ids=str)
def test_convert_copies_a_model_whatever_its_operators(sample, tmp_path, capfd):
    original = models.with_unknown_operators(sample, tmp_path / "original")
    run_command(capfd, "convert", original, tmp_path / "copy" / sample.graph.name)
    assert files_in(tmp_path / "copy") == files_in(original)


def test_convert_refuses_what_paddles_files_cannot_hold(tmp_path, capfd):
    def error(out, *words):
        return run_command(capfd, "convert", PIR.folder, tmp_path / out, *words, fails=True)

    assert "so name a .json file" in error("model.pdmodel")
    assert "--outputs does not apply" in error("model.json", "--outputs", "x")
    assert "--static does not apply" in error("model.json", "--static")
    assert "needs --weights" in error("model.json", "--drop-extra-weights")
    some = dict(list(load(PIR.folder).items())[1:])
    paddle_compat.save(some, tmp_path / "some")
    assert "missing" in error("model.json", "--weights", tmp_path / "some", "--drop-extra-weights")
    assert [path.name for path in tmp_path.iterdir()] == ["some"]
