"""In the given folder, runs the weights of ours.pdparams, and new ones that it saves."""

import sys
import zlib  # noqa: F401 (Paddle 2.6 exports a zlib of its own, and crashes if that is bound first)
from pathlib import Path

import paddle

from support import paddle_style

folder = Path(sys.argv[1])
x = paddle.load(str(folder / "x.pdtensor"))
model = paddle_style.build(paddle)
outputs = {"paddles": model(x)}
paddle.save(model.state_dict(), str(folder / "paddles.pdparams"))
assert model.set_state_dict(paddle.load(str(folder / "ours.pdparams"))) == ([], [])
model.eval()
outputs["ours"] = model(x)
paddle.save(outputs, str(folder / "outputs.pdparams"))
