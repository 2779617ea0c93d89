"""paddle.vision.ops. The operators have cases of their own, so these show the arguments' order."""

_BOXES = "t([[0, 0, 3, 3.5], [0.5, 0, 3, 3], [1, 2, 3.5, 4], [0, 0.5, 3, 3]], grad=False)"
_REGIONS = f"f(2, 4, 5, 5), {_BOXES}, t([1, 3], 'int32')"

CASES = f"""
[paddle.vision.ops.roi_align({_REGIONS}, (1, 2), 0.5, 2, False),
  paddle.vision.ops.RoIAlign(2)({_REGIONS})]
[paddle.vision.ops.roi_pool({_REGIONS}, (1, 2)), paddle.vision.ops.RoIPool(2, 0.5)({_REGIONS})]
[paddle.vision.ops.psroi_pool({_REGIONS}, (1, 2)), paddle.vision.ops.PSRoIPool(1, 0.5)({_REGIONS})]
paddle.vision.ops.yolo_box(f(1, 14, 2, 2, grad=False), t([[60, 50]], "int32"), [4, 6, 9, 5], 2,
  0.3, 8,
  scale_x_y=1.1)
paddle.vision.ops.prior_box(f(1, 1, 1, 2, grad=False), f(1, 1, 8, 9, grad=False), 2)
paddle.vision.ops.prior_box(f(1, 1, 1, 2, grad=False), f(1, 1, 8, 9, grad=False), [2], [4], [2],
  [1, 2, 3, 4], True, True, [3, 2], 0.25, True)
paddle.vision.ops.box_coder({_BOXES}, [0.1, 0.2, 0.3, 0.4], {_BOXES})
paddle.vision.ops.box_coder({_BOXES}, p(4, 4, grad=False), f(4, 2, 4, grad=False),
  "decode_center_size", False, 1)
x = {_BOXES}; s = p(4, grad=False); c = t([0, 1, 1, 0]); nms = paddle.vision.ops.nms;
  [nms(x), nms(x, 0.8, s), nms(x, 0.3, s, c, [0, 1]), nms(x, 0.3, s, c, [1, 0], 2),
  nms(x, 0.3, s, c, [1])]
paddle.vision.ops.matrix_nms({_BOXES}[None], p(1, 3, 4, grad=False), 0.1, 0.2, 3, 4, True, 1.5,
  return_index=True)
paddle.vision.ops.generate_proposals(p(1, 1, 2, 2, grad=False), f(1, 4, 2, 2, grad=False),
  t([[5.0, 6.0]], grad=False), {_BOXES}.reshape([2, 2, 1, 4]), p(2, 2, 1, 4, grad=False), 4, 3, 0.6,
  return_rois_num=True)
paddle.vision.ops.distribute_fpn_proposals({_BOXES}, 1, 2, 2, 3, rois_num=t([1, 3], "int32"))
layer(paddle.vision.ops.DeformConv2D(2, 2, 2, 2, 1, groups=2))(f(1, 2, 3, 3), f(1, 8, 2, 2),
  p(1, 4, 2, 2))
paddle.vision.ops.deform_conv2d(f(1, 2, 3, 3), f(1, 4, 3, 3), f(2, 2, 1, 1), deformable_groups=2)
layer(paddle.vision.ops.ConvNormActivation(1, 2, dilation=2))(f(2, 1, 3, 3))
layer(paddle.vision.ops.ConvNormActivation(1, 2, 1, norm_layer=None, activation_layer=None))(f(1,
  1, 2, 2))
"""
