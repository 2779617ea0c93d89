"""A model as Paddle code writes one. `build` takes either framework, so both run this file."""


def build(paddle):
    nn, init = paddle.nn, paddle.nn.initializer

    class Block(nn.Layer):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2D(4, 4, 3, padding=1, bias_attr=False)
            self.norms = nn.LayerList([nn.BatchNorm2D(4), nn.GroupNorm(2, 4), nn.InstanceNorm2D(4)])
            self.act = nn.PReLU(4)
            self.gain = self.create_parameter([1], default_initializer=init.Uniform(1, 2))

        def forward(self, x):
            x = self.norms[0](self.conv(x))
            for norm in self.norms[1:]:
                x = x + norm(x)
            return nn.Swish()(self.act(x)) * self.gain

    class Model(nn.Layer):
        def __init__(self):
            super().__init__()
            self.stages = [
                self.add_sublayer("stage.0", nn.Sequential(("a.b", Block()), ("c", nn.GELU()))),
                self.add_sublayer("stage.0.down", nn.AdaptiveAvgPool2D((2, 3))),
                self.add_sublayer("stage", nn.Sequential(nn.Flatten(2), nn.Conv1D(4, 3, 3))),
            ]
            self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, 0.0), 2)
            self.rnn = nn.LayerList([nn.RNN(nn.GRUCell(4, 2)), nn.LSTM(2, 1, 2, "bidirect")])
            self.heads = nn.LayerDict({"last": nn.Linear(2, 2)})

        def forward(self, x):
            for stage in self.stages:
                x = stage(x)
            x = self.encoder(x)
            for rnn in self.rnn:
                x, _ = rnn(x)
            return self.heads["last"](x)

    return Model()
