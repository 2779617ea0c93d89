"""`port` on files and folders."""

import os
import sys
from unittest import mock

import pytest

from paddle_compat.__main__ import main
from paddle_compat._commands import porting

MODEL = "import paddle\n\nraise SystemExit('it ran')\n\n\ndef f(x):\n    return paddle.nothing(x)\n"


def port(*words):
    """The exit status."""
    with mock.patch.object(sys, "argv", ["paddle-compat", "port", *map(str, words)]):
        try:
            main()
        except SystemExit as stop:
            return stop.code
    return 0


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "src"
    for name in ("models", "empty", "__pycache__"):
        (folder / name).mkdir(parents=True)
    (folder / "models/net.py").write_text(MODEL)
    (folder / "data.bin").write_bytes(b"import paddle\xff\r\n")
    (folder / "__pycache__/old.pyc").touch()
    (folder / "run").write_text("#!/usr/bin/env python3\nimport paddle\n")
    (folder / "run").chmod(0o755)
    return folder


def test_a_folder_is_ported_and_reported(source, capsys):
    before, out = contents(source), source.parent / "new/out"
    assert port("src", "new/out", "--version", "3.3") == 0
    printed = capsys.readouterr()
    assert "src/models/net.py:7: lacks paddle.nothing\n" in printed.out
    assert "[6/6] src/run" in printed.err
    assert contents(source) == before
    assert sorted(os.listdir(out)) == ["data.bin", "empty", "models", "run"]  # noqa: PTH208
    assert (out / "data.bin").read_bytes() == before[source / "data.bin"]
    assert 'paddle.use_paddle_defaults("3.3")' in (out / "run").read_text()
    assert os.access(out / "run", os.X_OK)


def test_a_file_is_ported(source):
    assert port("src/models/net.py", "src/models/new.py") == 0
    assert sorted(each.name for each in (source / "models").iterdir()) == ["net.py", "new.py"]
    assert (source / "models/new.py").read_text().startswith("import paddle_compat as paddle\n")


def test_an_empty_folder_stays_the_same_folder(source):
    out = source.parent / "out"
    out.mkdir()
    identity = out.stat().st_ino
    assert port("src", "out") == 0
    assert (out.stat().st_ino, len(list(out.iterdir()))) == (identity, 4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["src", "src"], "must be outside"),
        (["src", "src/new/out"], "must be outside"),
        (["src", "src/empty"], "must be outside"),
        (["src", "link/out"], "must be outside"),
        (["src/run", "src/run"], "must be outside"),
        (["src/run", "hard"], "must be outside"),
        (["src/models", "src"], "exists"),
        (["src/run", "src/empty"], "exists"),
        (["src/models", "src/data.bin"], "exists"),
        (["src/models", "src/data.bin/out"], "cannot write"),
        (["src/data.bin", "out"], "not a Python file"),
        (["nowhere", "out"], "no file or folder"),
        (["", "out"], "empty"),
        (["src", "out", "--version", "two"], "version"),
    ],
)
def test_a_refusal_changes_nothing(source, capsys, words, message):
    (source.parent / "link").symlink_to(source)
    (source.parent / "hard").hardlink_to(source / "run")
    before = contents(source.parent)
    assert port(*words) == 1
    assert message in capsys.readouterr().err
    assert contents(source.parent) == before


def test_every_file_that_does_not_parse_is_named(source, capsys):
    (source / "old.py").write_text("import paddle\nprint 'a'\n")
    (source / "bytes.py").write_bytes(b"x = '\xff'\n")
    (source / "deep.py").write_text("x = " + "+".join(["a.size"] * 2000))
    before = contents(source.parent)
    assert port("src", "new/out") == 1
    printed = capsys.readouterr().err
    assert all(each in printed for each in ("src/old.py:2: ", "src/bytes.py:", "src/deep.py: "))
    assert "3 files do not parse, so nothing was written" in printed
    assert contents(source.parent) == before


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (OSError("full"), 1)])
def test_a_run_that_stops_leaves_nothing(source, error, status):
    before = contents(source.parent)
    with mock.patch.object(porting.shutil, "copymode", side_effect=error):
        assert port("src", "out") == status
    assert contents(source.parent) == before


def test_links_never_lead_back_to_the_source(source, capsys):
    elsewhere = source.parent / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "shared.py").write_text("import paddle\n")
    links = {
        "absolute.py": source / "models/net.py",
        "loop": ".",
        "shared.py": "../elsewhere/shared.py",
        "library": "../elsewhere",
        "broken": "nowhere",
    }
    for name, target in links.items():
        (source / name).symlink_to(target)
    os.mkfifo(source / "pipe")
    out = source.parent / "new/out"
    assert port("src", out) == 0
    assert (out / "absolute.py").resolve() == out / "models/net.py"
    assert ((out / "loop").resolve(), (out / "library").resolve()) == (out, elsewhere)
    assert (out / "broken").is_symlink()
    assert "paddle_compat" in (out / "shared.py").read_text()
    assert (elsewhere / "shared.py").read_text() == "import paddle\n"
    printed = capsys.readouterr().out
    assert "src/library: links to Python elsewhere" in printed
    assert "src/pipe: is no regular file" in printed


def test_without_libcst_it_says_what_to_install(source, capsys):
    with mock.patch.dict(sys.modules, libcst=None):
        assert port("src", "out") == 1
    assert "pip install libcst" in capsys.readouterr().err
