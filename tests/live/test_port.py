"""The rewrite's tables and recordings against real Paddle, and checkpoints that cross over."""

import json

import pytest

from paddle_compat import _attributes
from support import porting
from support.defaults import program_defaults

LIST_ATTRIBUTES = """
import zlib, json, paddle
print(json.dumps([n for n in dir(paddle.create_parameter([1], "float32")) if n[0] != "_"]))
"""


@pytest.mark.parametrize("release", porting.RELEASES)
def test_every_attribute_of_paddles_tensors_is_in_a_table(release):
    names = json.loads(porting.in_paddle(release, "-c", LIST_ATTRIBUTES).splitlines()[-1])
    listed = _attributes.SAME | _attributes.SETTINGS
    assert len(names) > 400
    assert [name for name in names if name not in listed and not _attributes.differs(name)] == []


@pytest.mark.parametrize("release", porting.RELEASES)
def test_the_recorded_traps_are_paddles(release):
    porting.assert_same(porting.paddles_traps(release), porting.recorded()[release])


def test_paddle_and_the_port_resume_from_each_other(tmp_path, capsys):
    def in_paddle(steps):
        return porting.in_paddle("2.6.2", porting.EXAMPLE, tmp_path, "--steps", steps)

    printed = in_paddle(10)
    with program_defaults():
        example = porting.run_ported(porting.EXAMPLE.read_text())
        with example.paddle.utils.unique_name.guard():
            example.train(tmp_path, 15)
    printed += capsys.readouterr().out + in_paddle(20)
    assert porting.losses_in(printed) == pytest.approx(porting.recorded()["losses"], rel=1e-4)
