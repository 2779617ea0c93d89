"""Where files are read and written: never over a saved model, and in the home folder for `~`."""

import shutil

import numpy as np
import pytest
import torch

import paddle_compat
from support import models
from support.commands import run_command
from support.weights import FOLDER, GRID, assert_same

LEGACY, PIR = models.CLASSIFIERS
WRITERS = [
    lambda path: paddle_compat.save(GRID, path),
    lambda path: paddle_compat.save_weights(torch.nn.Linear(1, 1), path),
]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("sample", [LEGACY, PIR, *models.FLUID], ids=str)
def test_no_file_of_a_saved_model_is_replaced_under_any_name(sample, tmp_path, capfd):
    folder = sample.copy_to(tmp_path / "model").parent
    (folder / "answers.npz").unlink()
    files, links = sorted(folder.iterdir()), []
    for file in files:
        links.append(tmp_path / f"{len(links)}.pt2")
        links[-1].symlink_to(file)
    renamed = shutil.copy(sample.graph, tmp_path / "graph.onnx")
    before = contents(tmp_path)
    for path in [*files, *links, renamed]:
        for write in WRITERS:
            with pytest.raises(ValueError, match=r"destroy; write a \.pdparams .*save_model"):
                write(path)
    for path in [*links, renamed]:
        printed = run_command(capfd, "convert", folder, path, fails=True)
        assert "this would destroy" in printed
        assert "save_model" in printed
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name",
    ["new.pdiparams", "NEW.PDMODEL", "model.pdiparams.info", "model.json", "a/__params__"],
)
def test_no_new_file_poses_as_part_of_a_saved_model(name, tmp_path):
    shutil.copy(LEGACY.folder / "model.pdiparams", tmp_path)
    for write in WRITERS:
        with pytest.raises(ValueError, match="its name is that of a file of a saved model"):
            write(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["model.pdiparams"]


def test_other_names_beside_a_saved_model_can_be_written_again(tmp_path):
    PIR.copy_to(tmp_path)
    for name in ("model.pdparams", "params", "scores.json") * 2:
        paddle_compat.save(GRID, tmp_path / name)
        assert_same(paddle_compat.load(tmp_path / name), GRID)
    PIR.assert_outputs_match(paddle_compat.load_model(tmp_path))


def test_convert_does_not_replace_the_weights_that_it_was_given(tmp_path, capfd):
    path = tmp_path / "tuned.pt2"
    paddle_compat.save_weights(PIR.load(), path)
    before = path.read_bytes()
    printed = run_command(capfd, "convert", PIR.folder, path, "--weights", path, fails=True)
    assert "as Paddle's weight files are" in printed
    assert path.read_bytes() == before


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The current folder is another, and starts empty."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    PIR.copy_to(tmp_path / "home/model")
    return tmp_path / "home"


def test_a_tilde_is_the_home_folder(home, capfd):
    model = paddle_compat.load_model("~/model")
    paddle_compat.save_weights(model, "~/new/tuned")
    paddle_compat.load_weights(model, "~/new/tuned")
    paddle_compat.save(paddle_compat.load("~/model"), "~/copy")
    np.save(home / "x.npy", np.ones((2, 3, 8, 8)))
    run_command(capfd, "inspect", "~/model")
    options = ["--weights=~/copy", "--input", "image=~/x.npy"]
    assert "[2, 3, 8, 8]" in run_command(capfd, "convert", "~/model", "~/source", *options)
    PIR.assert_outputs_match(model)
    assert (home / "source/model.py").is_file()
    assert not any((home.parent / "here").iterdir())


def test_a_tilde_that_names_no_home_is_a_plain_character(home):
    for name in ("~no such user.pdparams", "./~/a"):
        paddle_compat.save(GRID, name)
        assert (home.parent / "here" / name).is_file()
        assert_same(paddle_compat.load(name), GRID)


def test_an_empty_path_is_not_the_current_folder(monkeypatch):
    monkeypatch.chdir(FOLDER / "2.6.2/persistables")
    with pytest.raises(ValueError, match="the path is empty"):
        paddle_compat.load("")
