CASES = """
draws(paddle.rand([200, 200])), draws(paddle.randn([40000], "float64"))
draws(paddle.standard_normal(t([40000]))), draws(paddle.normal(1.0, 3.0, [40000]))
draws(paddle.normal(paddle.ones([40000]), 2.0)),
    draws(paddle.normal(1.0, paddle.full([40000], 2.0)))
[refused] paddle.normal(0.0, 1.0)
draws(paddle.uniform([40000])), draws(paddle.uniform([40000], "float64", 2, 5))
paddle.uniform([3], min=-2.0, seed=7)
draws(paddle.randint(5, shape=[40000])), draws(paddle.randint(-3, 2, [40000], "int32"))
draws(paddle.randint_like(paddle.ones([40000]), 2, 6))
x = paddle.randperm(5); paddle.sort(x), paddle.sort(paddle.randperm(3, "float32"))
draws(paddle.bernoulli(paddle.full([40000], 0.3))), draws(paddle.poisson(paddle.full([40000], 2.0)))
draws(paddle.multinomial(t([1.0, 0, 3], grad=False), 40000, True))
paddle.sort(paddle.multinomial(t([1.0, 0, 3], grad=False), 2))
x = paddle.zeros([40000]); paddle.tensor.uniform_(x, max=3); draws(x)
x = paddle.zeros([40000]); paddle.normal_(x, 1, 2); draws(x)
paddle.seed(3); x = paddle.rand([4]); paddle.seed(3); x == paddle.rand([4]), x == paddle.rand([4])
"""
