"""Where `save_model` writes, and what becomes of a model that is there, even after a failure."""

import errno
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from paddle_compat import load_model, save_model
from support import models
from support.models import files_in

LEGACY, PIR = models.CLASSIFIERS
SEPARATE, COMBINED = models.FLUID
GRAPHS = {"model.pdmodel", "model.json", "__model__"}


def tuned(sample):
    model = sample.load()
    for parameter in model.parameters():
        parameter.data += 1
    return model


@pytest.mark.parametrize(
    ("sample", "path", "graph"),
    [
        (LEGACY, "a/b/new", "a/b/new.pdmodel"),
        (LEGACY, "new.v2", "new.v2.pdmodel"),
        (LEGACY, "new.pdmodel", "new.pdmodel"),
        (PIR, "new.pdiparams", "new.json"),
        (PIR, "new/", "new/model.json"),
        (PIR, ".", "model.json"),
        (SEPARATE, "new", "new/__model__"),
        (COMBINED, "new/__model__", "new/__model__"),
        (SEPARATE, "new.pdmodel", "new.pdmodel"),
    ],
    ids=str,
)
def test_where_the_files_go(sample, path, graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert save_model(sample.load(), path) == Path(graph)
    sample.assert_outputs_match(load_model(graph))


def test_paths_that_are_refused(tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    (tmp_path / "folder.pdiparams").mkdir()
    before, model = files_in(tmp_path), PIR.load()
    causes = {
        "new.pdmodel": "keeps its original's format",
        "new.pdparams": "write one with save_weights",
        "settings": "settings.json' is in the way",
        "folder": "folder.pdiparams' is in the way",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            save_model(model, tmp_path / name)
    with pytest.raises(ValueError, match="the path is empty"):
        save_model(model, "")
    with pytest.raises(NotADirectoryError, match="save_model: cannot write"):
        save_model(model, tmp_path / "settings.json/new")
    assert files_in(tmp_path) == before


def test_a_weights_name_cannot_replace_another_kind_of_file(tmp_path):
    (tmp_path / "head_weights").write_text("notes")
    with pytest.raises(ValueError, match="head_weights' is in the way"):
        save_model(SEPARATE.load(), tmp_path)
    assert files_in(tmp_path) == {"head_weights": b"notes"}


REPLACEMENTS = [
    (LEGACY, PIR),
    (PIR, LEGACY),
    (models.TWO_ENDS[0], LEGACY),
    (PIR, PIR),
    (SEPARATE, COMBINED),
    (COMBINED, SEPARATE),
]


@pytest.mark.parametrize(("old", "new"), REPLACEMENTS, ids=str)
def test_no_part_of_the_old_model_stays_and_all_else_does(old, new, tmp_path):
    old.copy_to(tmp_path)
    (tmp_path / "model.yml").write_text("settings")
    save_model(new.load(), tmp_path)
    assert files_in(tmp_path) == files_in(new.folder) | {"model.yml": b"settings"}


def test_a_stale_info_file_goes_and_settings_in_json_stay(tmp_path):
    shutil.copy(models.TWO_ENDS[0].folder / "model.pdiparams.info", tmp_path)
    save_model(PIR.load(), tmp_path)
    assert files_in(tmp_path) == files_in(PIR.folder)
    (tmp_path / "other.json").write_text("{}")
    LEGACY.assert_outputs_match(load_model(save_model(LEGACY.load(), tmp_path / "other")))
    assert (tmp_path / "other.json").read_text() == "{}"


def test_a_model_in_both_formats_keeps_both(tmp_path):
    LEGACY.copy_to(tmp_path)
    PIR.copy_to(tmp_path)
    before, model = files_in(tmp_path), load_model(tmp_path)
    next(model.parameters()).data += 1
    save_model(model, tmp_path)
    after = files_in(tmp_path)
    assert [name for name in before if after[name] != before[name]] == ["model.pdiparams"]


def test_files_keep_their_permissions_and_links_are_not_followed(tmp_path):
    """A hub's cache has links to files that several models share."""
    shared, folder = LEGACY.copy_to(tmp_path / "shared").parent, tmp_path / "links"
    folder.mkdir()
    for path in shared.iterdir():
        path.chmod(0o600)
        (folder / path.name).symlink_to(path)
    save_model(models.TWO_ENDS[0].load(), folder)
    assert files_in(shared) == files_in(LEGACY.folder)
    assert files_in(folder) == files_in(models.TWO_ENDS[0].folder)
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}


class Faults:
    """Raises an error just before or just after one of the calls that change the disk."""

    def __init__(self, patch, number, error, watch):
        self.number, self.error, self.watch, self.moments = number, error, watch, itertools.count()
        for name in ("mkdir", "replace", "unlink"):
            patch.setattr(Path, name, self.around(getattr(Path, name)))
        patch.setattr(os, "fsync", self.around(lambda descriptor: None))

    def around(self, function):
        def call(*args, **kwargs):
            self.moment()
            function(*args, **kwargs)
            self.moment()

        return call

    def moment(self):
        if next(self.moments) == self.number:
            self.watch()
            raise self.error


@pytest.mark.slow
@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")], ids=["interrupt", "full"]
)
@pytest.mark.parametrize(("old", "new"), [*REPLACEMENTS, (None, LEGACY)], ids=str)
def test_a_failure_at_any_moment_leaves_one_whole_model(old, new, error, tmp_path, monkeypatch):
    model, folder, outcomes = tuned(new), tmp_path / "parent/folder", []
    after = files_in(save_model(model, f"{tmp_path}/expected/").parent)
    before = files_in(old.folder) if old else {}

    def as_if_killed():
        seen = {name: data for name, data in files_in(folder).items() if name[0] != "."}
        assert seen in (before, after) or GRAPHS.isdisjoint(seen)

    for number in itertools.count():
        shutil.rmtree(folder.parent, ignore_errors=True)
        if old:
            old.copy_to(folder)
        with monkeypatch.context() as patch:
            Faults(patch, number, error, as_if_killed)
            try:
                save_model(model, f"{folder}/")
                break
            except type(error):
                outcomes.append([before, after].index(files_in(folder)))
        assert old or not folder.parent.exists()
    assert files_in(folder) == after
    # The new model stays only if it was complete, and so only after the last failure that undid it.
    assert outcomes == sorted(outcomes)
    assert outcomes.count(0) >= 3


def test_writers_at_the_same_time_take_turns(tmp_path):
    samples = [LEGACY, models.TWO_ENDS[0]]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save_model, [each.load() for each in samples] * 6, [tmp_path] * 12))
    assert files_in(tmp_path) in [files_in(each.folder) for each in samples]
