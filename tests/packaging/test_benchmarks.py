"""The benchmarks compare like with like, and their tables say what was measured."""

import dataclasses

import pytest

from benchmarks import docs
from benchmarks.layers import cases, measure
from benchmarks.models import tables
from benchmarks.models.measure import LARGE, Result
from benchmarks.models.sides import Job
from parity.layers.cases import OPS


@pytest.mark.parametrize("name", cases.CASES)
def test_the_stock_expression_gives_our_result(name):
    assert set(measure.tasks(cases.CASES[name](2**12))) == {"ours", "torch"}


def test_one_that_does_not_is_refused():
    pair = cases.CASES["softmax"](2**12)
    with pytest.raises(AssertionError, match="not close"):
        measure.tasks(dataclasses.replace(pair, stock=lambda x: x.softmax(0)))


def test_every_function_and_layer_has_a_row():
    assert {op.rpartition(".")[2] for op in OPS} <= set(cases.CASES)


def det(paddle=5.0, literal=1.3, peak=100, large=1000):
    peaks = {"ours": peak, "literal": 100, LARGE: large}
    ratios = {"Paddle": paddle, "literal": literal}
    return Result(Job("ocr_det", "training"), {"ours": 0.25}, ratios, {}, peaks)


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (det(), "Every row meets its targets."),
        (det(paddle=4.9), "4.9 of Paddle, for a target of 5"),
        (det(literal=1.2), "1.20 of literal graph, for a target of 1.3"),
        (det(peak=101), "1.010 of the literal graph's memory"),
        (det(large=1100), "11.0 times the memory at 10 times the batch"),
    ],
)
def test_a_miss_is_named(result, text):
    assert tables.misses([result]).endswith(text)


def run(count=1, hardware="a CPU"):
    results = [dataclasses.asdict(det())]
    return {"torch": "2", "hardware": hardware, "count": count, "results": results}


def test_the_docs_get_the_figures_of_a_run():
    text = docs.page("Before\n<!-- training -->\nold\n<!-- end -->\nAfter", {"models": run()})
    assert text.startswith("Before\n<!-- training -->\n\n| Model |")
    assert text.endswith("| PP-OCRv4 det | 1x3x640x640 | 250 | 5.0 | 1.30 |\n\n<!-- end -->\nAfter")


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({"models": run(count=2)}, "did not finish: models"),
        ({"models": run(), "layers": run(hardware="another")}, "from several machines"),
    ],
)
def test_the_docs_take_no_mixed_or_partial_runs(found, message):
    with pytest.raises(ValueError, match=message):
        docs.page("", found)
