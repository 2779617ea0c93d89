"""A loaded model draws from torch's generator at every call, in every form that it takes."""

import copy
import math
import runpy

import numpy as np
import pytest
import torch

import paddle_compat
from paddle_compat._files.saved_model import SavedModel
from paddle_compat._models import source
from parity.converters import replay
from support import graphs, skips
from support.commands import run_command

X = torch.zeros(2, 3, dtype=torch.float64)


def folder_of(name, tmp_path):
    replay.unpack(f"random/{name}", tmp_path)
    return tmp_path / "random" / name / "model"


def draws_of(folder, *types):
    """The model that returns what its operators of these types draw."""
    operations = SavedModel("load_model", folder).program.operations
    outputs = [each.writes[0] for each in operations if each.type in types]
    return paddle_compat.load_model(folder, outputs=outputs)


def normal(x, mean=0, std=1):
    return (1 + np.vectorize(math.erf)((x - mean) / (std * math.sqrt(2)))) / 2


def assert_follows(draws, distribution):
    """The Kolmogorov-Smirnov test, which true draws fail once in a thousand times."""
    ordered = np.sort(draws.double().cpu().numpy().ravel())
    distance = np.abs(distribution(ordered) - np.arange(len(ordered)) / len(ordered)).max()
    assert distance < 1.95 / math.sqrt(len(ordered))


@pytest.mark.parametrize("release", ["2.6.2", "3.3.1"])
def test_distributions(tmp_path, release, device):
    torch.manual_seed(0)
    model = draws_of(folder_of(f"gaussian/{release}", tmp_path), "gaussian", "gaussian_random")
    _, standard, _, spread = model.to(device)(X.to(device))
    assert standard.device.type == torch.device(device).type
    assert_follows(standard, normal)
    assert_follows(spread, lambda x: normal(x, 1, 3))
    model = draws_of(folder_of(f"uniform/{release}", tmp_path), "uniform", "uniform_random")
    assert_follows(model.to(device)(X.to(device))[0], lambda x: (x - 1) / 3)


def test_a_truncated_gaussian_without_a_seed(tmp_path):
    folder = folder_of("old_seeded/2.6.2", tmp_path)
    with graphs.editing(folder / "model.pdmodel") as tree:
        (operation,) = graphs.operations(tree, "truncated_gaussian_random")
        graphs.set_attribute(operation, "seed", 0)
        graphs.set_attribute(operation, "shape", [5000])
    torch.manual_seed(0)
    draws = draws_of(folder, "truncated_gaussian_random")(X)
    assert_follows(draws, lambda x: (normal(x, 1, 2) - normal(-2)) / (normal(2) - normal(-2)))


def as_source(model, folder):
    source.write(model, folder / "source")
    return runpy.run_path(str(folder / "source/model.py"))["load"]()


FORMS = {
    "copy": lambda model, _: copy.deepcopy(model),
    "optimized": lambda model, _: paddle_compat.optimize(model),
    "source": as_source,
}
if skips.HAS_TORCHSCRIPT:
    FORMS["script"] = lambda model, _: torch.jit.script(paddle_compat.optimize(model))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["gaussian", "uniform", "randint"])
def test_each_call_draws_again_from_torchs_generator(tmp_path, kind, form):
    """These draws depend on no input, so they look like constants."""
    model = draws_of(folder_of(f"{kind}/3.3.1", tmp_path), kind)
    other = FORMS[form](model, tmp_path)
    torch.manual_seed(1)
    expected = [model(X) for _ in range(4)]  # TorchScript optimizes after its first calls
    torch.manual_seed(1)
    torch.testing.assert_close([other(X) for _ in range(4)], expected, rtol=0, atol=0)
    assert not all(map(torch.equal, *expected[:2]))


def test_a_seed_gives_the_same_draws_and_leaves_the_generator(tmp_path):
    model, state = (
        paddle_compat.load_model(folder_of("seeded/3.3.1", tmp_path)),
        torch.get_rng_state(),
    )
    torch.testing.assert_close(model(X), model(X), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)


def test_convert_checks_what_it_can_of_a_random_output(tmp_path, capfd):
    folder = folder_of("uniform/3.3.1", tmp_path)
    with graphs.editing(folder / "model.json") as tree:
        drawn = graphs.operations(tree, "uniform")[0]["O"][0]["%"]
        first, second, *_ = graphs.operations(tree, "fetch")
        first["I"] = [{"%": drawn}]
        second["I"] = [{"%": graphs.operations(tree, "data")[0]["O"][0]["%"]}]
    printed = run_command(capfd, "convert", folder, tmp_path / "out")
    assert "'uniform_0.out_0' is random" in printed
    assert "'x0' is random" not in printed
