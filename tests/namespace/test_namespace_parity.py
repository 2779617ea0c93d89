"""Replays real Paddle's answers to the cases in tests/parity/namespace."""

import pytest

from parity.namespace import cases, replay


@pytest.mark.parametrize("number", ["2.6.2", "3.3.1"])
@pytest.mark.parametrize("family", cases.FAMILIES)
def test_matches_paddle(family, number):
    assert replay.failures(family, number) == []
