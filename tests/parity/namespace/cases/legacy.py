_BOXES = "t([[0, 0, 3, 3.5], [0.5, 0, 3, 3], [1, 2, 3.5, 4], [0, 0.5, 3, 3]], grad=False)"

CASES = f"""
[2.6] paddle._legacy_C_ops.argsort(f(3, 2), "axis", 0, "descending", True)
[2.6] paddle._legacy_C_ops.anchor_generator(f(1, 1, 1, 2, grad=False), "anchor_sizes", [8.0],
    "aspect_ratios", [0.5], "variances", [1.0, 2.0, 3.0, 4.0], "stride", [4.0, 4.0], "offset", 0.25)
[2.6] paddle._legacy_C_ops.box_coder({_BOXES}, None,
    {_BOXES},
    "code_type", "encode_center_size", "box_normalized", False, "variance", [0.1, 0.2, 0.3, 0.4])
[2.6] paddle._legacy_C_ops.prior_box(f(1, 1, 1, 2, grad=False), f(1, 1, 8, 9, grad=False),
    "min_sizes", [2.0], "aspect_ratios", [2.0], "variances", [1.0, 2.0, 3.0, 4.0], "flip", True,
    "clip", False, "step_w", 3.0, "step_h", 2.0, "offset", 0.5)
[2.6] paddle._legacy_C_ops.matrix_nms({_BOXES}[None],
    p(1, 3, 4, grad=False), "background_label", -1, "score_threshold", 0.1, "post_threshold", 0.2,
    "nms_top_k", 3, "gaussian_sigma", 2.0, "use_gaussian", True, "keep_top_k", 4,
    "normalized", False)
[2.6] paddle._legacy_C_ops.multiclass_nms3({_BOXES}[None],
    p(1, 3, 4, grad=False), None, "background_label", -1, "score_threshold", 0.1, "nms_top_k", 3,
    "nms_threshold", 0.5, "keep_top_k", 4, "nms_eta", 1.0, "normalized", False)
"""
