"""Hands each request to the module that answers it. This runs in Paddle's environment."""

from pathlib import Path

from parity.models import Model, originals
from parity.models.deployed import exporting, runtime


def answer(request):
    if "files" in request:
        arrays = runtime.run(Path(request["files"]), request["inputs"], request["offsets"])
    elif "deployed" in request:
        arrays = exporting.export(Model(**request["deployed"]), Path(request["folder"]))
    else:
        return originals.answer(request)
    return {"status": "ok", "arrays": arrays}
