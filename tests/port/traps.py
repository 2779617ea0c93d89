"""Paddle source that torch would run with another meaning, or not at all.

Run in real Paddle, it prints each case's answer. The tests run its port, and expect the same.
"""

import json
import operator
import pickle
import tempfile
import zlib  # noqa: F401 (Paddle 2.6 crashes if its own copy is bound first)

import numpy as np
import paddle
from paddle import nn

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def plain(value):
    """For JSON. A tensor or an array becomes its dtype, its shape and its elements."""
    if isinstance(value, paddle.Tensor):
        value = value.numpy()
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": value.shape, "values": value.ravel().tolist()}
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def matrix(trains=False):
    values = [[0.5, -1.5, 2.5], [2.5, 0.25, 2.5]]
    return paddle.to_tensor(values, stop_gradient=not trains)


def unknown(value):
    """Hides what a value is from the rewrite."""
    return value


# Augmented assignments


@case
def an_augmented_assignment_leaves_aliases_alone():
    x = matrix()
    known, hidden = x, unknown(x)
    known += 1
    hidden *= 2
    hidden -= known - 1
    hidden /= 2 * known
    hidden **= 2
    items = {"a": x, "b": [x]}
    items["a"] += 3
    items["b"][0] -= x + 1
    return x, known, hidden, items["a"], items["b"]


@case
def an_augmented_assignment_changes_lists_and_arrays():
    numbers, array = unknown([1]), unknown(np.ones(2))
    aliases = numbers, array
    numbers += unknown([2])
    array *= unknown(3)
    return aliases


@case
def an_augmented_assignment_evaluates_its_target_once():
    keys, totals = iter("ab"), {"a": matrix(), "b": matrix()}
    before = totals["a"]
    totals[next(keys)] += 1
    return totals["a"], totals["b"], before, next(keys)


@case
def an_augmented_assignment_writes_into_part_of_a_tensor():
    x, counts = matrix(), paddle.arange(4).reshape([2, 2])
    alias = x
    x[:, 0] *= 2
    x[1] += 1
    counts[:, 1] /= 2
    return alias, counts


@case
def an_augmented_assignment_keeps_what_backward_needs():
    x = matrix(trains=True)
    y = unknown(paddle.exp(x))
    y += 1
    y.sum().backward()
    return x.grad


class Scaled:
    def __init__(self, weight, shift=0):
        weight *= 2
        shift += 1
        self.both = weight + shift


@case
def an_augmented_assignment_spares_a_tensor_that_is_given_as_a_setting():
    x = matrix()
    by_pair = {(0, 1): x}
    by_pair[0, 1] += 1
    return Scaled(x, x).both, x


# stop_gradient


def stop(tensor):
    tensor.stop_gradient = True


@case
def stop_gradient_reaches_aliases_and_spares_earlier_uses():
    x = matrix(trains=True)
    y, view, item = x * 2, (x * 3).reshape([6]), x * 5
    earlier = (y * y).sum() + (view * view).sum()
    stop(y)
    stop(view)
    for each in [item]:
        each.stop_gradient = True
    (earlier + (y * x).sum() + view.sum() + item.sum()).backward()
    return x.grad, y.stop_gradient, earlier.stop_gradient


@case
def stop_gradient_reaches_a_list_that_holds_the_tensor():
    x = matrix(trains=True)
    y = x * 2
    held = [y]
    y.stop_gradient = True
    z = x * 3
    z.stop_gradient = True
    (held[0] * x + z * x).sum().backward()
    return x.grad


@case
def stop_gradient_can_be_undone():
    x, leaf = matrix(trains=True), matrix()
    y = x * 2
    y.stop_gradient = True
    y.stop_gradient = False
    leaf.stop_gradient = False
    (y * leaf).sum().backward()
    return x.grad, leaf.grad


@case
def a_frozen_parameter_gets_no_gradient():
    layer = nn.Linear(3, 2)
    layer.weight.trainable = False
    layer(matrix()).sum().backward()
    return layer.weight.grad, layer.weight.stop_gradient, layer.bias.trainable, layer.bias.grad


@case
def data_passes_gradients_in_paddle_2():
    x = matrix(trains=True)
    (x.data * x).sum().backward()
    return x.grad


@case
def a_stopped_tensor_keeps_its_gradient():
    leaf = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    (leaf * leaf).sum().backward()
    leaf.stop_gradient = True
    return leaf.grad


@case
def a_leaf_that_is_frozen_after_its_use_gets_that_gradient():
    layer, x = nn.Linear(3, 2), matrix(trains=True)
    loss = layer(matrix()).sum() + (x * x).sum()
    for stops in (True, False, True):
        layer.weight.stop_gradient = stops
    stop(x)
    (loss + layer(x).sum()).backward()
    return layer.weight.grad, x.grad


@case
def clearing_spares_a_frozen_parameter_and_a_step_ignores_it():
    layer = nn.Linear(3, 2, nn.initializer.Constant(1))
    sgd = paddle.optimizer.SGD(0.5, layer.parameters())
    layer(matrix()).sum().backward()
    layer.weight.stop_gradient = True
    sgd.step()
    sgd.clear_grad()
    layer.clear_gradients()
    return layer.weight, layer.weight.grad, layer.bias, layer.bias.grad


@case
def an_assignment_through_a_view_is_unseen_by_backward():
    x, value = matrix(trains=True), paddle.to_tensor(4.0, stop_gradient=False)
    y, held = x + 1, unknown([x + 2])
    y[0][1] = value
    held[0][1] = value
    (y * 2 + held[0] * 3).sum().backward()
    return y, x.grad, value.grad


@case
def torchs_ways_to_freeze_and_to_fill_have_other_effects():
    layer = nn.Linear(3, 2)
    layer.weight.requires_grad = False
    layer.bias.data = paddle.ones([2])
    return layer.weight.requires_grad, layer.weight.stop_gradient, layer.bias.stop_gradient


# Shapes and sizes


@case
def a_shape_is_a_list():
    x = unknown(matrix())
    shape = x.shape
    shape[0] = 7
    return x.shape == [2, 3], x.shape[1:] + [4], matrix().shape[::-1] == [3, 2], shape, x.size  # noqa: RUF005


@case
def paddle_shape_gives_sizes():
    x = matrix()
    rows, columns = paddle.shape(x)[0], paddle.shape(x)[1]
    return x.reshape([columns, rows]), columns.astype("float32") / 2, paddle.zeros(paddle.shape(x))


@case
def a_size_casts_the_tensor_on_its_right():
    rows, columns = paddle.shape(matrix())
    halves = paddle.to_tensor([0.5, 2.5])
    return product(rows, halves), 2 * columns - 1 + halves, halves * rows, rows / (halves + 1)


@case
def a_zero_in_a_shape_copies_the_size():
    shape = [0, 3, 1]
    return matrix().reshape([0, -1]), unknown(matrix()).reshape(shape)


def cleared(values):
    array = np.asarray(values)
    array[0] = 0
    return values


@case
def shapes_dtypes_and_arrays_are_paddles():
    x = paddle.ones([2, 3])
    is_tuple = x.shape == (2, 3), x.shape[1:] != (3,)
    return is_tuple, "torch" in f"{x.shape}", str(x.dtype), f"{x.dtype}", cleared(x)


# Dtypes


def weighted(labels, weights):
    return paddle.sum(labels * weights)


@case
def integers_on_the_left_keep_their_dtype():
    counts, halves = paddle.to_tensor([2, 3]), paddle.to_tensor([0.5, 2.5])
    total = unknown(counts)
    total += halves
    mixed = counts * halves, counts / (halves + 1), counts < halves + 1, weighted(counts, halves)
    return mixed, total, halves * counts


def product(left, right):
    return left * right


@case
def integers_keep_their_dtype_in_a_function_that_shows_no_tensor():
    return product(paddle.to_tensor([2, 3]), paddle.to_tensor([0.5, 2.5]))


class Weighted(nn.Layer):
    def __init__(self, scale):
        super().__init__()
        self.scale, self.pick = scale, unknown(nn.Identity())

    def forward(self, logits, loss):
        return self.scale * loss, self.pick(logits) * loss, logits + loss


@case
def integers_keep_their_dtype_whatever_they_are_called():
    counts = paddle.to_tensor([2, 3])
    return Weighted(counts)(counts, paddle.to_tensor([0.5, 2.5]))


@case
def narrow_integers_keep_their_dtype():
    return product(paddle.to_tensor([2, 3], "int32"), paddle.to_tensor([4, 5], "int64"))


@case
def a_mask_stays_one_with_an_int_in_paddle_2():
    mask = matrix() > 1
    total = unknown(mask)
    total *= 3
    return mask * 255, 1 - mask, mask + 1, 1.0 - mask, mask * 0.5, mask / 2, mask == 2, total


@case
def numpys_scalars_take_the_dtype_of_integers():
    counts = paddle.arange(3)
    return counts * np.float32(2.5), counts * np.float64(2.5), counts * np.int32(2)


@case
def numpys_arrays_take_the_dtype_of_integers():
    counts, halves = paddle.arange(3), np.full(3, 2.5, "float32")
    return counts * halves, halves - counts, counts / halves


@case
def integers_with_numbers_give_floats():
    counts = paddle.to_tensor([-7, 3])
    return counts * 0.5, counts / 2, counts // 2, counts % 2, counts.pow(2), counts > 2.5


@case
def astype_copies_in_paddle_2():
    x = matrix()
    known, hidden = x.astype("float32"), unknown(x).astype(paddle.float32)
    known[0] = 9
    hidden[1] = 9
    return x, known, hidden, (x > 0).astype("int64") + 1, paddle.sum(x.cast("float64"))


@case
def numpy_copies_and_needs_no_detach():
    x = matrix(trains=True)
    x.numpy()[0] = 9
    return x, unknown(x).item(4), x.item(0, 1)


@case
def numpy_reads_any_tensor():
    x = matrix(trains=True) * paddle.ones([1])
    np.asarray(x)[0] = 9
    return x, np.array(unknown(x)), np.zeros_like(x), np.array(unknown([1, 2]))


@case
def a_remainder_passes_no_gradient_in_paddle_2():
    x = matrix(trains=True)
    y = x * 3
    y %= 2
    (x + x % 2 + y + paddle.mod(x, paddle.to_tensor(2.0))).sum().backward()
    return x.grad


# Layers


class Dotted(nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv = self.add_sublayer("block.0", nn.Conv2D(4, 4, 3, groups=2))
        self.add_sublayer("norm.0", nn.BatchNorm2D(4, weight_attr=paddle.ParamAttr(name="gain")))
        self.table = paddle.ones([2])
        self.register_buffer("table", paddle.zeros([2]))


@case
def names_may_have_dots():
    layer = Dotted()
    return sorted(layer.state_dict()), sorted(name for name, _ in layer.named_sublayers())


@case
def parameters_include_statistics_and_have_names():
    with paddle.utils.unique_name.guard():
        layer = nn.Sequential(Dotted(), nn.Linear(2, 2))
    listed = [(key, p.name, p.stop_gradient) for key, p in layer.named_parameters()]
    return listed, len(layer.parameters())


@case
def unfreezing_everything_leaves_statistics_alone():
    norm = nn.BatchNorm1D(3)
    for parameter in norm.parameters():
        parameter.stop_gradient = False
    norm(matrix()).sum().backward()
    return norm._mean, norm.bias.grad


@case
def a_layer_may_list_its_own_parameters():
    class Biases(nn.Linear):
        def parameters(self):
            return [self.bias]

    return len(Biases(2, 2).parameters())


@case
def a_state_dict_holds_the_parameters_themselves():
    layer = nn.Linear(3, 2)
    for value in layer.state_dict().values():
        value.stop_gradient = True
        value.set_value(np.ones(value.shape, "float32"))
    return layer.weight.stop_gradient, layer(matrix())


@case
def decay_goes_by_a_parameters_name():
    layer = nn.Linear(3, 2)
    for parameter in layer.parameters():
        parameter.set_value(paddle.ones_like(parameter))
    optimizer = paddle.optimizer.AdamW(
        0.5,
        parameters=layer.parameters(),
        weight_decay=0.5,
        apply_decay_param_fun=lambda name: not name.endswith(".b_0"),
    )
    layer(matrix()).sum().backward()
    optimizer.step()
    return layer.weight, layer.bias


@case
def sublayers_are_kept_under_their_dotted_names():
    with paddle.utils.unique_name.guard():
        layer = Dotted()
    layer._sub_layers["block.0"] = nn.ReLU()
    last = next(reversed(layer._sub_layers.values()))
    return (
        last is layer.sublayers()[1],
        list(layer._sub_layers),
        "norm.0" in layer._sub_layers,
        len(layer.state_dict()),
    )


@case
def a_layer_lacks_torchs_attributes():
    conv, own = nn.Conv2DTranspose(2, 2, 3), nn.Layer()
    own.half, own.double = 4, nn.ReLU()
    layers = conv, own, nn.MaxPool2D(2), nn.Pad2D(1), nn.Embedding(2, 2), nn.AdaptiveAvgPool2D(1)
    names = ["stride", "kernel_size", "padding", "output_padding", "padding_idx", "output_size"]
    names += ["weight", "reset_parameters", "modules", "half", "double", "float", "compile"]
    found = [[name for name in names if hasattr(layer, name)] for layer in layers]
    conv.stride = 1
    return found, getattr(nn.LayerNorm(2), "eps", None), hasattr(conv, "stride")


@case
def dropout_copies_in_eval_mode():
    x, dropout = matrix(), nn.Dropout(0.5)
    dropout.eval()
    y = dropout(x)
    y[0] = 9
    return x, y


@case
def a_saved_array_comes_back_as_one():
    array, kinds = np.ones(2, "float32"), []
    with tempfile.TemporaryDirectory() as folder:
        for saved in ({"a": array, "b": matrix()}, {"a": array}, [array, matrix()], [array]):
            paddle.save(saved, f"{folder}/a")
            loaded = paddle.load(f"{folder}/a")
            values = loaded.values() if isinstance(loaded, dict) else loaded
            kinds.append([isinstance(each, np.ndarray) for each in values])
    return kinds


@case
def private_fields_can_be_read():
    with paddle.utils.unique_name.guard():
        layer = Dotted()
    return layer.conv._groups, layer.conv._kernel_size, layer.table


@case
def buffers_are_plain_tensors_and_not_statistics():
    layer = nn.Sequential(("a.b", nn.BatchNorm1D(2)))
    layer.mask = paddle.ones([1])
    layer.register_buffer("steps", paddle.zeros([1]))
    vector = nn.utils.parameters_to_vector(layer.parameters())
    return list(layer.named_buffers()), vector, [name for name, _ in layer.named_children()]


@case
def an_optimizer_of_any_name_saves_paddles_keys():
    with paddle.utils.unique_name.guard(), tempfile.TemporaryDirectory() as folder:
        layer = nn.Linear(3, 2)
        adam = paddle.optimizer.Adam(parameters=layer.parameters())
        layer(matrix()).sum().backward()
        adam.step()
        paddle.save(adam.state_dict(), f"{folder}/a.pdopt")
        saved = paddle.load(f"{folder}/a.pdopt")
    adam.set_state_dict(saved)
    return sorted(saved)


@case
def private_fields_can_be_assigned():
    softmax, relu, pool = nn.Softmax(), nn.LeakyReLU(), nn.MaxPool1D(2)
    softmax._axis, relu._negative_slope, pool.stride = 0, 0.5, 1
    return softmax(matrix()), relu(matrix()), pool(matrix()[None])


@case
def a_field_that_paddle_never_reads_changes_nothing():
    norm, pool = nn.BatchNorm1D(3), nn.MaxPool2D(1)
    norm._eps, pool._kernel_size = 5.0, 2
    return norm(matrix()), pool(matrix()[None, None])


@case
def the_learning_rate_is_a_field():
    x, schedule = matrix(trains=True), paddle.optimizer.lr.StepDecay(0.5, 1)
    sgd = paddle.optimizer.SGD(schedule, parameters=[x])
    sgd._learning_rate.step()
    fixed = paddle.optimizer.SGD(0.5, parameters=[x])
    fixed._learning_rate = 2.0
    x.sum().backward()
    fixed.step()
    return sgd.get_lr(), fixed._learning_rate, x


# Methods


@case
def getattr_finds_paddles_method():
    x, name = matrix(), unknown("max")
    setattr(x, "stop_gradient", False)  # noqa: B010
    parts = getattr(x, "split")(3, axis=1)  # noqa: B009
    found = [hasattr(each, "astype") for each in (x, unknown(2), unknown("a"))]
    largest = unknown(x).max
    return parts, getattr(x, name)(1), largest(0), x.stop_gradient, found


@case
def the_operator_module_finds_paddles_attributes():
    largest, sizes = operator.methodcaller("max", 1), operator.attrgetter("size", "T.shape")
    largest = pickle.loads(pickle.dumps(largest))
    return largest(matrix()), sizes(matrix()), operator.attrgetter("size")(matrix())


def Doubled(x):
    return 2 * x


@case
def a_function_may_be_named_like_a_class():
    median = Doubled(matrix()).median
    return Doubled(matrix()).max(1), median(1)


@case
def a_slice_may_step_backward():
    x = paddle.arange(24).reshape([2, 3, 4])
    y = paddle.zeros([4], "int64")
    y[::-1] = x[0, 0]
    ends = [x[0, 0, start:stop:-1] for start in (9, 1, -1) for stop in (-9, -5, -4, -1, 0, None)]
    return x[::-1], x[..., 3:0:-2], x[None, 1, ::-1, 1:], ends, y, unknown("ab")[::-1]


@case
def a_nested_list_indexes_one_axis():
    x, rows, kept = matrix(), [[0, 1], [1, 1]], []
    for row in paddle.to_tensor([1, 0]):
        kept.append(row)
    return x[[[0, 1], [1, 1]]], x[rows], x[kept], x[[row[None] for row in kept]]


@case
def methods_of_the_same_name_and_another_meaning():
    x, index = unknown(matrix()), paddle.to_tensor([1, 0])
    return [
        *(x.max(1), x.min(axis=0), x.split(3, 1), x.gather(index), x.round(), x.sort(1)),
        *(x.median(1), x.equal(x), x.numel(), x.cumsum(), x.sum(1, "float64"), x.flip(0)),
        *(x.argsort(1), x.topk(1, axis=0), x.unsqueeze([0, 2]), x.dot(x), x.prod(), x.norm(1)),
        *(x.scatter(index, x), x.index_select(index, 1), x.chunk(3, 1), x.unique(), x.t()),
    ]


@case
def ties_and_bounds_get_paddles_gradient():
    x = matrix(trains=True)
    (x.max(1).sum() + unknown(x).clip(0.5, 2.5).sum() + x.maximum(x.detach()).sum()).backward()
    return x.grad


@case
def torchs_own_spellings_mean_the_same():
    x = paddle.arange(12, dtype="float32").reshape([2, 3, 2]) % 5
    counts = x.astype("int32")
    return [
        *(x.transpose([2, 0, 1]), x.transpose(perm=[1, 0, 2]), x.reshape(shape=[-1, 4])),
        *(x.flatten(), x.flatten(1), x.flatten(start_axis=0, stop_axis=1), x.tile([2, 1])),
        *(x.sum(), x.sum(-1), x.sum(axis=[0, 2], keepdim=True), x.mean((0, 1)), x.mean(axis=1)),
        *(counts.sum(0), (x > 1).sum(), x.unsqueeze(-1), x.unsqueeze(axis=1).squeeze()),
        *(x.squeeze(0), x[:1].squeeze(axis=0), x.argmax(), x.argmax(1), x.argmin(axis=-1)),
        *(x.pow(2), x.pow(0.5), x.matmul(x[0].t()), (x > 0).all(), (x > 0).any(), x.size),
    ]


@case
def methods_that_are_left_alone():
    x = paddle.to_tensor([[0.25, 0.5], [0.75, 0.125]])
    return [
        *(x.T, x.abs(), x.acos(), (x + 1).acosh(), x.asin(), x.asinh(), x.atan(), x.atanh()),
        *(x[None].bmm(x[None]), x.ceil(), x.clone(), x.contiguous(), x.cos(), x.cosh(), x.cpu()),
        *(x.detach(), x.dim(), x.dtype == paddle.float32, x.element_size(), x.erf(), x.exp()),
        *(x.expm1(), x.floor(), x.grad, x.is_contiguous(), x.is_floating_point()),
        *(x.is_leaf, x.isfinite(), x.isinf(), x.isnan(), x.log(), x.log10(), x.log1p(), x.log2()),
        *(x.logical_not(), x.ndim, x.ndimension(), x.neg(), x.reciprocal(), x.rsqrt(), x.t()),
        *(x.sigmoid(), x.sin(), x.sinh(), x.sqrt(), x.square(), x.tan(), x.tanh(), x.tolist()),
    ]


@case
def arrays_and_strings_keep_their_own_methods():
    array, text = unknown(np.arange(6.0).reshape(2, 3)), unknown("a,b")
    numbers = unknown([2, 1])
    numbers.sort()
    methods = array.max(1), array.transpose([1, 0]), array.astype("int32"), array.clip(1, 2)
    return methods, array.size, array.shape == (2, 3), text.split(unknown(",")), numbers


@case
def the_version_is_paddles():
    return paddle.__version__, paddle.__version__.split(".")[0], getattr(paddle, "__version__", 0)


@case
def backward_starts_from_many_elements():
    x = matrix(trains=True)
    (x * x).backward()
    first = x.gradient()
    x.clear_grad()
    return first, x.grad


def answer(function):
    try:
        return plain(function())
    except (TypeError, ValueError) as error:  # Paddle 3 refuses to mix dtypes
        return {"refused": str(error)[:60]}


if __name__ == "__main__":
    print(json.dumps({name: answer(function) for name, function in CASES.items()}))
