CASES = """
paddle.cast(f(4), "int32"), paddle.cast(f(2), paddle.float64), paddle.cast(ties(4), "bool")
paddle.tolist(i(2, 2))
paddle.reshape(f(2, 3, 4), [0, -1]), paddle.reshape(f(2, 3), (0, 0, 1)), paddle.reshape(f(1), [])
paddle.reshape(f(6), t([2, 3], "int32")), paddle.reshape(f(6), [t([3]), np.int64(2)])
paddle.reshape(i(0, 3), [0, 3]), paddle.reshape(i(0, 3), [-1, 3])
[3.3] paddle.reshape(f(3, 0), [0, 3]), paddle.reshape(f(0, 3), [0, -1])
[refused] paddle.reshape(f(2, 3), [4, -1])
[refused] paddle.reshape(f(6), [6, 0])
paddle.view(i(2, 3), [3, 2]), paddle.view(f(2, grad=False), "int32"), paddle.view_as(i(6), i(2, 3))
paddle.flatten(f(2, 3, 2)), paddle.flatten(f(2, 3, 2), 1), paddle.flatten(f())
paddle.unflatten(f(2, 6), 1, [-1, 2])
paddle.squeeze(f(1, 2, 1)), paddle.squeeze(f(1, 2, 1), [1, -1, 2]), paddle.squeeze(f(), 0)
paddle.unsqueeze(f(2, 3), [0, -1]), paddle.unsqueeze(f(2, 3), [2, 0]), paddle.unsqueeze(f(2), t(1))
paddle.moveaxis(f(2, 3, 1), 0, -1), paddle.moveaxis(f(2, 3, 1), [0, 1], [1, 2])
paddle.concat([f(2, 1), f(2, 2)], -1), paddle.concat((i(1), i(2)), t(0))
[2.6] paddle.concat([f(0, 5), f(2, 2), f(0)], 1)
paddle.concat([t(1), t(2)]) => paddle.stack([t(1), t(2)])
[refused] paddle.concat(f(2, 2))
paddle.stack([f(2), f(2)], -1), paddle.stack([f(), f()])
paddle.split(f(2, 4), 2, 1), paddle.split(f(5), [1, -1, t(2)]), paddle.chunk(f(4, 1), 2)
[refused] paddle.chunk(f(3), 2)
paddle.unbind(f(2, 3), 1), paddle.unstack(f(2, 3), -2, 2)
[refused] paddle.unstack(f(2, 3), 0, 3)
paddle.tile(f(2, 2), [2]), paddle.tile(f(2), [2, t(1)]), paddle.tile(b(2), t([2]))
paddle.expand(f(2, 1), [3, -1, 2]), paddle.broadcast_to(f(1), t([2, 1])),
    paddle.expand_as(f(2), i(3, 2))
paddle.broadcast_tensors([f(2, 1), f(3)])
paddle.repeat_interleave(f(2, 2), 2), paddle.repeat_interleave(f(2, 2), t([1, 2]), 1)
paddle.flip(f(2, 3), 1), paddle.reverse(f(2, 3), [0, -1]), paddle.rot90(f(2, 3), 3)
paddle.roll(f(2, 3), 1), paddle.roll(f(2, 3), (1, -1), (0, 1))
paddle.slice(f(3, 4), [0, -1], [1, -3], [100, -1]), paddle.slice(f(4), [0], [t(1)], t([3]))
paddle.strided_slice(f(4, 5), [0, 1], [0, 1], [4, 99], [2, 3])
paddle.strided_slice(f(5), [0], [4], [0], [-2]), paddle.strided_slice(f(5), [0], [9], [-9], [-1])
[2.6] paddle.strided_slice(f(5), [0], [3], [-1], [-1])
[3.3] paddle.strided_slice(f(5, grad=False), [0], [3], [-1], [-1])
paddle.crop(f(3, 4), [2, -1], [1, 1])
paddle.gather(f(3, 2), t([2, 0, 2])), paddle.scatter(f(3, 2), t([1, 1]), f(2, 2), False)
paddle.gather_nd(f(3, 2, 2), t([[0, 1], [2, 1], [0, 1]])), paddle.gather_nd(f(3, 2), t([1, 0]))
paddle.gather_nd(f(2, grad=False), i(3, 0)), paddle.gather_nd(f(2, 3, grad=False), i(0, 1))
paddle.scatter_nd_add(f(3, 2), t([[1], [1]]), f(2, 2)), paddle.scatter_nd(t([[0, 1]]), f(1), [2, 2])
paddle.take_along_axis(f(2, 5), i(2, 3), 1), paddle.take_along_axis(f(2, 5), i(1, 2), -1)
paddle.take_along_axis(f(1, 5), i(2, 2), 1), paddle.take_along_axis(f(2, 5), i(1, 2), 1, False)
[refused] paddle.take_along_axis(f(2, 5), i(2), 1)
paddle.put_along_axis(f(2, 3), t([[2], [0]]), f(2, 1), 1),
    paddle.put_along_axis(f(2, 3), t([[1]]), 5.0, 0)
paddle.put_along_axis(f(2, 3), t([[1, 1], [0, 2]]), f(2, 2), 1, "add")
paddle.index_add(f(3, 2), t([0, 0]), 0, f(2, 2)),
    paddle.index_put(f(3, 2), (t([0, 2]), t([1, 0])), f(2))
paddle.masked_fill(f(2, 3), b(3), -1e4), paddle.masked_fill(f(3), b(2, 3), f()),
    paddle.masked_fill(i(3), b(3), 1.5)
paddle.unique(i(6)), paddle.unique(i(2, 4), True, True, True),
    paddle.unique(i(6), return_counts=True, dtype="int32")
paddle.unique(i(5, 2, high=2), True, True, True, 0),
    paddle.unique_consecutive(i(7, high=2), True, True)
paddle.tensordot(f(2, 3, 2), f(3, 2, 1)), paddle.tensordot(f(2, 3), f(2, 4), [0])
paddle.tensordot(f(2, 3), f(3, 2), [[0, 1], [1, 0]])
paddle.as_real(paddle.as_complex(f(3, 2)))
# Which results share their input's memory.
x = f(2, 1, grad=False); ys = [paddle.reshape(x, [2]), paddle.flatten(x), paddle.squeeze(x),
    paddle.unsqueeze(x, 0), paddle.unbind(x), paddle.slice(x, [0], [0], [1]), paddle.t(x),
    paddle.transpose(x, [1, 0]), paddle.diagonal(x),
    paddle.moveaxis(x, 0, 1)]; paddle.tensor.scale_(x, 3.0); ys
x = f(2, 1, grad=False); ys = [paddle.expand(x, [2, 1]), paddle.cast(x, "float32"),
    paddle.unstack(x),
    paddle.tile(x, [1]), paddle.chunk(x, 1), paddle.diag(x), paddle.add_n([x]), paddle.to_tensor(x),
    paddle.crop(x), paddle.meshgrid(x[0], x[1]),
    paddle.broadcast_tensors([x, x])]; paddle.tensor.scale_(x, 3.0); ys
"""
