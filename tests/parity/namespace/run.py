"""Runs a case in either framework. Paddle's worker imports this too, so it needs only NumPy."""

import ast
import numbers

import numpy as np

from parity.layers.run import pattern

QUANTILES = 201
FEWEST_DRAWS = 40000


class Inputs:
    """What a case makes its inputs with. They are seeded, so that no recording need hold them."""

    def __init__(self, side):
        self._side, self._random = side, np.random.RandomState(0)
        self._tracked, self._layers, self._quantiles = [], [], []

    def t(self, values, dtype=None, grad=True):
        """A tensor of these values. Floats are float32 by default, and get a gradient."""
        array = np.array(values, dtype)
        if dtype is None and array.dtype.kind == "f":
            array = array.astype("float32")
        tensor = self._side.tensor(array, grad and array.dtype.kind == "f")
        if self._side.is_tracked(tensor):
            self._tracked.append(tensor)
        return tensor

    def f(self, *shape, low=-2.0, high=2.0, dtype="float32", grad=True):
        """Floats, all different, and multiples of a power of two so that recordings are small."""
        count = int(np.prod(shape))
        steps = max(64, 2 ** count.bit_length())
        fractions = (self._random.permutation(steps)[:count] + 0.5) / steps
        return self.t((low + (high - low) * fractions).reshape(shape), dtype, grad)

    def p(self, *shape, dtype="float32", grad=True):
        """Floats strictly between 0 and 1."""
        return self.f(*shape, low=0.0, high=1.0, dtype=dtype, grad=grad)

    def ties(self, *shape, dtype="float32", grad=True):
        """Floats among -1, 0 and 1."""
        return self.t(self._random.randint(-1, 2, shape), dtype, grad)

    def i(self, *shape, low=0, high=5, dtype="int64"):
        return self.t(self._random.randint(low, high, shape), dtype)

    def b(self, *shape):
        return self.t(self._random.randint(0, 2, shape), "bool")

    def layer(self, layer, training=True):
        """Fills the layer's floats by their keys' order, and adds it to the answer."""
        for phase, (name, tensor) in enumerate(sorted(layer.state_dict().items())):
            array = self._side.array(tensor)
            if array.dtype.kind == "f":
                values = pattern(array.shape, array.dtype, phase) / 2
                self._side.fill(tensor, abs(values) + 0.5 if "variance" in name else values)
        layer.train() if training else layer.eval()
        self._layers.append(layer)
        return layer

    def draws(self, tensor):
        """Adds the distribution of a random tensor to the answer. Gives its shape and dtype."""
        array = self._side.array(tensor)
        if array.size < FEWEST_DRAWS:
            raise AssertionError(f"draws needs {FEWEST_DRAWS} elements")
        places = np.linspace(0, array.size - 1, QUANTILES).astype(int)
        self._quantiles.append(np.sort(array, axis=None)[places])
        return [list(array.shape), array.dtype.name]


def _evaluate(source, scope):
    *statements, last = ast.parse(source).body
    exec(compile(ast.Module(statements, []), "<case>", "exec"), scope)
    return eval(compile(ast.Expression(last.value), "<case>", "eval"), scope)


def _leaves(value, name="out"):
    """Lists and tuples count as the same."""
    if isinstance(value, (list, tuple)):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {name: value}
    nested = [_leaves(item, f"{name}.{key}") for key, item in value.items()]
    return {key: leaf for leaves in nested for key, leaf in leaves.items()} or {name: "empty"}


def _as_array(side, value):
    if side.is_tensor(value):
        return side.array(value)
    if isinstance(value, (numbers.Number, np.ndarray, np.generic)):
        return np.array(value)
    if value is None or isinstance(value, str):
        return np.frombuffer(str(value).encode(), "uint8")
    raise AssertionError(f"a case cannot give a {type(value).__name__}")


def arrays_of(side, source):
    inputs, paddle = Inputs(side), side.paddle
    scope = {name: getattr(inputs, name) for name in vars(Inputs) if not name.startswith("_")}
    scope.update(paddle=paddle, nn=paddle.nn, F=paddle.nn.functional, np=np)
    results = _leaves(_evaluate(source, scope))
    arrays = {name: _as_array(side, value) for name, value in results.items()}
    pairs = [
        (value, side.tensor(pattern(arrays[name].shape, arrays[name].dtype, phase), False))
        for phase, (name, value) in enumerate(results.items())
        if side.is_tensor(value) and side.is_tracked(value) and arrays[name].dtype.kind == "f"
    ]
    if pairs:
        side.backward(pairs)
    watched = {f"input{n}": tensor for n, tensor in enumerate(inputs._tracked)}
    for n, layer in enumerate(inputs._layers):
        state = {f"layer{n}.{key}": tensor for key, tensor in layer.state_dict().items()}
        arrays.update({name: side.array(tensor) for name, tensor in state.items()})
        trained = [pair for pair in layer.named_parameters() if side.is_tracked(pair[1])]
        watched.update({f"layer{n}.{key}": tensor for key, tensor in trained})
    for name, tensor in watched.items():
        gradient = (
            np.zeros_like(side.array(tensor)) if tensor.grad is None else side.array(tensor.grad)
        )
        arrays[f"d_{name}"] = gradient
    arrays.update({f"draws{n}": each for n, each in enumerate(inputs._quantiles)})
    return arrays


def answer(side, source, refusals):
    try:
        return {"status": "ok", "arrays": arrays_of(side, source)}
    except refusals as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        return {"status": "refused", "message": f"{type(error).__name__}: {' '.join(lines)[:200]}"}
