CASES = """
paddle.to_tensor(1), paddle.to_tensor(0.1), paddle.to_tensor(True), paddle.to_tensor(1j)
paddle.to_tensor([1, 2.5]), paddle.to_tensor([[1, 2]]), paddle.to_tensor([]),
    paddle.to_tensor((True,))
paddle.to_tensor(np.ones(2)), paddle.to_tensor(np.float64(1)), paddle.to_tensor(np.int32(1))
paddle.to_tensor([np.ones(2)]), paddle.to_tensor([np.int32(1)]), paddle.to_tensor(np.eye(2)[::-1])
paddle.to_tensor(0.1, "float64"), paddle.to_tensor([1.7], "int32"),
    paddle.to_tensor([2], np.float16)
paddle.to_tensor([1, 0], dtype=paddle.bool), paddle.to_tensor([1.5], "bfloat16")
paddle.to_tensor([t(1), t(2)]), paddle.to_tensor([t(1.5), 2]), paddle.to_tensor([[t(1), 2], [3, 4]])
paddle.to_tensor([i(2, dtype="int32")] * 2), paddle.to_tensor([f(2, dtype="float64")])
x = f(2); paddle.to_tensor(x) + x, paddle.to_tensor(x, "float64")
x = paddle.to_tensor([1.0, 2.0], stop_gradient=False); paddle.grad(x * x, x)
x = f(2); paddle.to_tensor(2 * x, stop_gradient=False) + x
a = np.ones(2); x = paddle.to_tensor(a); a[0] = 5; x
[refused] paddle.to_tensor([[1], [2, 3]])
paddle.full([2], 1), paddle.full([2], True), paddle.full([], 1.7, "int32"), paddle.full(2, "-inf")
paddle.full([t(2), 1], t(1.5, grad=False)), paddle.full(t([1, 2]), np.float32(2), "float64")
paddle.full([1], -1e9, "float16"), paddle.full([1], 2, "bool"), paddle.full([1], 3, float)
paddle.full_like(i(2), 1.7), paddle.full_like(f(2), 3, "int64"), paddle.full_like(b(2), True)
paddle.zeros([2, 1]), paddle.zeros([], "int32"), paddle.ones((2,), "bool"), paddle.ones(t([1, 2]))
paddle.zeros([1], "int"), paddle.zeros([1], "float"), paddle.zeros([1], np.dtype("uint8"))
paddle.zeros_like(f(2)), paddle.ones_like(i(2)), paddle.ones_like(f(2), "int32")
paddle.zeros_like(paddle.empty([2, 3], "int32")), paddle.zeros_like(paddle.empty_like(f(2)))
paddle.eye(2), paddle.eye(2, 3, "int64")
paddle.arange(3), paddle.arange(end=3, dtype="float32"), paddle.arange(5, 0, -2, "int32")
paddle.arange(3.0), paddle.arange(0, 1, 0.3), paddle.arange(0.1, 0.4, 0.1),
    paddle.arange(1, 1.3, 0.1)
paddle.arange(2.5, dtype="int64"), paddle.arange(t(1), t([4])), paddle.arange(t(2.5, grad=False))
[3.3] paddle.arange(3, 0), paddle.arange(0, 3, -1), paddle.arange(3.0, 0)
[refused] paddle.arange(0, 3, 0)
paddle.linspace(0, 1, 7), paddle.linspace(0, 5, 3, "int32"), paddle.linspace(2, 3, 1)
paddle.linspace(t([0.5], grad=False), 2, t(4, "int32")), paddle.linspace(0.9, 6.9, 4, "int64")
paddle.meshgrid(f(2), f(3)), paddle.meshgrid([i(2), i(1), i(3)])
paddle.tril(f(2, 3, 3), -1), paddle.triu(f(3, 4), 1), paddle.triu(b(2, 2))
paddle.diag(f(3, 3), 1), paddle.diag(f(2), -1), paddle.diag(f(2), padding_value=7)
paddle.diagflat(f(2, 2), 1), paddle.diag_embed(f(2, 2, grad=False), 1)
paddle.clone(f(2)), paddle.assign(f(2)), paddle.assign(1.5), paddle.assign([1, 2])
paddle.assign(np.ones((1, 2))), paddle.assign(np.ones(2, "int32"))
x = paddle.zeros([2]); paddle.assign(f(2), x); x
x = paddle.zeros([2]); paddle.assign(i(3, 1), x); x
w = paddle.create_parameter([2], "float32"); paddle.assign(f(2, grad=False), w); w
"""
