"""Layer, the containers, the initializers and nn.utils."""

_MADE = "nn.Layer().create_parameter({}, nn.initializer.{})"
_DRAWN = [
    ("[200, 200]", "Uniform()"),
    ("[200, 200]", "Uniform(0.5, 3)"),
    ("[200, 200]", "Normal(1, 0.5)"),
    ("[200, 200]", "TruncatedNormal(std=0.02)"),
    ("[200, 200]", "TruncatedNormal(1.0, 2.0)"),
    ("[100, 400]", "XavierUniform()"),
    ("[40000]", "XavierUniform(fan_out=5)"),
    ("[100, 50, 4, 2]", "XavierNormal()"),
    ("[100, 400]", "XavierNormal(3, 5)"),
    ("[100, 400]", "KaimingNormal()"),
    ("[100, 50, 4, 2]", "KaimingNormal(None, 0.5, 'leaky_relu')"),
    ("[400, 100]", "KaimingUniform(nonlinearity='tanh')"),
    ("[100, 400]", "KaimingUniform(7)"),
    ("[100, 400]", "Orthogonal(2.0)"),
]

CASES = "\n".join(f"draws({_MADE.format(*each)})" for each in _DRAWN)
CASES += """
draws(nn.Layer().create_parameter([100, 400]))
[draws(nn.Conv1D(100, 200, 4, groups=2).weight), draws(nn.Conv1DTranspose(100, 200, 2).weight)]
[draws(nn.Conv3D(50, 100, 2).weight), draws(nn.Conv3DTranspose(50, 100, 2).weight)]
[draws(nn.Bilinear(20, 50, 40).weight), draws(paddle.vision.ops.DeformConv2D(50, 100, 3).weight)]
nn.Layer().create_parameter([2], is_bias=True, dtype="float64")
nn.Layer().create_parameter([2], False)
nn.Layer().create_parameter([2], paddle.ParamAttr(initializer=nn.initializer.Constant(2)),
  default_initializer=nn.initializer.Constant(3))
[nn.Layer().create_parameter([2], nn.initializer.Assign(x)) for x in ([1, 2], np.ones((1, 2)))]
nn.Layer().create_parameter([4, 3, 2, 3], nn.initializer.Dirac(2))
[nn.Layer().create_parameter([2, 1, n, n], nn.initializer.Bilinear()) for n in (2, 3, 4, 5)]
m = nn.Linear(2, 3); nn.initializer.Constant(0.5)(m.weight, m.weight.block); m(f(1, 2))
isinstance(nn.initializer.Normal(), nn.initializer.Initializer)
[nn.initializer.calculate_gain(x) * 1.0 for x in ("conv2d", "tanh", "relu", "leaky_relu", "selu")]
[refused] nn.initializer.calculate_gain("gelu")

m = layer(nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 1))); x = f(2, 2);
  [m(x), m[0](x), m[:2](x), list(m[1:].state_dict()), m["0"](x), len(m), len(m[-1].parameters())]
m = nn.Sequential(("a", nn.Linear(2, 2)), ("b.0", nn.Linear(2, 2)), ("b.0.c", nn.PReLU()));
  m.add_sublayer("d", nn.Sequential(("e.f", nn.BatchNorm1D(2))));
  [list(m.state_dict()), [name for name, _ in m.named_sublayers("x")], len(m["b.0"].parameters())]
m = nn.LayerList([nn.Linear(1, 2)]); m.append(nn.PReLU()).extend([nn.Tanh()]);
  m.insert(0, nn.ReLU());
  del m[-1]; layer(m); [[each(f(1, 1)) for each in m], list(m[1:].state_dict())]
m = nn.LayerDict({"b": nn.Linear(1, 1), "a": nn.ReLU()}); m["c"] = nn.PReLU(); m.pop("a");
  [list(m), "b" in m, layer(m)["b"](f(1, 1))]
m = nn.ParameterList([nn.Layer().create_parameter([2])]); m.append(m.create_parameter([1]));
  layer(m); [m[0] * m[1], len(m), len(list(m))]
m = nn.Layer(); m.a = f(1); m.b = f(1); m.register_buffer("b", m.b);
  m.register_buffer("c", f(1), False);
  m.add_parameter("d", m.create_parameter([1])); m.e = m.add_sublayer("f", nn.PReLU());
  [list(m.state_dict()), list(m.state_dict(None, False, "x.")), len(m.sublayers(True)),
  len(m.parameters() + m.parameters(include_sublayers=False))]
m = layer(nn.Linear(2, 2)); x = f(1, 2); m.register_forward_pre_hook(lambda _, xs: xs[0] * 2);
  hook = m.register_forward_post_hook(lambda _, xs, out: out + xs[0]); y = m(x); hook.remove();
  [y, m(x)]
m = layer(nn.Sequential(nn.Linear(2, 1), nn.Linear(1, 1)));
  m.set_state_dict({"0.weight": np.ones((2, 1), "float32"), "0.bias": f(2), "1.bias": f(1),
  "x": f(1)})
m = layer(nn.Linear(2, 1)); m(f(1, 2)).sum().backward(); m.clear_gradients(); m.weight.grad
m = layer(nn.Linear(2, 1)); m.to("cpu", "float64"); m(f(1, 2, dtype="float64"))
[nn.Layer("my").full_name()[:3]] + [each.full_name().rstrip("0123456789") for each in
  (nn.Conv2D(1, 1, 1), nn.BatchNorm2D(1), nn.ReLU(), nn.LSTMCell(1, 1))]
m = nn.Conv2D(4, 6, 3, 2, 1, groups=2, bias_attr=False);
  [m._in_channels, m._out_channels, m._groups,
  m._kernel_size, m._stride, m._padding, m._dilation, m._padding_mode, m._data_format, m._bias_attr]
m = layer(nn.Conv2D(1, 1, 1, 2)); m._stride = [1, 1]; m(f(1, 1, 2, 2))
m = nn.BatchNorm2D(2, 0.8, 0.1); m._use_global_stats = True;
  [m._num_features, m._momentum, m._epsilon, m._mean, m._variance, m(f(2, 2, 1, 1))]
nn.layer.transformer._convert_attention_mask(b(4), f(1).dtype)

[layer(nn.utils.weight_norm(nn.Linear(2, 3), dim=dim))(f(2, 2)) for dim in (0, 1)]
m = nn.utils.weight_norm(layer(nn.Linear(2, 3)), dim=None); m(f(2, 2))
layer(nn.utils.weight_norm(nn.Conv1D(2, 3, 2), dim=-2))(f(1, 2, 3))
m = nn.utils.weight_norm(layer(nn.Linear(2, 3))); y = m(f(1, 2)).detach();
  nn.utils.remove_weight_norm(m); y
[layer(nn.utils.spectral_norm(m, n_power_iterations=2))(f(1, 2, 2)) for m in
  (nn.Linear(2, 3), nn.Conv1D(2, 3, 1))]
m = layer(nn.Linear(2, 2)); m(f(2, 2)).sum().backward();
  nn.utils.clip_grad_norm_(m.parameters(), 0.5)
m = layer(nn.Linear(2, 2)); m(f(2, 2)).sum().backward();
  nn.utils.clip_grad_value_(m.parameters(), 0.5)
m = layer(nn.Linear(2, 2)); v = nn.utils.parameters_to_vector(m.parameters()).detach();
  nn.utils.vector_to_parameters(v * 2, m.parameters()); v
"""
