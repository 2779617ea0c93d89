"""Whether a port's answer is Paddle's, to rounding, or ours in a listed deviation."""

import math

import numpy as np

from parity.optimizers import BY_GLOBAL_NORM, BY_NORM, formulas, program
from parity.suite import Verdict

ROUNDINGS = 4  # of the largest element of a tensor
NUDGES = (-2, -1, 1, 2)
LOST_ROWS = "RMSProp with sparse rows out of order"
RESHAPED = "the shape of a clipped 0-D gradient"


def _dtypes_clipped(case):
    return {
        spec["value"].dtype.name
        for spec in case["parameters"]
        if formulas.dense_gradient(spec, 0) is not None and spec["attr"].get("need_clip", True)
    }


def _may_lose_rows(case, spec):
    """Paddle sorts a sparse gradient's rows only to merge repeats, but always bisects them."""
    rows = spec.get("rows", [])
    is_made_dense = case["weight_decay"] is not None or "regularizer" in spec["attr"]
    return not is_made_dense and len(set(rows)) == len(rows) and rows != sorted(rows)


def _deviation(case, answer):
    """Why Paddle's answer cannot be taken as it is, if the reason is one that we know."""
    op, options = case["op"], case.get("options", {})
    if op.startswith("optimizer."):
        return program.sparse_deviation(case)
    clip_norm = case["clip"] and case["clip"][1]
    if answer["status"] != "ok":
        if op == BY_NORM and clip_norm == 0:
            return "clipping by a norm of 0"
        if op == BY_NORM and "float64" in _dtypes_clipped(case):
            return "clipping float64 by norm"
    elif op == "RMSProp" and any(_may_lose_rows(case, spec) for spec in case["parameters"]):
        return LOST_ROWS
    elif not all(np.isfinite(array).all() for array in answer["arrays"]):
        if clip_norm == math.inf:
            return "an infinite clip_norm"
        if op == BY_GLOBAL_NORM and clip_norm == 0:
            return "a global norm and a limit of 0"
        if op == "RMSProp" and options.get("epsilon") == 0:
            return "RMSProp with no variance and no epsilon"
        if op == "RMSProp" and options.get("centered"):
            return "RMSProp's variance rounded below 0"
    elif op == BY_GLOBAL_NORM and any(
        (spec["value"].shape, array.shape) == ((), (1,))
        for spec, array in zip(case["parameters"], answer["arrays"], strict=True)
    ):
        return RESHAPED
    return None


def _expected(case, answer, deviation):
    """Every finite number of Paddle's stands, unless it lost a part of the gradient."""
    if deviation in (None, program.MADE_DENSE, program.COUNTS_EARLY):
        return answer.get("arrays")
    formula = formulas.expected(case)
    if deviation == LOST_ROWS:
        return formula
    return [
        np.where(np.isfinite(theirs), theirs, ours).reshape(ours.shape)
        for theirs, ours in zip(answer.get("arrays", formula), formula, strict=True)
    ]


def _gaps(these, those):
    return np.array(
        [abs(a.astype(np.float64) - b).max() for a, b in zip(these, those, strict=True)]
    )


def _noise(case, port, ours):
    """How far the answer moves when the rate changes by a rounding error.

    Steps can magnify one without limit, where a centered variance or a gradient cancels. Unlike
    torch's Adam, Paddle's computes 1 - beta2^t in the parameter's dtype, which loses digits.
    """
    nudge = float(np.finfo(ours[0].dtype).eps)
    if case["op"] == "param_groups" and case["optimizer"].startswith("Adam"):
        nudge /= 1 - case["options"].get("beta2", 0.999)
    nudged = (port.answer({**case, "lr": case["lr"] * (1 + k * nudge)}) for k in NUDGES)
    return np.max([_gaps(ours, other) for other in nudged], axis=0)


def judge(case, answer, ours, port):
    """`answer` is Paddle's, and `ours` the port's."""
    if case.get("options", {}).get("amsgrad") and "'amsgrad'" in answer.get("message", ""):
        return Verdict("absent")
    has_scalar = any(spec["value"].ndim == 0 for spec in case["parameters"])
    if has_scalar and "should have same dimension" in answer.get("message", ""):
        return Verdict("extended", notes=(RESHAPED,))  # 3.3.1 makes it 1-D, and then refuses it
    deviation = _deviation(case, answer)
    notes = (deviation,) if deviation else ()
    expected = _expected(case, answer, deviation)
    if expected is None:
        return Verdict("failed", f"only Paddle has no answer: {answer['message']}")
    kinds = [[f"{a.dtype}{list(a.shape)}" for a in arrays] for arrays in (ours, expected)]
    if kinds[0] != kinds[1]:
        return Verdict("failed", f"the results are {kinds[0]}, not {kinds[1]}", notes)
    # A global norm over both dtypes is only as precise as its float32 terms.
    eps = max(float(np.finfo(array.dtype).eps) for array in ours)
    sizes = [
        float(max(abs(array).max(), abs(spec["value"]).max()))
        for array, spec in zip(expected, case["parameters"], strict=True)
    ]
    units = np.maximum(eps * np.array(sizes), np.finfo(np.float64).tiny)
    gaps = _gaps(ours, expected)
    allowed = ROUNDINGS * units
    if case["optimizer"] and (gaps > allowed).any():
        allowed += ROUNDINGS * _noise(case, port, ours)
    with np.errstate(over="ignore"):
        error = float((gaps / units).max())
    errors = {"epsilons": error}
    if not (math.isfinite(error) and (gaps <= allowed).all()):
        return Verdict("failed", f"it is {error:.3g} epsilons off", notes, errors)
    if deviation:
        return Verdict("deviation", notes=notes)
    return Verdict("compared", errors=errors, identical=error == 0)


def judge_schedule(case, answer, ours):
    """Rates and state dicts must be equal to the last bit."""
    if answer["status"] != "ok":
        return Verdict("failed", f"only Paddle has no answer: {answer['message']}")
    for key in ("rates", "state"):
        if ours[key] != answer[key]:
            return Verdict("failed", f"its {key}: {ours[key]}, not {answer[key]}")
    if ours["resumed"] == answer["resumed"]:
        return Verdict("compared", errors={"epsilons": 0}, identical=True)
    is_unbroken = ours["resumed"] == answer["rates"][case["saved_at"] :]
    if case["op"] == "lr.CosineAnnealingWarmRestarts" and is_unbroken:
        return Verdict("deviation", notes=("resuming in the middle of a cycle",))
    return Verdict("failed", f"it resumes with {ours['resumed']}, not {answer['resumed']}")
