"""What the rewritten source says, and what is reported. test_traps.py checks what it computes."""

import ast
import textwrap

import pytest
import torch

from paddle_compat import _attributes
from paddle_compat._port.source import port_source
from support import porting
from support.defaults import program_defaults

HEADER = "import numpy as np\nimport paddle\n\n\ndef forward(self, x, y):\n"


def body(text, version="2.6"):
    """The port of some lines of a `forward`, in which `t` is certainly a tensor."""
    first = "    t = paddle.rand([2])\n"
    code, _ = porting.ported(HEADER + first + textwrap.indent(text, "    ") + "\n", version)
    return textwrap.dedent(code.partition(first)[2]).rstrip("\n")


@pytest.fixture(autouse=True)
def _own_defaults():
    with program_defaults():
        yield


@pytest.mark.parametrize(
    "line",
    [
        "z = x.reshape([b, -1]).flatten(1).unsqueeze(0).sum(axis=1, keepdim=True).exp()",
        "b, c = x.shape[:2]",
        "z = paddle.zeros(x.shape) * len(x.shape) + x.shape[0]",
        "z = np.zeros(3).max(0) + np.ones([2, 2]).transpose([1, 0]).size",
        "z = name.split('.') + name.split()",
        "self.norm(x), self.size, self.split(x)",
        "n = 0\nfor i in range(3):\n    n += i",
        "names += ['a']",
        "t[:, 0] += 1",
        "z = x + paddle.nn.functional.relu(x)",
        "z = [1, 2][::-1]",
        "optimizer.clear_grad()",
        "z = x.reshape([y * x.shape[0], -1])",
        "y['a'][0] = hasattr(x, 'weight')",
    ],
)
def test_what_means_the_same_stays(line):
    assert body(line) == line


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x.transpose([0, 2, 1])  # why", "x.permute(0, 2, 1)  # why"),
        ("x.transpose(perm=(1, 0))", "x.permute(1, 0)"),
        ("x.flatten(start_axis=1, stop_axis=2)", "x.flatten(start_dim=1, end_dim=2)"),
        ("z = t.max(axis=1).exp()", "z = paddle.max(t, axis=1).exp()"),
        ("z = x.max(axis=1).exp()", "z = as_paddle(x).max(axis=1).exp()"),
        ("z = (t > 0).astype('float32')", "z = (t > 0).float()"),
        ("z = t.astype('float32')", "z = paddle.cast(t, 'float32')"),
        ("z = t.shape + [t.size]", "z = list(t.shape) + [t.numel()]"),
        ("t += y - 1", "t = t + (y - 1)"),
        ("t -= y * 2", "t = t - y * 2"),
        ("x *= y", 'x = updated(x, "*=", y)'),
        ("x[next(y)] += 1", '_part = next(y); x[_part] = updated(x[_part], "+=", 1)'),
        ("t.stop_gradient = True", "t = t.detach()"),
        ("x.stop_gradient = True", "as_paddle(x).stop_gradient = True"),
        ("z = t\nt.stop_gradient = True", "z = t\nas_paddle(t).stop_gradient = True"),
        ("z = paddle.argmax(t) * t", "z = keeps_dtype(paddle.argmax(t)) * t"),
        ("z = 2 * (t > 0) + t", "z = keeps_dtype(2 * keeps_dtype(t > 0)) + t"),
        ("t[0][1] = x", "detached(t)[0][1] = x"),
        ("return(x + 1).max()", "return(as_paddle(x + 1)).max()"),
        ("z = (  # why\n    x + 1\n).max()", "z = as_paddle(  # why\n    x + 1\n).max()"),
        ("as_paddle = x.max()", "as_paddle = as_paddle_(x).max()"),
        ('z = f"{paddle.unheard_of}"', "z = f\"{missing('paddle.unheard_of')}\""),
    ],
)
def test_what_differs_is_rewritten(before, after):
    assert body(before) == after


@pytest.mark.parametrize(
    "flow",
    [
        "if y:\n    t = np.ones(2)\nz = t.max()",
        "for _ in y:\n    z = t.max()\n    t = np.ones(2)",
        "for _ in y:\n    t = np.ones(2)\n    if x:\n        break\n    t = y.exp()\nt.max()",
        "try:\n    t = np.ones(2)\n    t = paddle.ones(y)\nexcept ValueError:\n    t.max()",
        "z = [t.max() for t in y]",
        "z = lambda t: t.max()",
        "def change():\n    nonlocal t\n    t = np.ones(2)\nchange()\nt.max()",
        "with y as t:\n    t.max()",
        "t, z = y\nt.max()",
    ],
)
def test_a_variable_that_may_have_changed_is_not_taken_for_a_tensor(flow):
    assert "as_paddle(t).max()" in body(flow)


def test_a_variable_that_may_have_become_a_tensor_is_not_left_alone():
    assert "as_paddle(a).max(1)" in body("a = np.ones(2)\nwhile y:\n    a.max(1)\n    a = t")


def test_only_a_constant_number_needs_no_helper():
    source = "A, B = 2, 3\nB = g()\ndef f(x):\n    return A * x, B * x\ndef h(A, x): A * x\n"
    code, _ = porting.ported(source)
    assert "return A * x, keeps_dtype(B) * x\ndef h(A, x): keeps_dtype(A) * x" in code


def test_paddle_3_needs_no_helper_for_dtypes():
    assert body("z = paddle.argmax(t) * t", "3.3") == "z = paddle.argmax(t) * t"


@pytest.mark.parametrize("name", sorted(_attributes.METHODS & set(dir(torch.Tensor))))
def test_no_shared_method_reaches_torchs_with_unknown_arguments(name):
    if name not in ("flatten", "values", "indices"):  # the same with any arguments, or a dict's
        assert body(f"z = x.{name}(*y)") == f"z = as_paddle(x).{name}(*y)"


def test_imports_keep_their_names_and_comments():
    code, findings = porting.ported('''\
        """Doc."""
        from __future__ import annotations
        import os, paddle.nn
        import paddle.nn.functional as F  # short
        from paddle.nn import (Conv2D,  # first
                               Linear as L)
        from paddle.fluid.param_attr import ParamAttr
        from .paddle import other
        size = other.size
        ''')
    assert findings == []
    assert code == textwrap.dedent('''\
        """Doc."""
        from __future__ import annotations
        import os
        import paddle_compat as paddle
        import paddle_compat.nn.functional as F  # short
        from paddle_compat.nn import (Conv2D,  # first
                               Linear as L)
        from paddle_compat import ParamAttr
        from .paddle import other
        from paddle_compat.ported import as_paddle

        paddle.use_paddle_defaults("2.6")
        size = as_paddle(other).size
        ''')


LACKING = """\
import paddle, typing
import paddle.unheard_of as U
from paddle.nn import Linear, Unheard
zeros_ = paddle.nn.initializer.Unheard(0.0)
class Child(Unheard): pass
@paddle.jit.unheard_of(option=1)
def decorated(): pass
@U.wrap
def plainly_decorated(): pass
def call(): return paddle.unheard_of(1)
def through_module(): return U.a.b()
def compare(): return paddle.Unheard.FP32 == 1
def initialise(): zeros_(1)
def patch(): paddle.Tensor.sum = None
def patch_by_name(): setattr(paddle.Tensor, "sum", None)
def keyword(): return paddle.nn.Linear(1, 1, unheard_of=2)
def method(): return paddle.ones([1]).set_vocab({})
def internal(): return paddle.ones([1]).layout
def kernel(): return paddle._C_ops.unheard_of(1)
def is_one(x: typing.Optional[Unheard], y: int | Unheard = 0):
    return isinstance(x, (Unheard, Linear))
"""


def test_each_missing_name_is_reported_by_its_line():
    _, findings = porting.ported(LACKING)
    assert {line for line, _ in findings} == set(range(2, 22)) - {7, 9, 13}
    assert (3, "lacks paddle.nn.Unheard") in findings
    assert (16, "lacks the argument unheard_of of paddle.nn.Linear") in findings


@pytest.mark.parametrize(
    "name",
    [
        *("Child", "decorated", "plainly_decorated", "call", "through_module", "compare"),
        *("initialise", "patch", "patch_by_name", "keyword", "method", "internal", "kernel"),
    ],
)
def test_a_missing_name_raises_only_when_it_is_reached(name):
    module = porting.run_ported(LACKING)
    assert (module.is_one(module.Linear(1, 1)), module.is_one(1)) == (True, False)
    with pytest.raises((NotImplementedError, AttributeError, TypeError), match=r"lacks|unheard_of"):
        getattr(module, name)()
    assert torch.ones(2).sum() == 2


def test_an_import_with_a_fallback_takes_it():
    source = "try:\n    from paddle.unheard_of import x\nexcept ImportError:\n    x = 5\n"
    assert porting.run_ported(source).x == 5
    assert [line for line, _ in porting.ported(source)[1]] == [2]


def test_paddle_is_not_imported_by_a_string():
    module = porting.run_ported("import importlib\nnn = importlib.import_module('paddle.nn')")
    assert module.nn.__name__ == "paddle_compat.nn"


def test_the_version_is_set_on_import():
    assert porting.run_ported("import paddle", "3.3").paddle.get_version() == "3.3"


@pytest.mark.parametrize(
    ("start", "encoding", "end"),
    [
        ("", "utf-8", "\n"),
        ("", "utf-8", "\r\n"),
        ("", "utf-8-sig", "\r\n"),
        ("# coding: gbk\n", "gbk", "\n"),
    ],
)
def test_the_encoding_and_the_line_ends_stay(start, encoding, end):
    text = f"{start}# 模型\nimport os, paddle\nif os:\n\tsize = os.x.size  # 大小"
    expected = porting.ported(text)[0]
    code, _ = port_source(text.replace("\n", end).encode(encoding), "2.6")
    assert "\tsize = os.x.size  # 大小" in expected
    assert code == expected.replace("\n", end).encode(encoding)


def test_a_file_without_paddle_or_tensors_is_unchanged():
    source = b"\x0c\nimport os\n\n\n\nprint( os.path.split('a') ) ;\n\n\n"
    assert port_source(source, "2.6") == (source, [])


def test_newer_syntax_is_ported():
    code, _ = porting.ported("""\
        async def f(x, /, *, y: int = 1):
            match x:
                case [a, *rest] if (n := a.size):
                    return f"{a.max()!r:>{n}}"
            async with y as z:
                z += await x
        """)
    ast.parse(code)
    assert code.count("as_paddle(a)") == 2


def test_a_star_import_hides_the_builtins():
    source = "from paddle import *\nx = ones([2, 3])\nfound = sum(x).item(), max(x).shape"
    assert porting.run_ported(source).found == (6, [])  # as Paddle 2.6.2 gives


@pytest.mark.parametrize(
    "lines",
    [
        "nn.BatchNorm2D(2).momentum = 0.03",
        "nn.BatchNorm2D(2).eps = 1e-3",
        "nn.Conv2D(2, 2, 3)._padding = 1",
        "nn.MaxPool2D(2).kernel_size = 3",
        "nn.Pad2D(1)._pad = [2] * 4",
        "class A(nn.Conv1D):\n    def pad(self):\n        self.padding = 2\nA(1, 1, 3).pad()",
        "sgd = paddle.optimizer.SGD(parameters=[paddle.ones([1])])\nsgd._grad_clip = None",
        "layer = nn.Linear(2, 2)\nlayer.bias.data = layer.bias * 2",
    ],
)
def test_an_assignment_with_another_effect_than_paddles_raises(lines):
    with pytest.raises(NotImplementedError, match="paddle_compat"):
        porting.run_ported(f"import paddle\nfrom paddle import nn\n{lines}")


def test_a_subclass_may_repeat_a_setting():
    source = "from paddle import nn\nconv = nn.Conv2D(1, 1, 3, 2)\nconv.stride = 2"
    assert porting.run_ported(source).conv(torch.ones(1, 1, 5, 5)).shape == (1, 1, 2, 2)


def test_torchs_own_source_never_gets_paddles_meanings():
    source = "import torch\nlargest, _ = torch.ones(2, 3).max(1)\n"
    code, findings = porting.ported(source)
    assert (code, len(findings)) == (source, 1)
    assert [line for line, _ in porting.ported(f"import paddle\n{source}")[1]] == [3]
    with pytest.raises(NotImplementedError, match="beside Paddle"):
        porting.run_ported(f"import paddle\n{source}")


def test_an_import_that_is_split_keeps_its_comments():
    code, _ = porting.ported("from paddle import (\n    nn,  # one\n    unheard_of,  # two\n)\n")
    assert "# one\n# two\nfrom paddle_compat import nn\n" in code
