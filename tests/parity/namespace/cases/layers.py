"""Layers and functions that have no larger family, and normalisation."""

CASES = """
[nn.Identity(3, x=4)(f(2)), nn.Flatten()(f(2, 3, 2)), nn.Flatten(0, 1)(f(2, 3, 2))]
[nn.Pad1D(1)(f(1, 2, 3)), nn.Pad1D([2, 1], "reflect", data_format="NLC")(f(1, 3, 2))]
[nn.Pad2D(1, value=2)(f(1, 1, 2, 2)), nn.Pad2D([1, 0, 0, 2], "replicate")(f(1, 1, 2, 2))]
[nn.Pad3D(1)(f(1, 1, 1, 2, 1)), nn.Pad3D([1, 0, 0, 1, 2, 0], "circular")(f(1, 1, 2, 2, 2))]
[nn.ZeroPad2D([1, 0, 2, 0])(f(1, 1, 2, 2)), F.zeropad2d(f(1, 2, 2, 1), [1, 0, 0, 1], "NHWC")]
[layer(nn.Bilinear(2, 3, 4))(f(2, 2), f(2, 3)), F.bilinear(f(2, 2), f(2, 3), f(1, 2, 3))]
[nn.CosineSimilarity()(f(2, 3), f(2, 3)), F.cosine_similarity(f(2, 3), f(1, 3), -1)]
F.cosine_similarity(f(2, 3) / 8, f(2, 3) * 8, 1, 1.0)
[F.one_hot(i(2, 3), 5), F.one_hot(i(3, dtype="int32"), num_classes=6), F.one_hot(i(2, 1), 5)]
[refused] F.one_hot(t([3]), 3)
[F.label_smooth(p(2, 3)), F.label_smooth(p(2, 3), p(1, 3), 0.3)]
[F.sequence_mask(i(3), 6), F.sequence_mask(t([[2, 3]]), dtype="float32")]
[layer(nn.Dropout2D(), False)(f(1, 2, 2, 2)), F.dropout2d(f(1, 2, 2, 2), 1.0)]
[layer(nn.Dropout3D(), False)(f(1, 2, 1, 2, 2)), F.dropout3d(f(1, 2, 1, 2, 2), 0.0)]
draws(nn.Dropout2D(0.3)(t(np.ones((200, 200, 2, 1), "float32"), grad=False)).sum([2, 3]))
draws(nn.Dropout3D(0.3, "NDHWC")(t(np.ones((200, 2, 1, 1, 200), "float32"), grad=False)).sum(1))
[nn.UpsamplingNearest2D(5)(f(1, 1, 2, 3)), nn.UpsamplingBilinear2D(None, 2)(f(1, 1, 2, 3))]
F.upsample(f(1, 1, 2, 3), [3, 4], mode="bilinear")
[nn.PixelShuffle(2)(f(1, 8, 1, 2)), F.pixel_shuffle(f(1, 1, 2, 8), 2, "NHWC")]
[nn.PixelUnshuffle(2)(f(1, 2, 2, 4)), F.pixel_unshuffle(f(1, 2, 4, 2), 2, "NHWC")]
[nn.ChannelShuffle(2)(f(1, 6, 1, 2)), F.channel_shuffle(f(1, 1, 2, 6), 3, "NHWC")]
[F.temporal_shift(f(4, 4, 1, 2), 2), F.temporal_shift(f(4, 1, 2, 4), 2, 0.25, None, "NHWC")]
[F.affine_grid(f(2, 2, 3), [2, 1, 2, 3]), F.affine_grid(f(1, 3, 4), [1, 1, 2, 3, 2], False)]
[3.3] F.scaled_dot_product_attention(f(1, 3, 2, 4), f(1, 2, 2, 4), f(1, 2, 2, 4))
[3.3] F.scaled_dot_product_attention(f(1, 3, 2, 4), f(1, 3, 2, 4), f(1, 3, 2, 4), is_causal=True)
[3.3] F.scaled_dot_product_attention(f(1, 3, 2, 4), f(1, 2, 2, 4), f(1, 2, 2, 4),
  f(1, 2, 3, 2, grad=False))

[F.normalize(f(2, 3)), F.normalize(f(2, 3, 2), 1, -1), F.normalize(f(2, 3), 3, 0)]
F.normalize(t([[0.0, 0.0], [1.0, 2.0]], grad=False))
[F.layer_norm(f(2, 3, 2), [3, 2], f(6), f(6)), F.layer_norm(f(2, 4), 4, epsilon=1e-3)]
# Paddle's CPU kernel gives a wrong gradient where a scale is 0, and from 3.3 where there is none.
m = layer(nn.GroupNorm(2, 4)); nn.initializer.Assign([1, 2, -1, 3])(m.weight); m(f(2, 4, 2, 3))
layer(nn.GroupNorm(1, 2, 0.1, data_format="NHWC"))(f(2, 2, 3, 2))
layer(nn.GroupNorm(1, 2, weight_attr=False, bias_attr=False))(f(2, 2, 3, 1, grad=False))
nn.GroupNorm(1, 2, weight_attr=False)(f(2, 2, 3, 1)) => nn.GroupNorm(1, 2)(f(2, 2, 3, 1))
layer(nn.GroupNorm(1, 2, weight_attr=paddle.ParamAttr(learning_rate=0.0),
  bias_attr=paddle.ParamAttr(trainable=False)))(f(2, 2, 3, 1))
[3.3] F.group_norm(f(2, 4, 3), 2, 0.1, f(4), f(4), "NCL")
[layer(nn.InstanceNorm1D(2))(f(2, 2, 4)), layer(nn.InstanceNorm3D(2), False)(f(1, 2, 2, 2, 2))]
[layer(nn.InstanceNorm2D(2, 0.1))(f(2, 2, 2, 3)), F.instance_norm(f(1, 2, 2, 3))]
layer(nn.InstanceNorm2D(2, weight_attr=False, bias_attr=False))(f(1, 2, 2, 3))
[nn.GroupNorm(1, 2).state_dict(), nn.InstanceNorm2D(2).state_dict()]
[nn.LocalResponseNorm(3, 0.5)(f(1, 4, 2, 2)), F.local_response_norm(f(1, 4, 2), 2, 0.5, 0.5, 2.0)]
F.local_response_norm(f(1, 2, 2, 4), 4, 0.5, data_format="NHWC")
"""
