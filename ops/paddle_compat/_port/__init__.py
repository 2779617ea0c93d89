"""Rewrites Paddle source for paddle_compat, without running it. It needs libcst.

    source.py     ports one file's text, in these steps:
    inference.py  finds what each expression may be, in the terms of kinds.py
    imports.py    edits the imports, and the uses of what names.py does not find
    methods.py    edits tensors' methods and properties
    operators.py  edits augmented assignments, mixed dtypes and subscripts
    edits.py      applies those changes

Note [What the rewrite may assume]
A guess is allowed where being wrong raises. So `x.transpose([1, 0])` may become `x.permute`, which
an array lacks, but `x.max(1)` keeps a helper unless `x` is known.

Operators are the exception, since otherwise nearly every `a + b` would need `keeps_dtype`. These
are assumed to be no integer tensors: what a sublayer or a function of floats takes and gives, a
variable with a name such as `logits`, and a setting. A setting is a constructor's argument, or an
argument that has a number as its default or is used as a size. In a file that does not import
Paddle, a function other than `forward` is assumed not to mix integer tensors with floats, unless
some value in it is certainly a tensor.
"""
