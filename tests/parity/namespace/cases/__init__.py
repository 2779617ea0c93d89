"""Reads the families' tables."""

import ast
import functools
import importlib
import pkgutil
import re

FAMILIES = [module.name for module in pkgutil.iter_modules(__path__)]
_ROOTS = {"paddle": "", "nn": "nn.", "F": "nn.functional."}


def names_in(source):
    """The names under `paddle` that the source uses, such as "nn.functional.relu", in its order."""
    paths = re.findall(r"(?<![\w.])(paddle|nn|F)\.([\w.]+)", source)
    return [_ROOTS[root] + rest for root, rest in paths]


def _case(line):
    tags, text = re.fullmatch(r"(?:\[((?:\d\.\d|refused| )+)\] )?(.*)", line).groups()
    tags = (tags or "").split()
    source, _, paddles = text.partition(" => ")
    ast.parse(source)  # a slip of the pen must not pass for a refusal
    return {
        "op": names_in(source)[0],
        "source": source,
        "paddles_source": paddles or source,
        "releases": [tag for tag in tags if tag != "refused"],
        "is_refused": "refused" in tags,
    }


@functools.cache
def of(family):
    text = importlib.import_module(f"{__name__}.{family}").CASES
    lines = re.sub(r"\n +", " ", text).splitlines()
    return [_case(line) for line in lines if line and not line.startswith("#")]


def applies(case, number):
    return not case["releases"] or number.rpartition(".")[0] in case["releases"]


def covered_names():
    """Those that some case uses and that Paddle answers, with the modules that lead to them."""
    answered = [case for family in FAMILIES for case in of(family) if not case["is_refused"]]
    paths = [name.split(".") for case in answered for name in names_in(case["source"])]
    return {".".join(path[:end]) for path in paths for end in range(1, len(path) + 1)}
