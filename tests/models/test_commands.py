"""`inspect` and `convert`. What they write is compared with Paddle's recorded answers."""

import ast
import contextlib
import copy
import functools
import io
import json
import pickle
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import paddle_compat
from paddle_compat.__main__ import main
from paddle_compat._models import source
from parity.converters import FAMILIES, replay
from parity.converters.replay import Recorded
from support import models, skips
from support.commands import run_command

LEGACY, PIR = models.CLASSIFIERS
HOSTILE = [
    '"); raise SystemExit("',
    "'''\nraise SystemExit\n'''",
    "{helpers}\\",
    "class",
    "权重.层\u202e",
    "\x1b[2J\x9b\r",
    "7",
    "7x.0.keys",
    "0.1",
    "training",
    "forward.self",
    "group.self",
    "group.3",
    "__class__",
]


@pytest.fixture
def command(capfd):
    return functools.partial(run_command, capfd)


def rows(printed):
    return [re.split(r"  +", line.strip()) for line in printed.splitlines()]


def from_source(folder):
    return runpy.run_path(str(folder / "model.py"))["load"]()


def from_onnx(path):
    session = onnxruntime.InferenceSession(path)
    names = [each.name for each in session.get_inputs()]

    def run(*tensors):
        feed = {name: x.numpy() for name, x in zip(names, tensors, strict=True)}
        return list(map(torch.from_numpy, session.run(None, feed)))

    return run


READERS = {
    ".pt": torch.jit.load if skips.HAS_TORCHSCRIPT else None,
    ".pt2": lambda path: torch.export.load(path).module(),
    ".onnx": from_onnx,
    "": from_source,
}
SUFFIXES = [
    pytest.param(".pt", marks=skips.needs_torchscript),
    pytest.param(".pt2", marks=pytest.mark.slow),
    pytest.param(".onnx", marks=pytest.mark.slow),
    "",
]


def with_input_named(name, folder):
    graph = PIR.copy_to(folder)
    graph.write_text(graph.read_text().replace('"image"', json.dumps(name)))
    return graph


def test_inspect_gives_a_models_facts_without_its_weights(command, tmp_path):
    graph = LEGACY.copy_to(tmp_path)
    graph.with_suffix(".pdiparams").unlink()
    found = rows(command("inspect", tmp_path))
    for row in [
        ["format", "ProgramDesc"],
        ["written by", "Paddle 2.6.2"],
        ["parameters", "507 in 12 tensors"],  # 108 + 8, 288 + 16, 18 + 24, and 45
        ["trainable", "502 in 11 tensors"],
        ["buffers", "27 in 5 tensors"],
        ["supported", "yes"],
        ["image", "float32", "[?, 3, ?, ?]"],
        ["save_infer_model/scale_0.tmp_0", "float32", "[?, 5]"],
        ["batch_norm", "2"],
    ]:
        assert row in found


def unchanged(printed):
    """The lines under each reason that `inspect` gives."""
    section = printed.partition("Unchanged by train()\n")[2].partition("\n\n")[0]
    groups = re.findall(r"^  (\S.*)\n((?:    .*\n)*)", section + "\n", re.MULTILINE)
    return {reason: [line.strip() for line in lines.splitlines()] for reason, lines in groups}


def test_inspect_says_what_train_leaves_unchanged(command):
    advice = '; see batch_norm="train":'
    assert unchanged(command("inspect", models.EVAL_EXPORTS[0].folder)) == {
        "parameters, as the file marks them as not trainable:": [
            "frozen.norm.bias",
            "frozen.norm.weight",
        ],
        f"running statistics, as their layers' scales are not trainable{advice}": [
            "frozen.norm._mean",
            "frozen.norm._variance",
        ],
        f"running statistics, as their layers were saved with use_global_stats{advice}": [
            "older_frozen._mean",
            "older_frozen._variance",
        ],
    }
    assert unchanged(command("inspect", models.TWO_ENDS[0].folder)) == {"nothing": []}
    guided = unchanged(command("inspect", models.GUIDED.folder))
    (stopped,) = (names for reason, names in guided.items() if 'stop_gradient="ignore"' in reason)
    assert stopped[4:] == ["and 6 more"]  # of stem's 3, frozen's 1, and 2 in each of three layers


@pytest.mark.parametrize(
    ("options", "answers"),
    [([], models.GUIDED), (["--stop-gradient", "ignore"], models.EVAL_EXPORTS[1])],
)
def test_source_trains_as_the_loaded_model_does(command, tmp_path, options, answers):
    command("convert", models.GUIDED.folder, tmp_path / "out", *options)
    model = from_source(tmp_path / "out")
    model.paddle_names = answers.load().paddle_names
    answers.assert_step_matches(model.train())


@pytest.mark.parametrize("sample", [LEGACY, PIR], ids=str)
def test_inspect_marks_what_keeps_a_model_from_loading(command, sample, tmp_path):
    folder = models.with_unknown_operators(sample, tmp_path / "model")
    found = rows(command("inspect", folder))
    marked = {row[0]: row[1] for row in found if row[-1] == "UNSUPPORTED"}
    with pytest.raises(ValueError, match="not supported") as refusal:
        paddle_compat.load_model(folder)
    assert marked == dict(re.findall(r"'(\w+)' \((\d+)\)", str(refusal.value))) != {}
    assert next(row[1] for row in found if row[0] == "supported").startswith("no: ")


@pytest.mark.parametrize("sample", [LEGACY, PIR], ids=str)
def test_each_listed_value_can_be_an_output_and_has_the_listed_shape(command, sample):
    listed = rows(command("inspect", sample.folder, "--values").split("\nValues\n")[1])
    values = sample.load(outputs=[row[0] for row in listed])(*sample.inputs())
    assert sum(row[1] in ("batch_norm", "batch_norm_") for row in listed) == 2
    for (_, _, dtype, shape), value in zip(listed, values, strict=True):
        assert value.dtype == getattr(torch, dtype)
        assert re.fullmatch(re.escape(shape).replace(r"\?", r"\d+"), str(list(value.shape)))


def test_text_from_a_file_cannot_act_on_a_terminal_or_upset_its_encoding(tmp_path, monkeypatch):
    graph = with_input_named("图\x1b[2J\x9b\n\u202e\udc80", tmp_path)
    monkeypatch.setattr(sys, "argv", ["paddle-compat", "inspect", str(graph)])
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")) as console:
        main()
    printed = console.buffer.getvalue().decode()
    assert [r"\u56fe\x1b[2J\x9b\n\u202e\udc80", "float32", "[?, 3, ?, ?]"] in rows(printed)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "sample", [pytest.param(PIR, marks=pytest.mark.every_torch), models.TWO_ENDS[0]], ids=str
)
def test_what_convert_writes_gives_paddles_answers_at_any_size(command, sample, suffix, tmp_path):
    out = tmp_path / "新" / f"out{suffix}"
    assert len(command("convert", sample.folder, out).splitlines()) == 3  # two sizes were checked
    sample.assert_outputs_match(READERS[suffix](out))
    assert [*tmp_path.iterdir(), *out.parent.iterdir()] == [out.parent, out]


@pytest.mark.slow
def test_an_example_batch_of_one_stays_dynamic_unless_that_is_given_up(command, tmp_path):
    out = tmp_path / "out.pt2"
    np.save(tmp_path / "x.npy", np.ones((1, 3, 10, 14)))
    assert "on [1, 3, 10, 14]" in command("convert", PIR.folder, out, "--input", tmp_path / "x.npy")
    PIR.assert_outputs_match(READERS[".pt2"](out))

    command("convert", PIR.folder, out, "--input", "image=2,3,10,14", "--static", 2)
    (image,) = torch.export.load(out).graph.find_nodes(op="placeholder", target="image")
    assert [n for n in image.meta["val"].shape if isinstance(n, int)] == [3, 10]
    printed = command("convert", PIR.folder, tmp_path / "source", "--static")
    assert len(printed.splitlines()) == 2


def test_convert_takes_load_models_options_and_tuned_weights(command, tmp_path):
    tuned = LEGACY.load()
    with torch.no_grad():
        tuned.stem.conv.weight.neg_()
    paddle_compat.save_weights(tuned, tmp_path / "tuned.pdparams")
    options = ["--outputs", "linear_0.tmp_1", "--batch-norm", "frozen", "--version", "2.3"]
    command(
        "convert",
        LEGACY.folder,
        tmp_path / "out",
        *options,
        "--weights",
        tmp_path / "tuned.pdparams",
    )

    model = from_source(tmp_path / "out")
    torch.testing.assert_close(model(*LEGACY.inputs()).softmax(1), tuned(*LEGACY.inputs()))
    model.train()(*LEGACY.inputs())
    torch.testing.assert_close(model.state_dict(), tuned.state_dict())


def test_the_source_trains_as_paddle_does(command, tmp_path):
    command("convert", LEGACY.folder, tmp_path)
    model, step = from_source(tmp_path).train(), LEGACY.step()
    assert model.state_dict().keys() == LEGACY.variables().keys()
    with_dropout = copy.deepcopy(model)(*LEGACY.inputs())
    assert not torch.allclose(with_dropout, step.output, atol=1e-3)

    model.dropout.p = 0.0
    output = model(*LEGACY.inputs())
    (output * step.upstream).sum().backward()
    frozen = [name for name, each in model.named_parameters() if not each.requires_grad]
    assert frozen == ["fc.bias"]
    gradients = {name: model.get_parameter(name).grad for name in step.gradients}
    statistics = {name: model.get_buffer(name) for name in step.statistics}
    torch.testing.assert_close(
        (output, gradients, statistics), (step.output, step.gradients, step.statistics)
    )


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_each_kind_of_call_as_source_gives_paddles_values_and_gradients(family, tmp_path):
    replay.unpack(family, tmp_path)
    one_release_each = {name.rpartition("/")[0]: name for name in replay.names(family)}
    seen = set()
    for case in (Recorded(tmp_path / name) for name in one_release_each.values()):
        if case.raises:
            continue
        model = case.module()
        calls = {node.target for node in model.graph.nodes if node.op.startswith("call")}
        if calls - seen:
            seen |= calls
            source.write(model, case.model.with_name("source"))
            case.check_everything(from_source(case.model.with_name("source")).train(case.training))
    assert seen


def test_the_source_is_plain(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("convert", LEGACY.folder, ".")
    assert sorted(map(str, Path().iterdir())) == ["model.py", "weights.pt"]
    text = Path("model.py").read_text()
    assert ' x = ops.conv2d(x, self.blocks["0"].conv.weight, padding=[1, 1])\n' in text
    assert " x = x.reshape([x.size(0), 8, x.size(2) * x.size(3)])\n" in text
    assert not re.search(r"= None|NCHW|paddle_compat\._|.{101}", text)
    imports = re.findall(r"^(?:from|import) (\S+)", text, re.MULTILINE)
    assert set(imports) == {"pathlib", "torch", "paddle_compat"}


def test_weights_names_never_become_code(command, tmp_path):
    info = LEGACY.copy_to(tmp_path).with_suffix(".pdiparams.info")
    table = pickle.loads(info.read_bytes())
    for row, name in zip(table.values(), HOSTILE, strict=False):
        row["structured_name"] = name
    assert len(table) >= len(HOSTILE)
    info.write_bytes(pickle.dumps(table, 2))
    command("convert", tmp_path, tmp_path / "out")

    nodes = ast.walk(ast.parse((tmp_path / "out/model.py").read_text("utf-8")))
    assert not any(isinstance(node, ast.Raise) for node in nodes)
    model = from_source(tmp_path / "out")
    LEGACY.assert_outputs_match(model)
    assert model.state_dict().keys() == paddle_compat.load_model(tmp_path).state_dict().keys()


@pytest.mark.parametrize("name", [*HOSTILE[:7], "ops", "layer", "self", "Tensor", "y", "size"])
def test_an_inputs_name_never_becomes_code(command, name, tmp_path):
    command("convert", with_input_named(name, tmp_path), tmp_path / "out")
    PIR.assert_outputs_match(from_source(tmp_path / "out"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["inspect", "nowhere"], "cannot read 'nowhere'"),
        (["convert", PIR.folder, "out.pth"], "'out.pth' must end in .pt, .pt2, .onnx, .pdmodel,"),
        (["convert", PIR.folder, "edited"], "source goes into a new or empty folder"),
        (["convert", PIR.folder, "edited/model.py/out.pt2"], "Not a directory"),
        (["convert", PIR.folder, "out", "--outputs", "no\nvalue"], r"no value 'no\nvalue'"),
        (["convert", PIR.folder, "out", "--opset", "13"], "--opset is for ONNX"),
        (["convert", PIR.folder, "out.onnx", "--opset", "99"], "the highest is 23"),
        (["convert", PIR.folder, "out", "--version", "new"], "version must be"),
        (["convert", PIR.folder, "out", "--weights", "edited/model.py"], "cannot read"),
        (["convert", PIR.folder, "out", "--input", "x=1"], "the inputs are 'image'"),
        (["convert", PIR.folder, "out", "--input", "2,3,0,8"], "such as 2,3,48,320"),
        (["convert", PIR.folder, "out", "--input", "2,4,8,8"], "whose shape is [?, 3, ?, ?]"),
        (["convert", PIR.folder, "out", "--input", "no.npy"], "cannot read 'no.npy'"),
        (
            [
                "convert",
                models.TWO_ENDS[0].folder,
                "out",
                "--input",
                "特征=3,4",
                "--input",
                "extra=2,2",
            ],
            "does not run on [3, 4] [2, 2]",
        ),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(
    command, words, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    edited = tmp_path / "edited/model.py"
    edited.parent.mkdir()
    edited.write_text("mine")
    assert message in command(*words, fails=True)
    assert (sorted(tmp_path.rglob("*")), edited.read_text()) == ([edited.parent, edited], "mine")


def test_what_is_missing_is_named(command, tmp_path, monkeypatch):
    monkeypatch.delattr(torch.jit, "script", raising=False)
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert "has no TorchScript" in command("convert", PIR.folder, tmp_path / "a.pt", fails=True)
    printed = command("convert", PIR.folder, tmp_path / "a.onnx", fails=True)
    assert printed.endswith("pip install onnxscript\n")
