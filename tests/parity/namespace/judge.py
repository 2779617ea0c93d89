"""The verdict on one case, from Paddle's answer and ours."""

import numpy as np

from parity.suite import Verdict

# An array may differ by this many epsilons of its largest element, or of 1 if that is more.
BOUND = 64
# How many places apart two samples' quantiles may be: 1.5%, which is four standard errors.
QUANTILE_SLACK = 3


def _epsilons(got, expected):
    if got.dtype.kind not in "fc":
        return 0 if np.array_equal(got, expected) else np.inf
    finite = np.isfinite(expected)
    if not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return np.inf
    wanted = expected[finite].astype("complex128")
    # A huge value, such as a mask's, must not widen the bound for the rest.
    sizes = abs(wanted)
    unit = float(np.finfo(got.dtype).eps) * np.fmax(sizes, sizes[sizes < 1e4].max(initial=1))
    return float((abs(got[finite] - wanted) / unit).max(initial=0))


def _same_distribution(got, expected):
    inner = expected[QUANTILE_SLACK + 1 : -QUANTILE_SLACK - 1]
    lows, highs = got[1 : 1 + len(inner)], got[-1 - len(inner) : -1]
    rounding = 1e-6 * abs(inner)
    return bool(((lows <= inner + rounding) & (inner - rounding <= highs)).all())


def _compare(paddles, ours):
    if set(paddles) != set(ours):
        return Verdict("failed", f"Paddle gives {sorted(paddles)}, and we give {sorted(ours)}")
    worst = 0.0
    for name, expected in paddles.items():
        got = ours[name]
        if (got.shape, got.dtype) != (expected.shape, expected.dtype):
            return Verdict(
                "failed", f"{name} is {got.dtype}{got.shape}, not {expected.dtype}{expected.shape}"
            )
        if name.startswith("draws"):
            error = 0 if _same_distribution(got, expected) else np.inf
        else:
            error = _epsilons(got, expected)
        if not error <= BOUND:
            starts = [array.ravel()[:8].tolist() for array in (got, expected)]
            problem = f"{name} is {error:.3g} epsilons off: {starts[0]} for {starts[1]}"
            return Verdict("failed", problem)
        worst = max(worst, error)
    return Verdict("compared", errors={"epsilons": worst})


def judge(case, paddles, port):
    if paddles["status"] == "absent":
        return Verdict("absent")
    answers = {"Paddle": paddles, "paddle_compat": port.answer(case)}
    for side, answer in answers.items():
        if answer["status"] != ("refused" if case["is_refused"] else "ok"):
            return Verdict("failed", f"{side} {answer['status']}: {answer.get('message', '')}")
    if case["is_refused"]:
        return Verdict("refused")
    verdict = _compare(*(answer["arrays"] for answer in answers.values()))
    if verdict.kind == "compared" and case["source"] != case["paddles_source"]:
        return Verdict("deviation")
    return verdict
