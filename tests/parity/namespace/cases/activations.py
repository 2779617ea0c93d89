"""Activations. Each layer calls its function, and `ties` meets the kinks."""

CASES = """
[nn.ReLU()(ties(9)), F.relu(f(2, 3)), F.relu_(f(5) * 1)]
[nn.ReLU6()(ties(9) * 6), F.relu6(f(9) * 4)]
[nn.Sigmoid()(f(5)), F.sigmoid(f())]
[nn.LogSigmoid()(f(5)), F.log_sigmoid(f(5) * 20)]
[nn.Tanh()(f(5)), F.tanh(f(2, 2))]
[nn.Tanhshrink()(f(5)), F.tanhshrink(f(2, 2))]
[nn.Softsign()(ties(5)), F.softsign(f(5))]
[nn.Silu()(f(5)), F.silu(f(5)), nn.Swish()(f(5)), F.swish(f(5))]
[nn.Mish()(f(5)), F.mish(f(5) * 15)]
[nn.GELU()(f(5)), nn.GELU(True)(f(5)), F.gelu(f(5)), F.gelu(f(5), approximate=True)]
[nn.ELU()(ties(9)), nn.ELU(0.3)(f(9)), F.elu(f(9), 2.0)]
[nn.CELU()(ties(9)), nn.CELU(0.3)(f(9)), F.celu(f(9), 2.0)]
[nn.SELU()(ties(9)), nn.SELU(1.5, 0.5)(f(9)), F.selu(f(9))]
[nn.Hardtanh()(ties(9)), nn.Hardtanh(-0.5, 1.5)(f(9)), F.hardtanh(f(9))]
[nn.Hardshrink(1.0)(ties(9)), nn.Hardshrink()(f(9)), F.hardshrink(f(9))]
[nn.Softshrink(1.0)(ties(9)), nn.Softshrink()(f(9)), F.softshrink(f(9))]
[nn.Softplus()(f(9) * 15), nn.Softplus(2, 1)(f(9)), F.softplus(f(9))]
[nn.ThresholdedReLU()(ties(9)), nn.ThresholdedReLU(0.5)(f(9)), F.thresholded_relu(f(9))]
[nn.LogSoftmax()(f(2, 3)), nn.LogSoftmax(0)(f(2, 3))]
[nn.GLU()(f(2, 4)), nn.GLU(0)(f(2, 3)), F.glu(f(2, 4))]
[nn.Maxout(2)(ties(1, 6, 2, 2)), nn.Maxout(3, -1)(f(1, 2, 2, 6)), F.maxout(f(1, 4, 1, 2), 2, 1)]
[layer(nn.PReLU())(ties(2, 3)), layer(nn.PReLU(3))(f(2, 3, 2))]
[layer(nn.PReLU(3, data_format="NHWC"))(f(1, 2, 2, 3)), F.prelu(f(2, 3, 2, 1), f(3))]
[nn.PReLU(2, 0.1).state_dict(), nn.PReLU().state_dict()]
[layer(nn.RReLU(), False)(ties(9)), F.rrelu(f(9), 0.1, 0.5, False)]
draws(nn.RReLU()(t([-1.0] * 40000, grad=False)))
draws(F.gumbel_softmax(t([[0.0, 1.0]] * 40000, grad=False), 0.5)[:, 0])
F.gumbel_softmax(t([[0.0, 90.0], [90.0, 0.0]], grad=False), hard=True)
"""
