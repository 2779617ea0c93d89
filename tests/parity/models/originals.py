"""Exports and runs whole models in real Paddle, for `parity.models.exports`."""

import sys
from pathlib import Path

import paddle

from parity import packages
from parity.models import MODELS, exporting, published


def perform(model, request):
    if "weights" in request:
        return exporting.run_with_weights(
            model, request["weights"], request["structured"], request["inputs"]
        )
    folder = Path(request["folder"])
    if not model.is_published:
        return exporting.export(model, request["dtype"], folder)
    return (published.record if paddle.__version__ < "3" else published.translate)(model, folder)


def answer(request):
    model = MODELS[request["model"]]
    if model.package and not model.is_published:
        sys.path.append(str(packages.folder(model.package)))
    return {"status": "ok", "arrays": perform(model, request)}
