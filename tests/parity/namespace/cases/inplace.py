CASES = """
x = f(3) * 1; paddle.tensor.add_(x, f(3)); paddle.tensor.subtract_(x, f(1)); x
x = f(3, grad=False); paddle.multiply_(x, x); paddle.divide_(x, p(3, grad=False)); x
x = p(3) * 1; paddle.tensor.exp_(x); x
x = p(3) * 1; paddle.tensor.sqrt_(x); x
x = p(3) * 1; paddle.tanh_(x); x
x = p(3, grad=False); paddle.tensor.rsqrt_(x); paddle.log_(x); paddle.tensor.sigmoid_(x); x
x = f(3, grad=False); paddle.abs_(x); paddle.pow_(x, 2); paddle.tensor.reciprocal_(x); x
paddle.tensor.ceil_(f(3) * 1), paddle.tensor.floor_(f(3) * 1), paddle.tensor.round_(f(3) * 1),
    paddle.trunc_(f(3) * 1)
x = f(3) * 1; paddle.tensor.scale_(x, 2.0, 1.0); paddle.tensor.clip_(x, -1, 2); x
x = f(3, grad=False); paddle.tensor.lerp_(x, f(3, grad=False), 0.25); x
x = f(3) * 1; paddle.masked_fill_(x, t([True, False, True]), 5.0); x
x = f(3, 2) * 1; paddle.scatter_(x, t([1]), f(1, 2)); x
x = f(2, 2, grad=False); paddle.tensor.put_along_axis_(x, t([[1]]), 5.0, 0); x
[refused] paddle.tensor.add_(f(1, grad=False), f(3, grad=False))
x = f(2, 3) * 1; paddle.reshape_(x, [0, 1, -1]); paddle.squeeze_(x); paddle.unsqueeze_(x, [0]); x
x = f(2, 3) * 1; paddle.tensor.flatten_(x); x
x = f(2, grad=False); paddle.tensor.fill_(x, 3); x,
    paddle.tensor.zero_(i(2)) => x = f(2, grad=False); x.fill_(3); x, i(2).zero_()
x = f(4, 3, grad=False); paddle.tensor.fill_diagonal_(x, 5, 1); x
    => x = f(4, 3, grad=False); x.fill_diagonal_(5, 1); x
x = f(4, 2, grad=False); paddle.tensor.fill_diagonal_(x, 5, -1); x
    => x = f(4, 2, grad=False); x.fill_diagonal_(5, -1); x
x = f(5, 2) * 1; paddle.tensor.fill_diagonal_(x, 5, wrap=True); x
    => x = f(5, 2) * 1; x.fill_diagonal_(5, wrap=True); x
"""
