"""Measures a port's answers against Paddle's, in units of what rounding alone would explain."""

from dataclasses import dataclass

import numpy as np

MEASURES = ("outputs", "gradients", "statistics")
CLOSE = 1e-4  # an error that needs no excuse
TIMES_NOISE = 5
ONE_TENSOR = 4  # how much further than all together a single tensor may be off
MOST_NOISE = 0.03  # beyond which a comparison would show nothing


@dataclass(frozen=True)
class Figure:
    error: float  # of all the tensors together
    excess: float  # the error over what is allowed, so at most 1 for a match
    problem: str


def _size(array):
    return float(np.sqrt(np.mean(np.square(array, dtype="d")))) if array.size else 0.0


def _errors(ours, theirs, reference):
    """By tensor, as a share of Paddle's root mean square.

    A gradient that should be zero, as a bias's before a BatchNorm, is all rounding. So no gradient
    counts as smaller than a tenth of the median one.
    """
    sizes = {key: _size(each) for key, each in reference.items()}
    are_gradients = next(iter(reference)).startswith("gradients")
    floor = np.median(list(sizes.values())) / 10 if are_gradients else 0
    return {
        key: _size(ours.get(key, 0) - np.asarray(theirs.get(key, 0), "d")) / (max(size, floor) or 1)
        for key, size in sizes.items()
    }


def _together(errors):
    return float(np.mean(list(errors.values())))


def measure(name, ours, theirs, rounded_otherwise=None, most_noise=MOST_NOISE):
    """None if neither has such answers.

    `rounded_otherwise()` gives `ours` with other rounding, and is called only if need be. Without
    it, rounding explains nothing beyond CLOSE.
    """
    ours, theirs = (
        {k: v for k, v in each.items() if k.startswith(name)} for each in (ours, theirs)
    )
    if not (ours or theirs):
        return None
    if name == "gradients" and theirs:  # zeros are left out, and rounding decides what is zero
        theirs = {key: np.zeros_like(each) for key, each in ours.items()} | theirs
        ours = {key: np.zeros_like(each) for key, each in theirs.items()} | ours
    if unpaired := sorted(ours.keys() ^ theirs.keys()):
        return Figure(np.inf, np.inf, f"only one side has {', '.join(unpaired[:3])}")
    for key, each in theirs.items():
        if (found := (ours[key].shape, ours[key].dtype)) != (each.shape, each.dtype):
            return Figure(np.inf, np.inf, f"{key} is {found}, not {each.shape, each.dtype}")
        if not np.isfinite(each).all():
            return Figure(np.inf, np.inf, f"Paddle's {key} is not finite, which is no test")

    errors = _errors(ours, theirs, theirs)
    if all(each <= CLOSE for each in errors.values()):
        return Figure(_together(errors), max(errors.values()) / CLOSE, "")
    if rounded_otherwise is None:
        worst = max(errors, key=lambda key: np.nan_to_num(errors[key], nan=np.inf))
        excess = np.nan_to_num(errors[worst] / CLOSE, nan=np.inf)
        return Figure(_together(errors), excess, f"{worst} off by {errors[worst]:.1e}")
    other = {k: v for k, v in rounded_otherwise().items() if k in ours and v.shape == ours[k].shape}
    noises = _errors(ours, ours | other, theirs)
    noise = _together(noises)
    if not noise <= most_noise:
        problem = f"rounding alone moves the {name} by {noise:.1e}, so the input is too small"
        return Figure(_together(errors), np.inf, problem)
    excesses = {
        key: error / max(CLOSE, ONE_TENSOR * TIMES_NOISE * max(noises[key], noise))
        for key, error in errors.items()
    }
    excesses[f"all {name}"] = _together(errors) / max(CLOSE, TIMES_NOISE * noise)
    worst = max(excesses, key=lambda key: np.nan_to_num(excesses[key], nan=np.inf))
    error = errors.get(worst, _together(errors))
    problem = f"{worst} off by {error:.1e}, where rounding explains {noises.get(worst, noise):.1e}"
    return Figure(_together(errors), np.nan_to_num(excesses[worst], nan=np.inf), problem)
