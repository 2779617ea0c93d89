CASES = """
paddle.abs(ties(6)), paddle.abs(i(3, low=-3)), paddle.neg(f(2)), paddle.sign(ties(6, grad=False))
paddle.ceil(f(4)), paddle.floor(f(4)), paddle.round(t([0.5, 1.5])), paddle.trunc(f(3)),
    paddle.frac(f(4))
paddle.sin(f(3)), paddle.cos(f(3)), paddle.tan(p(3)), paddle.asin(p(3)), paddle.acos(p(3)),
    paddle.atan(f(3))
paddle.sinh(f(3)), paddle.cosh(f(3)), paddle.tanh(f(3)), paddle.asinh(f(3)), paddle.atanh(p(3))
paddle.acosh(p(3) + 1), paddle.erf(f(3)), paddle.erfinv(p(3)), paddle.lgamma(p(3)),
    paddle.digamma(p(3))
paddle.exp(f(3)), paddle.expm1(f(3)), paddle.log(p(3)), paddle.log1p(p(3)), paddle.log2(p(3)),
    paddle.log10(p(3))
paddle.exp(i(2)), paddle.log(i(2, low=1)), paddle.square(i(2)), paddle.rad2deg(i(2))
paddle.sqrt(p(3)), paddle.rsqrt(p(3)), paddle.square(f(3)), paddle.reciprocal(f(3)),
    paddle.tensor.sigmoid(f(3))
paddle.deg2rad(f(2)), paddle.rad2deg(f(2)), paddle.logit(p(3)), paddle.logit(p(6), 0.3)
z = paddle.complex(f(2), f(2)); paddle.angle(z), paddle.imag(paddle.conj(z)), paddle.conj(f(2))
x = t([1.0, np.nan, -np.inf], grad=False); paddle.isnan(x), paddle.isinf(x), paddle.isfinite(x)
x = [1.0, np.nan, -np.inf, np.inf]; paddle.nan_to_num(t(x)),
    paddle.nan_to_num(t(x, "float64"), 2, 3)
paddle.scale(f(2), 2.5, 1), paddle.scale(f(2), t([2.5], grad=False), 1, False, "relu"),
    paddle.scale(i(3), 2.5, 1.5)
paddle.add(f(2, 1), f(3)), paddle.subtract(f(2), f()), paddle.multiply(i(2), i(2)),
    paddle.divide(f(2), f(2))
paddle.add(f(2), f(2, dtype="float64")), paddle.multiply(f(2), f(dtype="float64")),
    paddle.multiply(b(4), b(4))
[3.3] paddle.add(i(2), f()), paddle.multiply(i(2, dtype="int32"), i())
paddle.divide(t([3, -7]), t([2, 2])), paddle.floor_divide(t([3, -7]), t([2, 2]))
paddle.floor_divide(f(4, grad=False), f(4, grad=False)), paddle.remainder(t([7, -7]), t([-2, 2]))
paddle.mod(f(4, grad=False), f(4, grad=False)), paddle.floor_mod(i(3), t(2))
paddle.remainder(f(4), f(4)) + f(4)
paddle.pow(p(3), 2.5), paddle.pow(ties(6), 2), paddle.pow(p(3), f(3)), paddle.pow(i(3), 2.5),
    paddle.pow(t(2), 0.5)
paddle.fmax(ties(9), ties(9)), paddle.fmin(ties(9), ties(9)), paddle.heaviside(ties(6), f(6))
paddle.maximum(ties(9), ties(9)), paddle.minimum(ties(9), ties(9)), paddle.clip(ties(6), -1, 0.5)
paddle.max(ties(2, 4), 1), paddle.min(ties(2, 4)), paddle.atan2(f(2), f(2)),
    paddle.lerp(f(2), f(2), 0.3)
paddle.add_n([f(2), f(2), f(2)]), paddle.add_n(f(2)), paddle.broadcast_shape([2, 1], [3])
paddle.sum(f(2, 3)), paddle.sum(f(2, 3), -1, keepdim=True), paddle.sum(f(2, 3), []),
    paddle.sum(f(), 0)
paddle.sum(f(2, 3, 2), (0, 2), "float64"), paddle.sum(f(2, 3), t(1)),
    paddle.sum(f(4, grad=False), dtype="int32")
paddle.sum(b(4)), paddle.sum(i(3, dtype="int32")), paddle.sum(i(3, dtype="uint8")),
    paddle.sum(i(3, dtype="int16"))
x = t([[1.0, np.nan], [2, 3]]); paddle.nansum(x, 1), paddle.nanmean(x),
    paddle.count_nonzero(i(2, 4), 1)
paddle.prod(f(2, 3)), paddle.prod(f(2, 3, 2), [0, -1], True), paddle.prod(i(3, dtype="int32")),
    paddle.prod(i(2), dtype="float32")
paddle.all(b(2, 2), 1), paddle.any(b(2, 2)), paddle.any(ties(2, 2, grad=False), [0], True)
paddle.amax(ties(2, 5), 1), paddle.amin(ties(2, 5)), paddle.logsumexp(f(2, 3), 0),
    paddle.logsumexp(f(2, 3))
paddle.cumsum(f(2, 3)), paddle.cumsum(f(2, 3), -1), paddle.cumsum(i(3, dtype="int32")),
    paddle.cumsum(b(3), 0, "float32")
paddle.cumprod(f(2, 3), 1), paddle.cumprod(i(3, dtype="int32"), 0), paddle.logcumsumexp(f(2, 2))
paddle.cummax(ties(2, 5), 1), paddle.cummin(ties(2, 3), dtype="int32")
paddle.diff(f(2, 4)), paddle.diff(f(3), 1, 0, f(1), f(2))
paddle.mm(f(2, 2, 3), f(3, 2)), paddle.addmm(f(2), f(2, 3), f(3, 2), 0.5, 2.0)
paddle.inner(f(2, 3), f(4, 3)), paddle.outer(f(2, 2), f(2)), paddle.kron(f(2, 2), f(3))
paddle.diagonal(f(2, 3, 3), 1, 1, 2), paddle.trace(f(3, 3, 2), -1),
    paddle.trace(i(2, 2, dtype="int32"))
"""
