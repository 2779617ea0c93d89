"""Models that are judged by their files: decoders, R-CNNs, quantised models and the like.

Their eager code differs from what is saved, or holds float32 alone. So each has one export, in
float32, and its answers are those of `paddle.inference`. The outputs that train come last, and
their gradients are the eager model's. These modules run in Paddle's environment.
"""
