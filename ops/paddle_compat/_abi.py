"""Which torch a build belongs to. setup.py reads this file too, so it imports nothing of ours."""

import torch

LIBRARY_PREFIX = "libpaddle_compat_torch_"
BINDING_PREFIX = "_binding_torch_"


def torch_tag() -> str:
    """Name the torch builds that can share a binary with this one, such as ``2_15_cu13``."""
    major, minor = torch.__version__.split(".")[:2]
    cuda = torch.version.cuda
    return f"{major}_{minor}_{'cu' + cuda.split('.')[0] if cuda else 'cpu'}"


def describe(tag: str) -> str:
    """Turn ``2_15_cu13`` into ``2.15+cu13``."""
    major, minor, flavour = tag.split("_")
    return f"{major}.{minor}+{flavour}"
