CASES = """
paddle.equal(ties(6), ties(6)), paddle.not_equal(i(6), i(1)), paddle.equal(i(4, high=2), 1.5)
x = t([0.0, 1e-9, np.inf], grad=False); paddle.equal(x, 2 * x), paddle.not_equal(x, 2 * x)
paddle.less_than(ties(6), ties(6)), paddle.less_equal(ties(6), ties(6))
paddle.greater_than(i(2, 1), i(3)), paddle.greater_equal(i(2, 1), i(3))
x = i(2); paddle.equal_all(x, x), paddle.equal_all(x, x + 1), paddle.equal_all(x, i(3))
x = f(4, grad=False); paddle.isclose(x, x + 0.1, 0.1), paddle.allclose(x, x + 0.1, atol=0.2)
paddle.logical_and(b(6), b(6)), paddle.logical_or(b(2, 1), b(3)), paddle.logical_xor(i(6), i(6))
paddle.logical_not(ties(4, grad=False)), paddle.bitwise_not(i(3)), paddle.bitwise_not(b(3))
paddle.bitwise_and(i(4), i(4)), paddle.bitwise_or(i(4), i(4)), paddle.bitwise_xor(b(4), b(4))
paddle.is_empty(i(0, 2)), paddle.is_empty(i(1)), paddle.is_tensor(i(1)), paddle.is_tensor(1)
"""
