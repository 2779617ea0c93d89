CASES = """
list(paddle.io.SequenceSampler(range(3))),
    isinstance(paddle.io.SequenceSampler([]), paddle.io.Sampler)
np.random.seed(1); list(paddle.io.RandomSampler(range(9))),
    list(paddle.io.RandomSampler(range(9), True, 4))
list(paddle.io.RandomSampler(range(2), generator=iter([5, 6, 7])))
np.random.seed(1); list(paddle.io.WeightedRandomSampler(np.array([1, 0, 3, 2]), 6))
np.random.seed(1); s = paddle.io.BatchSampler(range(7), shuffle=True, batch_size=3); len(s),
    list(s), list(s)
s = paddle.io.BatchSampler(sampler=paddle.io.SequenceSampler(range(7)), batch_size=3,
    drop_last=True); len(s), list(s)
[refused] paddle.io.BatchSampler(range(7), batch_size=0)
s = paddle.io.DistributedBatchSampler(range(14), 2, 3, 1, True); a = len(s), list(s), list(s);
    s.set_epoch(7); a, list(s)
s = paddle.io.DistributedBatchSampler(range(14), 2, 3, 2, drop_last=True); len(s), list(s)
list(paddle.io.DistributedBatchSampler(range(2), 2, 5, 4)),
    list(paddle.io.DistributedBatchSampler(range(3), 2))
rows = [(np.full(2, n, "float32"), n, n / 2, str(n)) for n in range(5)]; np.random.seed(1);
    d = paddle.io.DataLoader(rows, batch_size=2, shuffle=True); len(d), list(d), list(d())
list(paddle.io.DataLoader([{"a": np.int32(n), "b": [n, np.ones(1)]} for n in range(3)],
    batch_size=2, drop_last=True))
list(paddle.io.DataLoader([np.ones(2), np.zeros(2)], batch_size=2))
list(paddle.io.DataLoader([(np.ones(2), np.zeros(1))], batch_size=None))
s = paddle.io.BatchSampler(range(3), batch_size=2);
    list(paddle.io.DataLoader(range(3), batch_sampler=s, collate_fn=lambda rows: (np.array(rows),
    len(rows))))
d = paddle.io.TensorDataset([f(3, 2, grad=False), i(3)]); len(d), d[1],
    list(paddle.io.DataLoader(d, batch_size=2))
d = type("D", (paddle.io.IterableDataset,), {"__iter__": lambda _: iter([(np.ones(1),)] * 3)})();
    [x for x in paddle.io.DataLoader(paddle.io.ChainDataset([d, d]), batch_size=4)],
    paddle.io.get_worker_info()
d = type("D", (paddle.io.Dataset,), {"__getitem__": lambda _, n: n, "__len__": lambda _: 4})();
    paddle.io.Subset(d, [3, 1])[0], paddle.io.ConcatDataset([d, d])[5],
    [len(x) for x in paddle.io.random_split(d, [1, 3])]
"""
