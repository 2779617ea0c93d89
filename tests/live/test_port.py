"""The rewrite's tables and recordings against real Paddle, and checkpoints that cross over."""

import json

import pytest

from paddle_compat import _attributes
from support import porting
from support.defaults import program_defaults

TRAPS_AND_ATTRIBUTES = f"""
import json, runpy
paddle = runpy.run_path({str(porting.TRAPS)!r}, run_name="__main__")["paddle"]
print(json.dumps([n for n in dir(paddle.create_parameter([1], "float32")) if n[0] != "_"]))
"""


@pytest.mark.parametrize("release", porting.RELEASES)
def test_the_recorded_traps_and_the_tables_of_attributes_are_paddles(release):
    printed = porting.in_paddle(release, "-c", TRAPS_AND_ATTRIBUTES)
    traps, names = map(json.loads, printed.splitlines()[-2:])
    porting.assert_same(traps, porting.recorded()[release])
    listed = _attributes.SAME | _attributes.SETTINGS
    assert len(names) > 400
    assert [name for name in names if name not in listed and not _attributes.differs(name)] == []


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
