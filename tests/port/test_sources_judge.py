"""The judge of `python -m parity sources` finds planted differences."""

import numpy as np
import pytest

from parity.sources import judge

RANDOM = np.random.default_rng(0)
PADDLES = {f"gradients/{n}": RANDOM.normal(size=50) for n in range(40)}
FIRST = PADDLES["gradients/0"]


def jittered(size):
    return {key: each * (1 + size * RANDOM.normal(size=50)) for key, each in PADDLES.items()}


@pytest.mark.parametrize(
    "wrong", [FIRST * 1.001, FIRST * np.nan, FIRST[1:], FIRST.astype("f"), None]
)
@pytest.mark.parametrize("noise", [None, lambda: jittered(1e-6)])
def test_one_wrong_gradient_among_many_is_found(wrong, noise):
    ours = {
        key: each for key, each in (PADDLES | {"gradients/0": wrong}).items() if each is not None
    }
    other = noise and (lambda: noise() | {"gradients/0": ours.get("gradients/0", 0 * FIRST)})
    assert judge.measure("gradients", ours, PADDLES, other).excess > 1


@pytest.mark.parametrize(("noise", "matches"), [(1e-5, False), (1e-3, True), (0.1, False)])
def test_noise_excuses_only_errors_of_its_own_size(noise, matches):
    ours = jittered(1e-3)
    other = {key: each + jittered(noise)[key] - PADDLES[key] for key, each in ours.items()}
    assert (judge.measure("gradients", ours, PADDLES, lambda: other).excess <= 1) == matches
