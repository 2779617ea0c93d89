"""Each bad model gets a message with the file and the cause."""

import contextlib
import gzip
import os
import pickle
import shutil
import tracemalloc

import numpy as np
import pytest
import torch

import paddle_compat
from paddle_compat._files import program
from paddle_compat._files.saved_model import SavedModel
from paddle_compat._models import converters, table  # noqa: F401 (the converters fill the table)
from paddle_compat._models.values import Value
from support import graphs, weights
from support.models import CLASSIFIERS, CONTROL_FLOW, FLUID, TWO_ENDS

LEGACY, PIR = CLASSIFIERS
SEPARATE, COMBINED = FLUID
PDPARAMS = weights.FOLDER / "2.6.2/state4.pdparams"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
FILES = [
    (LEGACY, "model.pdmodel"),
    (LEGACY, "model.pdiparams"),
    (LEGACY, "model.pdiparams.info"),
    (PIR, "model.json"),
    (COMBINED, "__model__"),
    (COMBINED, "__params__"),
    (SEPARATE, "head_weights"),
]
both_formats = pytest.mark.parametrize("sample", CLASSIFIERS, ids=str)


def cause(path, blamed=None, kind=ValueError, **options):
    """What the message says between the name of the file that it blames and its advice."""
    with pytest.raises(kind, match=r"^paddle_compat\.load_model: cannot (read|load) ") as caught:
        paddle_compat.load_model(path, **options)
    _, name, rest = str(caught.value).partition(f" {str(blamed or path)!r}: ")
    assert name, str(caught.value)
    return rest.partition("; for the part of the model before that")[0]


@contextlib.contextmanager
def refused(sample, folder, expected):
    """Gives a copy of the sample's graph to edit, and then checks how its refusal starts."""
    graph = sample.copy_to(folder)
    with graphs.editing(graph) as tree:
        yield tree
    assert cause(graph)[: len(expected)] == expected


def test_paths_that_name_no_model(tmp_path, monkeypatch):
    missing = "it is no file or folder, nor the prefix of a .pdmodel or .json file"
    for name in ("absent", "absent/model", "absent.pdmodel", "nul\0"):
        assert cause(tmp_path / name, kind=FileNotFoundError) == missing
    assert cause(tmp_path / ("long" * 100), kind=OSError)
    assert cause(tmp_path) == "it holds no .pdmodel, __model__ or PIR .json file"
    os.mkfifo(tmp_path / "pipe")
    assert cause(tmp_path / "pipe") == "it is a pipe or a device"
    monkeypatch.chdir(LEGACY.folder)
    assert cause("") == "the path is empty"
    with pytest.raises(TypeError, match=r"^paddle_compat.load_model: path must be .* NoneType$"):
        paddle_compat.load_model(None)


def test_a_folder_without_a_model_lists_what_it_has(tmp_path):
    LEGACY.copy_to(tmp_path / "inference")
    shutil.copy(PDPARAMS, tmp_path / "best.pdparams")
    assert cause(tmp_path).endswith("PIR .json file, only 'best.pdparams', 'inference'")
    for number in range(20):
        (tmp_path / f"{number}.jpg").touch()
    assert cause(tmp_path).endswith(".jpg' and 14 more")


def test_a_folder_with_two_models(tmp_path):
    PIR.copy_to(tmp_path)
    shutil.copy(LEGACY.graph, tmp_path / "det.pdmodel")
    assert cause(tmp_path) == "it holds 2 models; name one of 'det.pdmodel', 'model.json'"
    COMBINED.copy_to(tmp_path / "model")
    assert (
        cause(tmp_path / "model") == "it holds 2 models; name one of '../model.json', '__model__'"
    )


@pytest.mark.parametrize(("sample", "name"), FILES, ids=str)
def test_each_file_replaced_by_something_else(sample, name, tmp_path):
    sample.copy_to(tmp_path)
    for what, data in {
        "it is empty": b"",
        "it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`": POINTER,
        "it is a gzip archive; extract it first": gzip.compress(b"model"),
        "it is a web page, as a failed download leaves": b"<!DOCTYPE html><html>Not Found",
    }.items():
        (tmp_path / name).write_bytes(data)
        assert cause(tmp_path, tmp_path / name) == what


@pytest.mark.parametrize(("sample", "name"), FILES, ids=str)
def test_each_file_cut_short(sample, name, tmp_path):
    sample.copy_to(tmp_path)
    data = (tmp_path / name).read_bytes()
    for size in [*range(3, len(data), len(data) // 12), len(data) - 1]:
        (tmp_path / name).write_bytes(data[:size])
        assert "cut short" in cause(tmp_path, tmp_path / name)


@pytest.mark.parametrize(("kind", "what"), [("tar", "tar"), ("zip", "zip"), ("gztar", "gzip")])
def test_an_archive_of_a_model(kind, what, tmp_path):
    archive = shutil.make_archive(tmp_path / "model", kind, LEGACY.folder)
    assert cause(archive) == f"it is a {what} archive; extract it first"


def test_another_of_paddles_files_as_the_model():
    assert cause(LEGACY.folder / "model.pdiparams") == (
        "it is a saved model's weights, not its graph; give the .pdmodel, __model__ or .json file"
    )
    for path in (PDPARAMS, LEGACY.folder / "model.pdiparams.info"):
        assert cause(path) == (
            "it is a pickle, as a .pdparams file or a .pdiparams.info file is, and has no graph; "
            "read weights with paddle_compat.load or load_weights, "
            "or export the model with paddle.jit.save"
        )


@pytest.mark.parametrize(
    ("name", "source", "ending"),
    [
        ("model.pdiparams", PDPARAMS, "not the weights that paddle.jit.save writes with a graph"),
        ("model.pdiparams", LEGACY.graph, "it is a saved model's graph, not its weights"),
        ("model.pdiparams.info", PIR.graph, "graph, not the table of its variables"),
        ("model.pdiparams.info", PDPARAMS, "it is not the table of a model's variables"),
    ],
)
def test_one_of_paddles_files_in_anothers_place(name, source, ending, tmp_path):
    LEGACY.copy_to(tmp_path)
    shutil.copy(source, tmp_path / name)
    assert cause(tmp_path, tmp_path / name).endswith(ending)


def test_text_that_is_no_graph(tmp_path):
    (tmp_path / "config.json").write_text('{"labels": 5}')
    expected = "it is JSON, but no graph of a saved model"
    assert cause(tmp_path / "config", tmp_path / "config.json") == expected
    (tmp_path / "inference.yml").write_text("Global:\n  model_name: ocr\n")
    assert cause(tmp_path / "inference.yml").endswith("no file of a saved model")


def test_missing_weights(tmp_path):
    for sample, name in [(PIR, "model.pdiparams"), (SEPARATE, "head_weights")]:
        file = sample.copy_to(tmp_path / str(sample)).with_name(name)
        file.unlink()
        assert cause(file.parent, file, FileNotFoundError) == "No such file or directory"
    graph = shutil.copy(COMBINED.graph, tmp_path)
    assert cause(graph) == (
        "its weights are missing: its folder has no __params__, "
        "and no file for each weight, such as 'batch_norm_0.b_0'"
    )


@both_formats
def test_weights_of_another_model(sample, tmp_path):
    sample.copy_to(tmp_path)
    file, arrays = tmp_path / "model.pdiparams", SavedModel("", tmp_path).read_weights()
    last = arrays.pop("linear_0.w_0")
    for others, expected in [
        ({"linear_0.w_0": last.T}, "'linear_0.w_0' is float32[5, 8] in it, and float32[8, 5] in"),
        ({"linear_0.w_0": last.astype("float16")}, "is float16[8, 5] in it, and float32[8, 5]"),
        ({"linear_0.w_0": last, "more": last}, "it goes on after the graph's 17 tensors"),
        ({}, "it has 16 of the graph's 17 tensors, so it is cut short or belongs to another graph"),
    ]:
        graphs.write_weights(file, arrays | others)
        assert expected in cause(tmp_path, file)


def test_weights_that_a_download_left_as_zeros(tmp_path):
    file = LEGACY.copy_to(tmp_path).with_suffix(".pdiparams")
    file.write_bytes(file.read_bytes()[:40].ljust(3000, b"\0"))
    assert cause(tmp_path, file).startswith("it is damaged at 'batch_norm2d_0.w_0'")


@pytest.mark.parametrize(
    ("dims", "expected"),
    [([2**40], "it is cut short after"), ([2**62, 2**62], "it is cut"), ([0, 2**62], "it is dam")],
)
def test_a_size_is_checked_against_the_file_before_it_is_allocated(dims, expected, tmp_path):
    with graphs.editing(SEPARATE.copy_to(tmp_path)) as tree:
        (weight,) = (x for x in tree["blocks"][0]["variables"] if x["name"] == "head_weights")
        weight["type"]["dense"]["tensor"]["dims"] = dims
    (tmp_path / "head_weights").write_bytes(graphs.tensor_header("float32", dims) + bytes(64))
    assert cause(tmp_path, tmp_path / "head_weights").startswith(expected)


def test_bad_rows_in_the_info_file(tmp_path):
    file = LEGACY.copy_to(tmp_path).with_suffix(".pdiparams.info")
    for name, expected in [
        ("linear_0.b_0", "it has 2 weights named 'linear_0.b_0'"),
        (["a"], "it is damaged: a name in it is not text"),
        (np.ones(2), "it is damaged: a name in it is not text"),
    ]:
        file.write_bytes(pickle.dumps({"linear_0.w_0": {"structured_name": name}}, 2))
        assert cause(tmp_path, file) == expected


def test_the_info_file_runs_no_code(tmp_path):
    file = LEGACY.copy_to(tmp_path).with_suffix(".pdiparams.info")
    file.write_bytes(b"cos\nmkdir\n(V%s\ntR." % bytes(tmp_path / "ran"))
    assert "os.mkdir" in cause(tmp_path, file)
    assert not (tmp_path / "ran").exists()


@both_formats
def test_all_unsupported_operators_are_named_before_other_work(sample, tmp_path):
    expected = "it has operators that are not supported: 'custom' (1), 'winograd' (4)"
    with refused(sample, tmp_path, expected) as tree:
        graphs.set_attribute(graphs.operations(tree, "elementwise_sub", "subtract")[0], "new", 1)
        graphs.set_type(*graphs.operations(tree, "softmax"), "custom")
        for conv in graphs.operations(tree, "conv2d"):
            graphs.set_type(conv, "winograd")
        (tmp_path / "model.pdiparams").unlink()


def test_an_operator_of_another_dialect_is_not_taken_for_paddles(tmp_path):
    with refused(PIR, tmp_path, "it has operators that are not supported: '4.relu' (1)") as tree:
        graphs.operations(tree, "relu")[0]["#"] = "4.relu"


@both_formats
@pytest.mark.parametrize(("name", "value"), [("fuse_relu", True), ("newer_rule", 2)])
def test_an_attribute_that_would_change_the_result(sample, name, value, tmp_path):
    with refused(sample, tmp_path, "the 'conv2d' that computes 'conv2d_") as tree:
        graphs.set_attribute(graphs.operations(tree, "conv2d")[0], name, value)
    assert cause(tmp_path / sample.graph.name).endswith(f"{name!r} = {value} is not supported")


@both_formats
@pytest.mark.parametrize(
    ("name", "value", "ending"),
    [
        ("groups", "1", "its groups is '1', which is not supported"),
        ("groups", [1, 1], "its groups has 2 values, where one is needed"),
        ("groups", float("inf"), "its groups is inf, which is not supported"),
        ("data_format", 0, "its data_format is 0, which is not supported"),
    ],
)
def test_an_attribute_of_the_wrong_type(sample, name, value, ending, tmp_path):
    with refused(sample, tmp_path, "the 'conv2d' that computes 'conv2d_") as tree:
        graphs.set_attribute(graphs.operations(tree, "conv2d")[0], name, value)
    assert cause(tmp_path / sample.graph.name).endswith(f"cannot be converted: {ending}")


@pytest.mark.parametrize(
    ("side", "count", "ending"),
    [
        ("inputs", 0, "its x is missing"),
        ("inputs", 2, "its x has 2 values, where one is needed"),
        ("outputs", 2, "it makes 1 tensors for 2 variables"),
    ],
)
def test_the_wrong_number_of_operands(side, count, ending, tmp_path):
    with refused(LEGACY, tmp_path, "the 'softmax' that computes") as tree:
        (slot,) = graphs.operations(tree, "softmax")[0][side]
        slot["variables"] *= count
    assert cause(tmp_path / "model.pdmodel").endswith(f"cannot be converted: {ending}")


def replace_softmax(monkeypatch, function):
    def converter(x: Value, *, axis: int):
        return function(x)

    faulty = table.Converter(converter, table.Op("softmax"))
    monkeypatch.setitem(table.CONVERTERS[program.Format.PIR], "softmax", faulty)


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [
        (lambda x: x.dims.rank, AttributeError),
        (lambda x: len(x.rank), TypeError),
        (lambda x: {}[x.rank], KeyError),
        (lambda x: x if x.size(0) else -x, torch.fx.proxy.TraceError),
    ],
)
def test_a_bug_in_a_converter_is_not_blamed_on_the_file(mistake, kind, monkeypatch):
    replace_softmax(monkeypatch, mistake)
    with pytest.raises(RuntimeError) as caught:
        PIR.load()
    assert type(caught.value.__cause__) is kind
    assert str(caught.value) == (
        "paddle_compat could not convert the 'softmax' that computes 'softmax_0.out_0'. "
        "This is probably a bug in paddle_compat, so please report it. "
        f"The cause is {kind.__name__}: {caught.value.__cause__}"
    )


def test_an_error_that_the_file_or_a_bug_can_cause_names_both(monkeypatch):
    replace_softmax(monkeypatch, lambda x: x.dims[9])
    assert cause(PIR.graph).endswith(
        "(either the file is damaged, or paddle_compat has a bug that you should report): "
        "tuple index out of range"
    )


@pytest.mark.parametrize("sample", TWO_ENDS, ids=str)
def test_outputs_that_are_missing_or_share_a_position(sample, tmp_path):
    with refused(sample, tmp_path, "it is damaged: two inputs or two outputs have the") as tree:
        graphs.set_attribute(graphs.operations(tree, "fetch")[1], "col", 0)
    with refused(sample, tmp_path, "it has no outputs, so it is a program for training") as tree:
        graphs.operations(tree)[:] = [
            each for each in graphs.operations(tree) if graphs.type_of(each) != "fetch"
        ]


def test_a_newer_pir(tmp_path):
    with refused(PIR, tmp_path, "it is PIR version 5, and we read up to 4") as tree:
        tree["base_code"]["version"] = 5


def test_a_release_before_the_first_that_we_know(tmp_path):
    with refused(COMBINED, tmp_path, "it says that Paddle 1.2.0 wrote it") as tree:
        tree["version"]["number"] = 1002000
    COMBINED.assert_outputs_match(paddle_compat.load_model(tmp_path, version="1.8"))


def test_the_limit_on_bytes(tmp_path):
    graph = LEGACY.copy_to(tmp_path)
    os.truncate(graph, 1 << 36)
    assert cause(graph) == "it has 68,719,476,736 bytes; the limit is 134,217,728"


@both_formats
def test_the_limits_on_one_operator(sample, tmp_path):
    with refused(sample, tmp_path, "it has 1,001 characters in one name; the limit is") as tree:
        graphs.replace(tree, {"image": "x" * 1001})
    with refused(sample, tmp_path, "it has 1,0") as tree:
        (softmax,) = graphs.operations(tree, "softmax")
        attributes = softmax.get("A") or softmax["attributes"]
        attributes += attributes[:1] * program.MAX_ATTRIBUTES
    with refused(sample, tmp_path, "it has 33 axes in one tensor; the limit is 32") as tree:
        held, key = next((held, key) for held, key in graphs.places(tree) if held[key] == [8, 5])
        held[key] = [1] * 33


@pytest.mark.slow
def test_the_limit_on_operators_takes_little_memory(tmp_path):
    count = program.MAX_OPERATIONS + 1
    graphs.write(tmp_path / "a.pdmodel", {"blocks": [{"operations": [{}] * count}]})
    with graphs.editing(PIR.copy_to(tmp_path)) as tree:
        graphs.operations(tree)[:] = [{"#": "1.relu"}] * count
    for graph in (tmp_path / "a.pdmodel", tmp_path / "model.json"):
        tracemalloc.start()
        try:
            assert cause(graph) == "it has 100,001 operators; the limit is 100,000"
            assert tracemalloc.get_traced_memory()[1] < 20 * graph.stat().st_size
        finally:
            tracemalloc.stop()


def test_a_long_list_used_many_times(tmp_path):
    """PIR refers to a list by one number, so a small file could ask for quadratic work."""
    with refused(PIR, tmp_path, "it has 4,002,") as tree:
        combine = {"#": "0.combine", "A": [], "I": [{"%": 1}] * 2000, "O": [{"%": 9999}]}
        user = {"#": "1.concat", "A": [], "I": [{"%": 9999}], "O": [{"%": 0, "TT": {"#": "x"}}]}
        graphs.operations(tree).extend([combine, *[user] * 2000])


def test_the_limit_on_the_graph_that_a_file_asks_for(tmp_path):
    with refused(PIR, tmp_path, "the 'add_n' that computes") as tree:
        *_, softmax, fetch = operations = graphs.operations(tree)
        (result,) = softmax["O"]
        combine = {
            "#": "0.combine",
            "A": [],
            "I": [{"%": result["%"]}] * 6000,
            "O": [{"%": 9998}],
        }
        total = {"#": "1.add_n", "A": [], "I": [{"%": 9998}], "O": [{**result, "%": 9999}]}
        operations[-1:] = [combine, total, {**fetch, "I": [{"%": 9999}]}]
    assert "the graph grows beyond its limit of 5," in cause(tmp_path / "model.json")


def test_a_dtype_that_is_left_undefined(tmp_path):
    with refused(LEGACY, tmp_path, "the 'fill_constant' that computes") as tree:
        graphs.set_attribute(*graphs.operations(tree, "fill_constant"), "dtype", -1)
    assert cause(tmp_path / "model.pdmodel").endswith("its dtype is -1, which is not supported")


def test_the_limits_on_nesting(tmp_path):
    expected = "it has 33 levels of control flow; the limit is 32"
    with refused(LEGACY, tmp_path, expected) as tree:
        for index in range(1, 50):
            link = {"name": "sub_block", "kind": 8, "block": index}
            condition = {"name": "Condition", "variables": ["c"]}
            loop = {"type": "while", "inputs": [condition], "attributes": [link]}
            tree["blocks"][-1]["operations"].append(loop)
            tree["blocks"].append({"operations": []})
    with refused(PIR, tmp_path, expected) as tree:
        inner = graphs.operations(tree)
        for _ in range(50):
            inner.append({"#": "1.while", "regions": [{"blocks": [{"ops": (deeper := [])}]}]})
            inner = deeper
    with refused(PIR, tmp_path, "it has 33 levels of lists in one attribute") as tree:
        attribute = graphs.operations(tree, "softmax")[0]["A"][0]
        for _ in range(50):
            attribute["AT"] = {"#": "0.a_array", "D": [attribute["AT"]]}
    (tmp_path / "model.json").write_text('{"base_code":' + "[" * 10**6)
    assert cause(tmp_path / "model.json") == "it nests far more deeply than a graph may"


def test_a_block_that_contains_itself(tmp_path):
    with refused(CONTROL_FLOW[0], tmp_path, "it is damaged: a part of the graph") as tree:
        tree["blocks"][1]["operations"] += graphs.operations(tree, "while")
