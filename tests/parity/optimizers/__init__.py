"""Optimizers, schedulers, ParamAttr and gradient clipping against real Paddle.

A case for `optim`, the helpers for torch's optimizers, is a dict:
    op          "RMSProp", "param_groups", or one of the two clipping functions
    parameters  for each: `value`, `attr` (ParamAttr's keywords, with a number for the regularizer)
                and `gradients`, one a step. A gradient is None or an array; with `rows`, it is
                sparse, and holds a row for each of those indices.
    clip        None, or the name of our function and its clip_norm
    optimizer   Paddle's name for it, or None to clip once and take no step. With one come
                `options` (its keywords), `lr`, `weight_decay` and `schedule` (a name and numbers).
An answer has `arrays`: the parameters after the last step, or the clipped gradients.

program.py describes the cases for `optimizer` and `optimizer.lr`.
"""

BY_NORM, BY_GLOBAL_NORM = "clip_grad_by_norm_", "clip_grad_by_global_norm_"
OPS = ("RMSProp", BY_NORM, BY_GLOBAL_NORM, "param_groups")
