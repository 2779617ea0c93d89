CASES = """
paddle.mean(f(2, 3)), paddle.mean(f(2, 3, 2), [0, -1], True), paddle.mean(t([3, -8])),
    paddle.mean(f())
paddle.var(f(2, 3)), paddle.var(f(2, 3), 0, False, True), paddle.std(f(2, 3, 2), (0, 1))
[2.6] paddle.var(f(1, 2), 0), paddle.var(f())
[3.3] paddle.var(f(1, 2), 0) => 0 * f(1, 2)[0]
paddle.median(f(2, 4), 1), paddle.numel(f(2, 3))
"""
