"""The namespace under torch's compilers, with workers, and with a server to fetch from."""

import functools
import hashlib
import http.server
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import paddle_compat as paddle
from paddle_compat.utils import download


class Head(paddle.nn.Layer):
    """Uses sizes as detectors and segmenters do."""

    def forward(self, x):
        sizes = paddle.shape(x)
        n, _, h, w = sizes
        grown = paddle.nn.functional.interpolate(x, sizes[2:] * 2)
        rows, _ = paddle.meshgrid(
            paddle.arange(h, dtype="float32"), paddle.arange(w, dtype="float32")
        )
        flat = paddle.reshape(x + rows / paddle.cast(h, "float32"), [0, -1])
        best, places = paddle.topk(paddle.concat([flat, paddle.full([n, 1], -9)], 1), 2)
        steps = paddle.arange(0, 1, 0.5) + paddle.to_tensor([1.0, 2.0]) + paddle.linspace(0, 1, 2)
        picked = paddle.where(best > 0, best, paddle.zeros_like(best)) * steps
        return paddle.sum(grown, [2, 3]), paddle.expand(picked, [2, n, 2]), places


@pytest.mark.slow
@pytest.mark.every_torch
def test_sizes_stay_dynamic_in_compile_and_export():
    head, first, second = Head(), torch.randn(2, 3, 4, 5), torch.randn(4, 3, 6, 7)
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    compiled = torch.compile(head, backend=backend, fullgraph=True, dynamic=True)
    free = dict.fromkeys([0, 2, 3], torch.export.Dim.DYNAMIC)
    exported = torch.export.export(head, (first,), dynamic_shapes=[free]).module()
    for x in (first, second):
        torch.testing.assert_close(compiled(x), head(x))
        torch.testing.assert_close(exported(x), head(x))
    assert len(graphs) == 1


@pytest.mark.slow
def test_workers_give_the_same_batches():
    rows = [(np.full(2, n, "float32"), n) for n in range(5)]
    loader = paddle.io.DataLoader(rows, batch_size=2, num_workers=2)
    assert [labels.tolist() for _, labels in loader] == [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize("options", [{"batch_size": None}, {"collate_fn": lambda rows: rows[0]}])
def test_writing_to_a_batch_leaves_the_dataset_alone(options):
    rows = [[np.zeros(2), torch.zeros(2)]]
    for field in next(iter(paddle.io.DataLoader(rows, **options))):
        field += 1
    assert [field.tolist() for field in rows[0]] == [[0, 0], [0, 0]]


def test_a_pylayer_refuses_to_lose_a_gradient():
    with pytest.raises(NotImplementedError, match="a tensor in a list would get no gradient"):
        paddle.autograd.PyLayer.apply([torch.ones(1, requires_grad=True)])


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The address of a file on a server of the test's own."""
    (tmp_path / "model.pdparams").write_bytes(b"weights")
    monkeypatch.setattr(download, "WEIGHTS_HOME", tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/model.pdparams"
        server.shutdown()


def test_weights_are_checked_and_fetched_once(served, tmp_path):
    with pytest.raises(RuntimeError, match="does not have the MD5 sum"):
        download.get_weights_path_from_url(served, "0" * 32)
    assert list((tmp_path / "cache").iterdir()) == []
    path = download.get_weights_path_from_url(served, hashlib.md5(b"weights").hexdigest())
    (tmp_path / "model.pdparams").unlink()
    assert download.get_weights_path_from_url(served) == path
    assert Path(path).read_bytes() == b"weights"
