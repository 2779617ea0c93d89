CASES = """
paddle.transpose(f(2, 3, 1), [-1, 0, 1]), paddle.t(f(2, 3)), paddle.t(f(2))
paddle.matmul(f(2, 3, 2), f(4, 3), True, True), paddle.matmul(f(3), f(2, 3), False, True),
    paddle.matmul(i(2), i(2))
paddle.bmm(f(2, 1, 3), f(2, 3, 2)), paddle.mv(f(2, 3), f(3)), paddle.dot(f(3), f(3)),
    paddle.dot(f(2, 3), f(2, 3))
[refused] paddle.dot(f(3), f(1))
paddle.cross(f(3, 3), f(3, 3)), paddle.cross(f(3, 3), f(3, 3), -1)
paddle.einsum("bij,bkj->bik", f(2, 2, 3), f(2, 1, 3)), paddle.einsum("ij,kj", f(2, 3), f(2, 3))
paddle.linalg.multi_dot([f(2), f(2, 3), f(3, 2)])
paddle.norm(f(2, 3)), paddle.norm(f(2, 3, 2), 1), paddle.norm(f(2, 3), axis=1, keepdim=True)
paddle.linalg.norm(f(2, 3), 3, [0]), paddle.norm(ties(2, 4), np.inf, 1),
    paddle.norm(ties(6, grad=False), 0)
paddle.norm(f(2, 3, 2), "fro", [0, 1]), paddle.norm(f(2, 3), 1, [0, 1]),
    paddle.norm(f(2, 3), np.inf, (0, 1))
paddle.norm(f(2, 3, grad=False), 2, [0, 1]), paddle.norm(t([0.0, 0.0]), 2, 0),
    paddle.norm(f(2, 2), keepdim=True)
paddle.dist(f(2, 3), f(3)), paddle.dist(f(3), f(3), 1)
x = f(3, 3) + 4 * paddle.eye(3); paddle.inverse(x), paddle.linalg.inv(x), paddle.linalg.det(x)
x = f(2, 2) + 4 * paddle.eye(2); paddle.linalg.solve(x, f(2, 1)), paddle.linalg.matrix_power(x, 3)
x = f(3, 3); x = x @ paddle.t(x) + paddle.eye(3); paddle.linalg.cholesky(x),
    paddle.cholesky(x, True)
paddle.histogram(f(9, grad=False), 3), paddle.histogram(i(9), 2, 1, 3)
paddle.bincount(i(6)), paddle.bincount(i(6), f(6, grad=False), 7), paddle.bincount(i(3), i(3))
"""
