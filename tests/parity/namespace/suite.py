from parity.namespace import cases, judge
from parity.namespace.port import Port
from parity.suite import Suite


class Namespace(Suite):
    families = tuple(f"namespace/{family}" for family in cases.FAMILIES)
    other_releases = ("3.0.0", "3.1.1", "3.2.2")
    measures = ("epsilons",)
    legend = f"An array may be {judge.BOUND} epsilons of its largest element off."
    seconds_to_answer = 30

    def cases(self, family):
        return cases.of(family.rpartition("/")[2])

    def verdict(self, number, case, paddles):
        return judge.judge(case, paddles, Port(self.options.version or number))

    def describe(self, case):
        return case["source"]
