"""Replays real Paddle's answers to the cases in tests/parity/namespace."""

import builtins
import functools
import inspect

import pytest

import paddle_compat as paddle
from parity.namespace import cases, replay


@pytest.mark.parametrize("number", ["2.6.2", "3.3.1"])
@pytest.mark.parametrize("family", cases.FAMILIES)
def test_matches_paddle(family, number):
    assert replay.failures(family, number) == []


ON_ANY_DEVICE = "attribute creation inplace io linalg logic manipulation math random search stat"


@pytest.mark.cuda
@pytest.mark.parametrize("family", ON_ANY_DEVICE.split())
def test_new_tensors_are_on_the_current_device(family):
    """Reading a result fails unless it is there. A seed's own numbers depend on the device."""
    assert (
        replay.failures(family, "2.6.2", "cuda", lambda case: "seed=" not in case["source"]) == []
    )


MODULES = """
    _legacy_C_ops amp autograd base.param_attr common_ops_import device device.cuda distributed
    distributed.fleet.utils distributed.parallel framework framework.io io jit linalg metric static
    static.amp utils utils.download
"""
# These need a GPU, a second process or a server, and the tests beside this one have those.
TESTED_OTHERWISE = """
    CUDAPlace ReduceOp all_gather all_reduce barrier broadcast get_weights_path_from_url
    init_parallel_env
"""
# What Paddle lacks, and what has a parity suite of its own.
OURS = """
    Block If L2Decay LoadedModel OptimizedBlock OptimizedModel While audit cmake_prefix_path compare
    decompositions get_version library_path load load_checkpoint load_model load_weights mul
    optimize recorder_path rules save save_checkpoint save_model save_weights set_version
    use_paddle_defaults
"""


def test_every_name_has_a_case():
    def member(path):
        return functools.reduce(lambda at, name: getattr(at, name, None), path.split("."), paddle)

    covered = {id(member(path)) for path in cases.covered_names()}
    paths = [name for name in vars(paddle) if not name.startswith("_")]
    paths += [f"{module}.{name}" for module in MODULES.split() for name in member(module).__all__]
    excused = {*TESTED_OTHERWISE.split(), *OURS.split()}
    lacking = [path for path in paths if not inspect.ismodule(member(path))]
    lacking = [path for path in lacking if id(member(path)) not in covered]
    assert [path for path in lacking if path.rpartition(".")[2] not in excused] == []


def test_a_star_import_hides_no_builtin_and_brings_no_new_module():
    modules = {name for name in paddle.__all__ if inspect.ismodule(getattr(paddle, name))}
    assert modules == {"nn", "optim", "optimizer", "regularizer"}
    assert {*paddle.__all__} & {*dir(builtins), "concat"} == {"concat"}
