"""The port of traps.py against what real Paddle answered for the original."""

import json

import pytest

from support import porting
from support.defaults import program_defaults

RECORDED = porting.recorded()
ANSWERED = [
    (release, name)
    for release in porting.RELEASES
    for name, answer in RECORDED[release].items()
    if not (isinstance(answer, dict) and "refused" in answer)
]


@pytest.mark.parametrize(("release", "name"), ANSWERED)
def test_the_port_gives_paddles_answer(release, name, device):
    with program_defaults(device=device):
        traps = porting.run_ported(porting.TRAPS.read_text(), release)
        ours = json.loads(json.dumps(traps.plain(traps.CASES[name]())))
    porting.assert_same(ours, RECORDED[release][name])


def test_paddle_2_has_answered_every_case():
    with program_defaults():
        names = list(porting.run_ported(porting.TRAPS.read_text(), "2.6.2").CASES)
    assert names == [name for release, name in ANSWERED if release == "2.6.2"]
