"""The other forms of a loaded model. Each is written, read back, and returned ready to call."""

import contextlib
import io
import pickle
import runpy
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from paddle_compat.__main__ import main


class RefusedError(Exception):
    """`convert` wrote nothing. The text is its reason."""


def convert(model, out, examples, *options):
    """Runs the command in this process. `examples` has an array for each input's name."""
    words = ["paddle-compat", "convert", str(model), str(out), *options]
    errors = io.StringIO()
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, values) in enumerate(examples.items()):
            np.save(f"{folder}/{number}.npy", values)
            words += ["--input", f"{name}={folder}/{number}.npy"]
        try:
            with (
                mock.patch.object(sys, "argv", words),
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(errors),
            ):
                main()
        except SystemExit:
            raise RefusedError(errors.getvalue().strip().removeprefix("error: ")) from None


def pickled(module):
    return pickle.loads(pickle.dumps(module))


def scripted(module):
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(module), file)
    file.seek(0)
    return torch.jit.load(file)


def source(model, examples):
    with tempfile.TemporaryDirectory() as folder:
        convert(model, folder, examples)
        return runpy.run_path(f"{folder}/model.py")["load"]()


def onnx(model, examples, outputs):
    import onnxruntime  # the other forms do not need it

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        convert(model, path, examples, "--outputs", *outputs)
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 3  # errors, so that no warning breaks the table
        session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])

    def run(*tensors):
        feed = {x.name: t.numpy() for x, t in zip(session.get_inputs(), tensors, strict=True)}
        return tuple(map(torch.from_numpy, session.run(None, feed)))

    return run
