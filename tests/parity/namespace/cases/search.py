CASES = """
paddle.argmax(ties(3, 4)), paddle.argmax(ties(3, 4), 1, True), paddle.argmax(f(2, 2), keepdim=True)
paddle.argmin(ties(3, 4), -2, dtype="int32"), paddle.argmin(i(5))
paddle.sort(f(2, 4)), paddle.sort(f(3, 2), 0, True), paddle.argsort(f(2, 4), descending=True)
paddle.argsort(ties(2, 6)), paddle.argsort(i(6), 0, True)
paddle.topk(f(2, 5), 2), paddle.topk(f(4, 2), t(3), 0, False), paddle.topk(f(), 1)
paddle.topk(ties(9), 4)[1] => paddle.argsort(-ties(9))[:4]
[refused] paddle.topk(f(3), 4)
paddle.kthvalue(f(2, 5), 2), paddle.kthvalue(f(3, 2), 3, 0, True),
    paddle.mode(t([[1.0, 2, 2, 1, 3]]))
paddle.nonzero(b(2, 3)), paddle.nonzero(ties(2, 3), True), paddle.where(b(5))
paddle.where(b(2, 3), f(3), f(2, 1)), paddle.where(b(3), f(3), f(dtype="float64", grad=False))
paddle.where(b(3), f(3), 0.0), paddle.where(b(3), 1.0, 0.0), paddle.where(b(3), 1, 0),
    paddle.where(b(3), i(3), 7)
paddle.where(b(), f(), 1.0)
[refused] paddle.where(b(3), f(3))
paddle.masked_select(f(2, 3), b(2, 3)), paddle.masked_select(f(2, 3), t([True, False, True]))
paddle.index_select(f(2, 5), i(4), -1), paddle.index_select(f(5), i(2, 1, dtype="int32"))
paddle.index_sample(f(2, 5), i(2, 3))
paddle.searchsorted(t([0, 1, 1, 3]), i(5), right=True), paddle.bucketize(i(2, 2), t([1, 3]), True)
"""
