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

Operators are the exception, since otherwise nearly every `a + b` would need `keeps_dtype`. What the
source declares to be a number is assumed to be no integer tensor: a constant such as `SIDE = 24`,
and an argument that has a number as its default, `int` or `float` as its type, or a use as a size.

Beside a Python number, a value that might also hold floats is taken for a mask only if its text has
the word "mask". A number on a mask's left must be written out, since a size from `paddle.shape`
would follow another rule.
"""
