"""What a stored file names."""

import io
import pickletools
import re
import zipfile

import torch

# The fused operators that 0.3.0 promised. Any later one has a private name.
FUSED = {
    "fused_batch_norm",
    "fused_conv2d",
    "scale_shift",
    "scaled_hardswish",
}


def saved(save, value):
    """The file that `save(value, file)` writes, ready to be read."""
    file = io.BytesIO()
    save(value, file)
    file.seek(0)
    return file


def pickled(value):
    """What comes back from `torch.save`."""
    return torch.load(saved(torch.save, value), weights_only=False)


def _records(file):
    with zipfile.ZipFile(io.BytesIO(file.getvalue())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def operators_in(file):
    """Ours, in a pickle, a TorchScript archive or an exported program."""
    records = _records(file).items()
    graphs = [data.decode() for name, data in records if name.endswith((".py", ".json"))]
    paths = [text for text in _pickled_strings(file) if text.startswith("ops.")]
    return set(re.findall(r"\bops\.paddle_compat\.(\w+)", "\n".join([*graphs, *paths])))


def _pickled_strings(file):
    for name, data in _records(file).items():
        if name.endswith("/data.pkl"):
            yield from (text for _, text, _ in pickletools.genops(data) if isinstance(text, str))


def private_modules_in(file):
    """Ours, which a file from `torch.save` would import."""
    modules = (
        text.split()[0] for text in _pickled_strings(file) if text.startswith("paddle_compat")
    )
    return {name for name in modules if "._" in name}
