"""Times one side of an operator's row on request, in a process of its own."""

import torch

from benchmarks import measure, timing, worker
from benchmarks.cases import CASES
from benchmarks.rows import Row, Setting


def prepare(request: worker.Request) -> timing.Task:
    row = Row(request["case"], request["backward"], Setting(request["log2_elements"]), threads=1)
    case = CASES[row.case]
    operator = case.ours if request["is_ours"] else case.stock
    return measure.task(operator, measure.inputs(row, "cpu"), case.operands, row.backward)


if __name__ == "__main__":
    worker.serve(str(torch.__version__), prepare)
