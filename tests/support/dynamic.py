"""A module as each of torch's compilers gives it, with sizes that stay dynamic."""

import pytest
import torch

from support import skips

WAYS = [pytest.param("script", marks=skips.needs_torchscript), "export", "compile"]


def converted(way, module, example, axes):
    """`axes` lists each argument's axes that vary."""
    if way == "script":
        return torch.jit.script(module)
    if way == "trace":
        return torch.jit.trace(module, example)
    if way == "compile":
        return torch.compile(module, fullgraph=True, dynamic=True, backend="aot_eager")
    shapes = tuple(dict.fromkeys(each, torch.export.Dim.AUTO) for each in axes)
    return torch.export.export(module, example, dynamic_shapes=shapes).run_decompositions().module()
