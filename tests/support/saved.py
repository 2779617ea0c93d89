"""What users may have saved. Run as a module, it writes this release's samples."""

import shutil
import zipfile
from pathlib import Path

import torch

import paddle_compat
from paddle_compat import nn
from support import models, small_ports

FOLDER = Path(__file__).parents[1] / "data/saved"
LOADED = models.CLASSIFIERS[0]


class Model(torch.nn.Module):
    """Every layer and in-place function."""

    def __init__(self, scale=1.0):
        super().__init__()
        self.fc = nn.FC(2, 2)
        self.clip = nn.Clip(torch.tensor(scale), 4.0)
        self.lerp = nn.Lerp(torch.tensor(scale / 2))
        self.trunc, self.atan2, self.mul = nn.Trunc(), nn.Atan2(), nn.Mul()
        self.maximum, self.minimum = nn.Maximum(), nn.Minimum("3.3")
        with torch.no_grad():
            self.fc.weight.copy_(scale * torch.eye(2))

    def forward(self, x):
        out = self.lerp(self.clip(self.fc(x)), self.trunc(x))
        out = self.mul(out, self.fc.weight) + self.atan2(torch.zeros_like(x), x)
        out = self.minimum(self.maximum(out.trunc(), out), out + 1)
        paddle_compat.clip_(out, 0, 9, version="3.3")
        return paddle_compat.lerp_(out, paddle_compat.trunc_(x.clone()), 0.5)


def schemas():
    """Those of the public operators, as the dispatcher lists them."""
    names = torch._C._dispatch_get_all_op_names()
    ours = [name.partition(".") for name in names if name.startswith("paddle_compat::")]
    return [torch._C._get_schema(name, overload) for name, _, overload in ours if "::_" not in name]


def schema_lines():
    return sorted(map(str, schemas()))


def pickled():
    """Pickles import each layer's class, and an fx graph imports the functions that it calls."""
    layers = torch.nn.ModuleDict(Model().named_children())
    return {"layers.pt": layers, "graph.pt": torch.fx.symbolic_trace(Model())}


def _drop_source_locations(path):
    with zipfile.ZipFile(path) as archive:
        records = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in records.items():
            if not name.endswith(".debug_pkl"):
                archive.writestr(name, content)


def _save_scripted(module, path):
    torch.jit.save(torch.jit.script(module), path)
    _drop_source_locations(path)


def _save_exported(module, inputs, path, dynamic_shapes=None):
    program = torch.export.export(module, inputs, dynamic_shapes=dynamic_shapes)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # holds local paths
    torch.export.save(program, path)


def _save_whole_models(folder):
    """Releases from 0.3.0 on have these."""
    loaded = models.without_dropout(LOADED.load())
    torch.save(loaded, folder / "loaded.pt")
    torch.save(loaded.state_dict(), folder / "loaded_state.pt")
    torch.save(paddle_compat.optimize(loaded), folder / "optimized.pt")
    _save_scripted(loaded, folder / "loaded_script.pt")
    _save_exported(loaded, LOADED.inputs(), folder / "loaded.pt2", models.ANY_IMAGE)
    torch.save(small_ports.Vision(), folder / "port.pt")
    shutil.copy(small_ports.RECORDINGS / "vision.rec", folder)


if __name__ == "__main__":
    folder = FOLDER / paddle_compat.__version__
    folder.mkdir(parents=True)  # a release's samples are never rewritten
    torch.save(Model().state_dict(), folder / "state.pt")
    for name, module in pickled().items():
        torch.save(module, folder / name)
    _save_scripted(Model(), folder / "script.pt")
    _save_exported(Model(), (torch.ones(1, 2),), folder / "program.pt2")
    _save_whole_models(folder)
    (folder / "schemas.txt").write_text("\n".join(schema_lines()) + "\n")
