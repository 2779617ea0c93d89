CASES = """
paddle.shape(f(2, 3)).numpy(), paddle.shape(f(2, 3))[1:].tolist(), int(paddle.shape(f(2, 3))[1])
s = paddle.shape(f(2, 3, 4))[1:];
    [each.numpy() for each in (s * 2, 1 + s, s - 1, 9 - s, s // 2, s % 2)]
s = paddle.shape(f(2, 3)); (s + s).numpy(), s / 2, 6 / s, s * 0.5, s == 2, s != 2, s < 3, s >= 3
s = paddle.shape(f(2, 3)); u = s; u += 1; s.tolist(), u.tolist(), list(s.shape), bool(s[:1] == 3)
s = paddle.shape(f(2, 3)); s.astype("float32"), s.cast("int64"), s.flip([0]), s.prod(), s[1:].item()
s = paddle.shape(f(2, 3)); paddle.concat([s[:1], s]), paddle.stack([s[1], s[0]]), paddle.zeros(s)
s = paddle.shape(f(2, 3)); paddle.cast(s[0], "float32"), paddle.unsqueeze(s[1], 0), paddle.sum(s)
s = paddle.shape(f(2, 3)); paddle.slice(s, [0], [0], [1]).tolist(), paddle.to_tensor(s)
n, c, h, w = paddle.shape(f(1, 2, 3, 4)); paddle.reshape(f(24), [c * h, w]), paddle.arange(w)
list(range(paddle.shape(i(2, 3))[1:])) => [0, 1, 2]
paddle.rank(f(2, 3)), paddle.is_complex(f(2)), paddle.is_floating_point(f(2))
paddle.is_integer(i(2)), paddle.is_integer(b(2)), paddle.is_integer(f(2))
z = paddle.complex(f(2), f(2)); paddle.real(z), paddle.imag(z), paddle.is_complex(z)
"""
