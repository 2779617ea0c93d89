"""Convolution and pooling of sequences and volumes, adaptive pooling, and patches."""

CASES = """
layer(nn.Conv1D(2, 4, 3, 2, 1, groups=2))(f(2, 2, 7))
layer(nn.Conv1D(2, 3, 2, padding=[1, 2], dilation=2, data_format="NLC"))(f(1, 5, 2))
layer(nn.Conv1D(2, 3, 3, padding=2, padding_mode="reflect", bias_attr=False))(f(1, 2, 5))
[F.conv1d(f(1, 2, 6), f(2, 2, 3), None, 2, "SAME"),
  F.conv1d(f(1, 2, 4), f(1, 2, 2), f(1), [1], [1])]
F.conv1d(f(1, 4, 2), f(1, 2, 2), padding=[[0, 0], [1, 2], [0, 0]], data_format="NLC")
layer(nn.Conv1DTranspose(2, 4, 3, 2, 1, 1, 2, 1))(f(1, 2, 4))
layer(nn.Conv1DTranspose(2, 1, 2, 2, dilation=2, data_format="NLC"))(f(1, 3, 2), 8)
F.conv1d_transpose(f(1, 2, 4), f(2, 1, 3), padding=[1, 0], stride=2)
layer(nn.Conv3D(2, 2, [1, 2, 3], [1, 1, 2], 1, groups=2))(f(1, 2, 2, 2, 3))
layer(nn.Conv3D(1, 2, 2, padding=1, padding_mode="replicate"))(f(1, 1, 2, 1, 2))
F.conv3d(f(1, 2, 3, 2, 2), f(1, 2, 2, 2, 2), f(1), 2, "SAME", data_format="NDHWC")
layer(nn.Conv3DTranspose(2, 2, 2, 2, 1, 1, groups=2))(f(1, 2, 2, 2, 2))
layer(nn.Conv3DTranspose(1, 1, 2, 2))(f(1, 1, 1, 2, 1), [3, 4, 2])
F.conv3d_transpose(f(1, 2, 1, 2, 2), f(2, 1, 2, 2, 2), None, 1, 0, 0, 2, [1, 2, 1])
[nn.AvgPool1D(3, 2, 1)(f(1, 2, 6)), nn.AvgPool1D(3, 2, 1, False, True)(f(1, 2, 6))]
[F.avg_pool1d(f(1, 2, 6), 2), F.avg_pool1d(f(1, 1, 6), 3, 2, "SAME")]
[nn.MaxPool1D(3, 2, 1)(ties(1, 2, 6)), nn.MaxPool1D(2, return_mask=True)(f(1, 2, 6))]
F.max_pool1d(f(1, 2, 7), 2, padding=[0, 1], ceil_mode=True)
[nn.AvgPool3D(2, 1, 1)(f(1, 1, 2, 2, 2)),
  F.avg_pool3d(f(1, 2, 3, 2, 2), 2, 2, 0, True, data_format="NDHWC")]
nn.AvgPool3D([1, 2, 2], divisor_override=3)(f(1, 1, 2, 2, 4))
[nn.MaxPool3D(2, 1, 1)(ties(1, 1, 2, 2, 2)), F.max_pool3d(f(1, 1, 2, 4, 2), 2, return_mask=True)]
[nn.AdaptiveAvgPool1D(3)(f(1, 2, 7)), F.adaptive_avg_pool1d(f(1, 1, 2), 5)]
[nn.AdaptiveAvgPool2D(1)(f(2, 2, 3, 2)), nn.AdaptiveAvgPool2D((3, None))(f(1, 1, 5, 2))]
[F.adaptive_avg_pool2d(f(1, 5, 3, 2), [2, 2], "NHWC"), F.adaptive_avg_pool2d(f(1, 1, 2, 2), 3)]
[nn.AdaptiveAvgPool3D(2)(f(1, 1, 3, 2, 5)),
  F.adaptive_avg_pool3d(f(1, 3, 2, 2, 2), [2, None, 1], "NDHWC")]
[refused] F.adaptive_avg_pool2d(f(2, 3, 3), 1)
[nn.AdaptiveMaxPool1D(3, True)(f(1, 2, 7)), F.adaptive_max_pool1d(ties(1, 2, 7), 2)]
[nn.AdaptiveMaxPool2D(1)(ties(1, 2, 3, 3)), F.adaptive_max_pool2d(f(1, 1, 5, 3), [3, None], True)]
[nn.AdaptiveMaxPool3D(2, True)(f(1, 1, 3, 2, 5)), F.adaptive_max_pool3d(ties(1, 1, 3, 2, 2), 1)]
nn.MaxUnPool1D(2)(*F.max_pool1d(f(1, 2, 6), 2, return_mask=True))
F.max_unpool1d(f(1, 1, 2), t([[[1, 2]]], "int32"), 2)
[3.3] F.max_unpool1d(f(1, 1, 2), t([[[1, 4]]], "int32"), 2, output_size=[1, 1, 5])
nn.MaxUnPool2D(3, 2, 1)(*F.max_pool2d(f(1, 1, 5, 5), 3, 2, 1, True))
F.max_unpool2d(*F.max_pool2d(f(1, 1, 5, 4), 2, return_mask=True), 2, output_size=[5, 4])
nn.MaxUnPool3D(2)(*F.max_pool3d(f(1, 1, 2, 4, 2), 2, return_mask=True))
F.max_unpool3d(f(1, 1, 1, 1, 1), t([[[[[5]]]]], "int32"), 2)
[nn.Unfold(2, 1, 1, 2)(f(1, 2, 3, 3)), F.unfold(f(1, 1, 3, 4), [2, 1], 1, [1, 0, 0, 2], [2, 1])]
[nn.Fold([3, 3], 2)(f(1, 4, 4)), F.fold(f(1, 4, 4), 2, 2, 2, [1, 1])]
"""
