"""Attributes that Paddle puts on many operators, and that need no converter's attention."""

import re

# Bookkeeping, and the choice of a device, a library or an algorithm.
IGNORED = {
    "op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "struct_name", "name",
    "stop_gradient", "persistable", "is_test", "with_quant_attr", "enable_cache_runtime_context",
    "place", "force_cpu", "use_cudnn", "use_addto", "exhaustive_search", "workspace_size_MB",
    "use_mkldnn", "use_onednn", "mkldnn_data_type", "onednn_data_type", "use_quantizer",
    "force_fp32_output",
}  # fmt: skip

# What Paddle's quantisers note on ordinary operators, for the runtimes that compute in integers.
# Some start with the name of an input, an output or a variable.
CALIBRATION = re.compile(
    r"out_(threshold|min|max)|quantization_type|skip_quant|bit_length"
    r"|(activation|weight|quantize_weight)_bits|.*(\d_threshold|\.min|\.max|_quant_scale)"
)

# Set by Paddle's fusion and quantisation passes. At these values they do nothing.
NEUTRAL: dict[str, object] = {
    "fuse_relu": False,
    "fuse_brelu": False,
    "fuse_with_relu": False,
    "fuse_relu_before_depthwise_conv": False,
    "fuse_residual_connection": False,
    "fuse_activation": "",
    "fuse_alpha": 0,
    "fuse_beta": 0,
    "fuse_brelu_threshold": 6,
    **{f"fused_{step}_{x}": [] for step in ("reshape", "transpose") for x in ("X", "Y", "Out")},
    "Scale_in": 1,
    "Scale_in_eltwise": 1,
    "Scale_x": 1,
    "Scale_y": 1,
    "Scale_out": 1,
    "Scale_weights": [1],
}
