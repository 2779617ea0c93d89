CASES = """
[paddle.zeros([1], each) for each in (paddle.bool, paddle.uint8, paddle.int8, paddle.int16,
    paddle.int32, paddle.int64)]
[paddle.cast(i(1), each) for each in (paddle.float16, paddle.bfloat16, paddle.float32,
    paddle.float64)]
[paddle.cast(i(1), each) for each in (paddle.complex64, paddle.complex128)]
isinstance(f(1), paddle.Tensor), isinstance(f(1).dtype, paddle.dtype), f(1).dtype == paddle.float32
paddle.finfo(paddle.float32).eps, paddle.finfo(paddle.float16).min, paddle.iinfo(paddle.int32).max
paddle.set_default_dtype("float64"); paddle.get_default_dtype(), paddle.ones([1]),
    paddle.to_tensor(0.1), paddle.arange(2.0)
paddle.framework.get_default_dtype(), paddle.in_dynamic_mode(), paddle.disable_static()
[refused] paddle.set_default_dtype("int32")
paddle.version.major, paddle.version.minor
paddle.framework.ParamAttr is paddle.ParamAttr, paddle.base.param_attr.ParamAttr is paddle.ParamAttr
w = paddle.create_parameter([1], "float32"); kind = paddle.framework.io.EagerParamBase;
    isinstance(w, kind), isinstance(f(1), kind), isinstance(w, paddle.common_ops_import.Variable)
c = paddle.common_ops_import; paddle.common_ops_import.LayerHelper("op").layer_type,
    paddle.common_ops_import.check_type(1, "x", str, "op"), c.check_dtype("int8", "x", [], "op")
# Devices
paddle.set_device("cpu").is_cpu_place() => paddle.set_device("cpu"); True
paddle.device.set_device("cpu"); paddle.get_device(), paddle.device.get_device(),
    str(paddle.CPUPlace())
paddle.is_compiled_with_xpu(), paddle.is_compiled_with_rocm(),
    paddle.device.get_all_custom_device_type() or []
paddle.device.cuda.empty_cache(),
    paddle.is_compiled_with_cuda() == (paddle.device.cuda.device_count() > 0)
[refused] paddle.set_device("gpu:99")
[refused] paddle.set_device("disk")
# Gradients
x = f(2); paddle.no_grad()(lambda: x * x)() + x, paddle.is_grad_enabled()
x = f(2); paddle.no_grad()(paddle.enable_grad()(lambda: x * x))()
x = f(2); mode = paddle.set_grad_enabled(False); mode.__enter__(); y = x * x;
    mode.__exit__(None, None, None); y + x
x, y = f(2), f(2); paddle.grad(x * x, [x, y], allow_unused=True),
    paddle.grad([x * y], x, f(2, grad=False))
x = f(2); paddle.grad(x * x * x, x, create_graph=True)
x = f(2); paddle.autograd.backward([x * x, 3 * x], [None, f(2, grad=False)])
forward = lambda ctx, x, k, y: (setattr(ctx, "k", k), ctx.save_for_backward(x), x * y)[-1];
    backward = lambda ctx, g: (g * ctx.k, g * ctx.saved_tensor()[0]);
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)};
    type(paddle.autograd.PyLayer)("L", (paddle.autograd.PyLayer,), methods).apply(f(2), 3, f(2))
net = layer(nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1D(2)));
    paddle.distributed.fleet.utils.recompute(net, f(4, 2))
# What does nothing in one eager process on the CPU
paddle.jit.to_static(lambda x: x + 1)(f(2)) => f(2) + 1
paddle.jit.not_to_static(lambda x: x + 1)(f(2)), paddle.jit.not_to_static()(lambda x: x + 1)(f(2))
paddle.static.amp.fp16_guard()(lambda x: x @ x)(f(2, 2))
s = paddle.static.InputSpec([None, 3], "int64", "x"); s.shape, s.dtype == paddle.int64, s.name
paddle.amp.auto_cast()(lambda x: x @ x)(f(2, 2))
net = layer(nn.Linear(2, 1)); paddle.amp.decorate(net) is net
net = layer(nn.Linear(2, 1)); sgd = paddle.optimizer.SGD(0.5, net.parameters());
    scaler = paddle.amp.GradScaler();
    loss = scaler.scale(net(f(2, 2)).sum()); loss.backward(); scaler.minimize(sgd, loss);
    scaler.is_enable()
net = paddle.DataParallel(layer(nn.Linear(2, 1))); net(f(2, 2)), list(net.state_dict())
e = paddle.distributed.ParallelEnv(); e.nranks, e.local_rank, e.rank, e.world_size
paddle.distributed.get_rank(), paddle.distributed.get_world_size(),
    paddle.distributed.is_initialized()
paddle.utils.try_import("math").pi, paddle.utils.download.is_url("https://a"),
    paddle.utils.download.is_url("a")
# Metrics
paddle.metric.accuracy(f(8, 5, grad=False), i(8, 1), 2)
m = paddle.metric.Accuracy((1, 3)); each = [m.update(m.compute(f(n, 5), i(n))) for n in (4, 7)];
    np.array(each, "float32"), np.float32(m.accumulate()), m.name(),
    isinstance(m, paddle.metric.Metric)
m = paddle.metric.Accuracy(); m.update(m.compute(f(4, 3), f(4, 3))); a = m.accumulate(); m.reset();
    a, m.accumulate(), m.name()
"""
