"""Runs a case of `optimizer` or `optimizer.lr` in a package, which is paddle or paddle_compat.

An "optimizer.NAME" case has the keys that __init__.py lists, with these changes:
    a regularizer or `weight_decay` may be ["L1Decay" or "L2Decay", its coefficient]
    clip      None, or a clipper's name and its arguments
    groups    None, or each group's options. A parameter's `group` is its index among them.
    A parameter's `decays` is the answer of the function that AdamW or Lamb asks about it.
    With `drifts`, a sparse gradient's rows move on by one in each step.

An "lr.NAME" case has:
    arguments  the scheduler's keywords. A dict is another scheduler, and a list that starts with
               "function" is the function x -> a / (1 + b * x).
    steps      the arguments of each call of `step`
    saved_at   the number of steps after which a second scheduler takes over the state dict
Its answer has the `rates`, that `state`, and the second scheduler's rates as `resumed`.
"""

MADE_DENSE = "a sparse gradient that Paddle's CPU mishandles, against its dense form"
COUNTS_EARLY = "lazy Adam, against Paddle's CPU with its step count mended"


def rows_at(spec, step):
    """In order, or Paddle loses some. The cases of `optim.RMSProp` show that."""
    if not spec.get("drifts"):
        return spec["rows"]
    return sorted((row + step) % len(spec["value"]) for row in spec["rows"])


def regularizer(package, given):
    return getattr(package.regularizer, given[0])(given[1]) if isinstance(given, list) else given


def param_attr(package, spec):
    attr = dict(spec["attr"])
    if "regularizer" in attr:
        given = attr["regularizer"]
        kind = given if isinstance(given, list) else ["L2Decay", given]
        attr["regularizer"] = regularizer(package, kind)
    return package.ParamAttr(**attr)


def learning_rate(package, case):
    rate, lr = case["lr"], package.optimizer.lr
    match case["schedule"]:
        case ["exponential", gamma]:
            return lr.ExponentialDecay(rate, gamma)
        case ["step", size, gamma]:
            return lr.StepDecay(rate, size, gamma)
        case ["warmup", steps, start]:
            return lr.LinearWarmup(rate, steps, start * rate, rate)
        case ["cosine", steps, floor]:
            return lr.CosineAnnealingDecay(rate, steps, floor * rate)
    return rate


def _with_objects(package, options):
    built = dict(options)
    if "weight_decay" in built:
        built["weight_decay"] = regularizer(package, built["weight_decay"])
    if built.get("grad_clip"):
        name, *limits = built["grad_clip"]
        built["grad_clip"] = getattr(package.nn, name)(*limits)
    return built


def optimizer(package, case, parameters, names, members):
    """Returns it and its scheduler. `members` are the parameters as the optimizer gets them."""
    specs = case["parameters"]
    options = {**case["options"], "grad_clip": case["clip"]}
    exempt = [place for place, spec in enumerate(specs) if not spec["decays"]]
    if case["optimizer"] != "Lamb":
        options["weight_decay"] = case["weight_decay"]
    elif exempt:
        options["exclude_from_weight_decay_fn"] = lambda p: any(p is parameters[i] for i in exempt)
    if case["optimizer"] == "AdamW" and exempt:
        options["apply_decay_param_fun"] = lambda name: name not in [names[i] for i in exempt]
    if case["groups"]:
        pairs = list(zip(members, specs, strict=True))
        members = [
            {"params": [each for each, spec in pairs if spec["group"] == number]}
            | _with_objects(package, group)
            for number, group in enumerate(case["groups"])
        ]
    rate = learning_rate(package, case)
    make = getattr(package.optimizer, case["optimizer"])
    made = make(learning_rate=rate, parameters=members, **_with_objects(package, options))
    return made, rate if case["schedule"] else None


def sparse_deviation(case):
    """Paddle crashes on a sparse gradient in three optimizers and in ClipGradByValue.

    Its CPU Adam takes one, but with the next step's bias correction, which its GPU kernel avoids.
    """
    if not any("rows" in spec for spec in case["parameters"]):
        return None
    if case["options"].get("lazy_mode"):
        return COUNTS_EARLY
    clips = [case["clip"], *(group.get("grad_clip") for group in case["groups"] or [])]
    by_value = any(clip and clip[0] == "ClipGradByValue" for clip in clips)
    is_mishandled = by_value or case["optimizer"] in ("Adam", "AdamW", "Adamax", "Adadelta")
    return MADE_DENSE if is_mishandled else None


def _argument(package, value):
    if isinstance(value, dict):
        return scheduler(package, value)
    if isinstance(value, list) and value[:1] == ["function"]:
        return lambda x: value[1] / (1 + value[2] * x)
    return value


def scheduler(package, case):
    arguments = {key: _argument(package, value) for key, value in case["arguments"].items()}
    return getattr(package.optimizer.lr, case["op"].removeprefix("lr."))(**arguments)


def _rates(made, steps):
    rates = [made()]
    for arguments in steps:
        made.step(*arguments)
        rates.append(made())
    return rates


def schedule(package, case):
    first, second, cut = scheduler(package, case), scheduler(package, case), case["saved_at"]
    before = _rates(first, case["steps"][:cut])
    state = first.state_dict()
    second.set_state_dict(state)
    after, resumed = (_rates(each, case["steps"][cut:]) for each in (first, second))
    return {"rates": before[:-1] + after, "state": state, "resumed": resumed}
