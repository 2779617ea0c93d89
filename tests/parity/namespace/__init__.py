"""The namespace against real Paddle. A case is Python source, which both sides run unchanged.

Each module in `cases` is a family, whose `CASES` is text with a case on each line. An indented line
continues the one above, and `#` starts a comment line. A case is an expression, or statements that
end in one, over `paddle`, `nn`, `F`, `np` and the methods of `run.Inputs`:

    paddle.reshape(f(2, 3, 4), [0, -1])
    x = f(2, 3); layer(nn.LayerNorm(3))(x) + x
    [2.6] paddle.mean(i(2, 3))                   for that release only
    [refused] paddle.reshape(f(2, 3), [4])       both sides raise; [2.6 refused] joins the two
    paddle.sum(f(0, 2)) => paddle.zeros([])      we deviate, so Paddle runs the right-hand side

An answer has the results, however nested, the gradient of each input and parameter, and each
layer's state after the call. Every case without `[refused]` must be answered by both sides.
"""
