"""Fetches pretrained weights into Paddle's own cache, so that the two share their files."""

import hashlib
import tempfile
from pathlib import Path, PurePosixPath
from urllib.parse import urlparse

import torch

__all__ = ["get_weights_path_from_url", "is_url"]

WEIGHTS_HOME = "~/.cache/paddle/hapi/weights"


def is_url(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def _matches(path: Path, md5sum: str | None) -> bool:
    if md5sum is None:
        return True
    digest = hashlib.md5(usedforsecurity=False)
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest() == md5sum


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """The path of the file, which is fetched unless the cache has it. No archive is unpacked."""
    owner = "paddle_compat.utils.download.get_weights_path_from_url"
    name = PurePosixPath(urlparse(url).path).name
    if not is_url(url) or name in ("", ".."):
        raise ValueError(f"{owner}: url must name a file by http or https, but it is {url!r}")
    if name.endswith((".tar", ".tgz", ".gz", ".zip")):
        raise NotImplementedError(f"{owner}: {name} is an archive; fetch and unpack it yourself")
    path = Path(WEIGHTS_HOME).expanduser() / name
    if path.exists() and _matches(path, md5sum):
        return str(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        fetched = Path(folder) / name
        torch.hub.download_url_to_file(url, str(fetched))
        if not _matches(fetched, md5sum):
            raise RuntimeError(f"{owner}: the file at {url} does not have the MD5 sum {md5sum}")
        fetched.replace(path)
    return str(path)
