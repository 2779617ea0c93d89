import gc

import paddle_compat
from parity.optimizers import cases, judge, program, program_cases
from parity.optimizers.port import Port, Program
from parity.suite import Suite

EACH = 360  # seeded cases for each function of `optim`
EACH_OPTIMIZER = 60
EACH_SCHEDULER = 20


class Optimizers(Suite):
    families = ("optimizers", "optimizer_classes", "schedulers")
    measures = ("epsilons",)
    legend = (
        f"A tensor may be {judge.ROUNDINGS} epsilons of its largest element off, plus for an "
        f"optimizer\n{judge.ROUNDINGS} times the effect of a rounding error in its rate. "
        "A scheduler must be exact."
    )

    def __init__(self, options, paddles):
        super().__init__(options, paddles)
        gc.freeze()  # an optimizer with groups looks through all other objects for their layers

    def cases(self, family):
        if family == "optimizer_classes":
            return program_cases.optimizers(self.count(EACH_OPTIMIZER), self.options.seed)
        if family == "schedulers":
            return program_cases.schedulers(self.count(EACH_SCHEDULER), self.options.seed)
        return cases.fixed() + cases.seeded(self.count(EACH), self.options.seed)

    def verdict(self, number, case, paddles):
        if case["op"].startswith("lr."):
            return judge.judge_schedule(case, paddles, program.schedule(paddle_compat, case))
        port = Program() if case["op"].startswith("optimizer.") else Port()
        return judge.judge(case, paddles, port.answer(case), port)

    def describe(self, case):
        specs = case.get("parameters", [])
        tensors = [f"{p['value'].dtype}{list(p['value'].shape)}" for p in specs]
        settings = [f"{key}={case[key]}" for key in case if key not in ("op", "parameters")]
        return f"{case['op']}({', '.join(tensors + settings)})"
