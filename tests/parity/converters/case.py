"""What the files in `cases/` are written with. Only Paddle's worker imports it."""

import zlib
from dataclasses import dataclass, field

import numpy as np
import paddle

IS_FLUID = paddle.__version__ < "2"
fluid = paddle.fluid if IS_FLUID else paddle.base
F = None if IS_FLUID else paddle.nn.functional

NOT_IN_ONNX = {"cannot": {"onnx": "torch cannot export it"}}  # options for a case

_SIZES = [(2, 3), (3, 4), (4, 7), (5, 6), (3, 2), (2, 3)]  # of None, by its position


@dataclass(frozen=True)
class Input:
    """How one input is drawn.

    shape      numbers; None for a dynamic axis; or a pair, for a dynamic axis with those two sizes
    low, high  the range. Integers include both ends
    step       makes floats multiples of it, so that they tie
    including  values that replace the first elements, such as a function's kinks
    values     an array in place of the draw, or a function of the shape and a RandomState
    gradient   False if Paddle has none for this input
    lengths    two lists, of the lengths of the sequences that the first axis packs (LoD)
    """

    shape: tuple
    dtype: str = "float64"
    low: float = -2
    high: float = 2
    step: float = 0
    including: tuple = ()
    values: object = None
    gradient: bool = True
    lengths: tuple = ()

    @property
    def declared(self):
        return [size if isinstance(size, int) else -1 for size in self.shape]

    @property
    def is_tracked(self):
        return self.gradient and self.dtype.startswith("float")

    def draw(self, run, random):
        sizes = [_SIZES[axis] if size is None else size for axis, size in enumerate(self.shape)]
        shape = [size if isinstance(size, int) else size[run] for size in sizes]
        if self.lengths:
            shape[0] = sum(self.lengths[run])
        if self.values is not None:
            array = self.values(shape, random) if callable(self.values) else self.values
        elif self.dtype == "bool":
            array = random.randint(0, 2, shape)
        elif "int" in self.dtype:
            array = random.randint(self.low, self.high + 1, shape)
        elif self.step:
            array = np.round(random.uniform(self.low, self.high, shape) / self.step) * self.step
        else:
            array = uniform(random, self.low, self.high, shape)
        array = np.array(array, self.dtype).reshape(shape)
        array.reshape(-1)[: len(self.including)] = self.including
        return array


def uniform(random, low, high, shape):
    """float32's values, which take half the room in a recording."""
    return np.array(random.uniform(low, high, shape), "float32")


@dataclass(frozen=True)
class Case:
    """One model, and how it is compared.

    releases        those that save and run it
    training        whether it is saved and run in train mode; running statistics are compared too
    gradients       False if Paddle has no backward for it
    dtype           that of the parameters. By default it is the first float input's, or float64
    load            keywords for load_model
    raises          a pattern for the error with which load_model must refuse it. It is not run
    tolerance       (share of the largest value, the reason why the usual one is too small)
    data_dependent  its shapes depend on values, so that of the exporters only ONNX gets it
    cannot          {"script", "trace", "compile", "export" or "onnx": the reason}
    answering       for `by_tool`: saves the model that Paddle runs, if it cannot run this one
    """

    kind: str
    name: str
    build: object
    inputs: tuple
    releases: tuple
    training: bool = False
    gradients: bool = True
    dtype: str = ""
    load: dict = field(default_factory=dict)
    raises: str = ""
    tolerance: tuple = ()
    data_dependent: bool = False
    cannot: dict = field(default_factory=dict)
    answering: object = None

    @property
    def float_dtype(self):
        floats = [each.dtype for each in self.inputs if each.dtype.startswith("float")]
        return self.dtype or [*floats, "float64"][0]

    def random(self, purpose):
        """The same in every release, so that their recordings compress together."""
        return np.random.RandomState(zlib.crc32(f"{self.name} {purpose}".encode()))

    def draws(self):
        """The inputs at each size."""
        random = self.random("inputs")
        runs = 2 if any(-1 in each.declared for each in self.inputs) else 1
        return [[each.draw(run, random) for each in self.inputs] for run in range(runs)]


def function(name, call, *inputs, releases=("2.6.2", "3.3.1"), **options):
    """A function of tensors, in the dynamic graph."""
    return Case("function", name, call, inputs, releases, **options)


def layer(name, factory, *inputs, releases=("2.6.2", "3.3.1"), **options):
    """The Layer that `factory()` makes."""
    return Case("layer", name, factory, inputs, releases, **options)


def static(name, call, *inputs, releases=("1.8.5", "2.6.2"), **options):
    """A function of a ProgramDesc's variables, which may use `op` and `parameter`."""
    return Case("static", name, call, inputs, releases, **options)


def by_tool(name, save, *inputs, **options):
    """The model that `save(folder)` writes. Paddle runs those files, and gives no gradients."""
    return Case("tool", name, save, inputs, gradients=False, **options)


def saved_as(saved, answering):
    """Paddle saves one function and answers by the other, as when only a GPU runs the first."""

    def call(*inputs):
        return (answering if paddle.in_dynamic_mode() else saved)(*inputs)

    return call


def op(type, inputs, outputs="Out", **attributes):
    """Append a legacy operator exactly as given, and return its first output slot's variable.

    inputs   {slot: a variable or a list of them}
    outputs  a slot, a list of slots, or {slot: None, a dtype, a count or an existing variable}.
             A count makes a list. With a dict, the result is a dict of all slots
    """
    block = fluid.default_main_program().current_block()
    given = [v for each in inputs.values() for v in (each if isinstance(each, list) else [each])]

    def variable(kind):
        if isinstance(kind, int):
            return [variable(None) for _ in range(kind)]
        if kind is None or isinstance(kind, str):
            dtype = kind or (given[0].dtype if given else "float32")
            return block.create_var(name=fluid.unique_name.generate("tmp"), dtype=dtype)
        return kind

    slots = outputs
    if not isinstance(outputs, dict):
        slots = dict.fromkeys([outputs] if isinstance(outputs, str) else outputs)
    made = {slot: variable(kind) for slot, kind in slots.items()}
    block.append_op(type=type, inputs=inputs, outputs=made, attrs=attributes)
    return made if isinstance(outputs, dict) else next(iter(made.values()))


def parameter(shape, dtype="float64", positive=False, trainable=True):
    """A parameter of the static graph, drawn from [-1, 1], or if `positive` from [0.5, 1.5]."""
    initializers = fluid.initializer if IS_FLUID else paddle.nn.initializer
    start = initializers.Constant(float(positive))
    attribute = fluid.ParamAttr(initializer=start, trainable=trainable)
    create = fluid.layers.create_parameter if IS_FLUID else paddle.static.create_parameter
    return create(shape, dtype, attr=attribute)
