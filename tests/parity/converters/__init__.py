"""Each converter of `load_model` against real Paddle, on models of an operator or a few.

    python -m parity converters --only FAMILY            compare with live Paddle
    python -m parity converters --only gelu 'hard*'      just the cases with those names
    python -m parity converters --only FAMILY --record   rewrite the family's recording
    python -m parity converters --replay --torch         and trace, compile, export and go to ONNX

`--releases 3.0.0 3.1.1 3.2.2` gives those the cases of 3.3.1, which dates a change of rule.

A family is a file in `cases/` with a list `CASES`. Only Paddle's process imports it, so it must
run in Python 3.7, and name what a release lacks only inside a function. `case.py` has the options.

    CASES = [
        # paddle.jit.save writes the model, and the dynamic graph answers: 2.6.2 and 3.3.1.
        function("relu", lambda x: F.relu(x), Input([None, 4], including=[0])),
        layer("norm", lambda: paddle.nn.BatchNorm1D(4), Input([None, 4]), training=True),
        # save_inference_model writes it, and the static graph answers: 1.8.5 and 2.6.2.
        static("mul", lambda x: op("mul", {"X": x, "Y": parameter([4, 2])}), Input([None, 4])),
        static("odd", lambda x: op("gelu", {"X": x}, odd=1), Input([2]), raises="odd"),
        # One of Paddle's tools writes it into a folder, and paddle.inference answers.
        by_tool("tuned", write_files, Input([None, 4], "float32"), releases=["2.6.2"]),
    ]

A function returns a tensor or several, and uses every input. Paddle rewrites the source of a `def`,
so that `x.shape[0]` stays dynamic there, but not that of a lambda. Parameters get seeded values.
Do not return `x + 1` of an input as it is: 3.3.1 saves that as `x`.
Keep tensors to tens of elements: every result and gradient is stored, at two sizes.
"""

from pathlib import Path

import numpy as np

FAMILIES = sorted(path.stem for path in Path(__file__).parent.glob("cases/[a-z]*.py"))
RELEASES = ("1.8.5", "2.6.2", "3.3.1")


def upstream(shape, position):
    """The seeded gradient of the output at `position`. No weight is zero."""
    random = np.random.RandomState(position)
    return np.array(random.randint(4, 17, shape) * random.choice([-0.125, 0.125], shape))
