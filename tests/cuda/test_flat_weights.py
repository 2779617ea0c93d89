"""On a GPU, each recurrent layer of a loaded model has its weights in one buffer."""

import copy
import operator
import pickle
import warnings

import pytest
import torch

import paddle_compat
from paddle_compat._models import formulas
from parity.converters import replay
from support import models, skips

pytestmark = pytest.mark.cuda

ROUTES = {
    "moved": lambda model: model,
    "cast": lambda model: model.half(),
    "inside another": lambda model: torch.nn.Sequential(model.cpu()).cuda()[0],
    "copied": copy.deepcopy,
    "unpickled": lambda model: pickle.loads(pickle.dumps(model)),
    "optimized": paddle_compat.optimize,
    "optimized, then moved": lambda model: paddle_compat.optimize(model.cpu()).cuda(),
    "moved in inference mode": torch.inference_mode()(lambda model: model.cpu().cuda()),
}


def recorded(name, folder):
    replay.save(replay.answers("recurrent")[f"recurrent/{name}/2.6.2"], folder)
    return replay.Recorded(folder)


def offsets(model):
    """For each layer, where its weights start in the storage of the first."""
    for node in model.graph.find_nodes(op="call_function", target=formulas.recurrent_layer):
        weights = [operator.attrgetter(each.target)(model) for each in node.args[2]]
        start = weights[0].untyped_storage().data_ptr()
        yield [(each.data_ptr() - start) // each.element_size() for each in weights]


@pytest.mark.parametrize("route", ROUTES)
def test_the_matrices_come_first_and_then_the_biases(route, tmp_path):
    model = ROUTES[route](recorded("LSTM", tmp_path).module().cuda())
    # Four gates of 2 units, in two directions. The first layer takes 2 features, and the second 4.
    assert list(offsets(model)) == [
        [0, 16, 64, 72, 32, 48, 80, 88],
        [0, 32, 96, 104, 48, 80, 112, 120],
    ]


def test_the_state_and_the_saved_files_do_not_change(tmp_path):
    model = recorded("LSTM", tmp_path).module()
    state, parameters = copy.deepcopy(model.state_dict()), list(model.parameters())
    paddle_compat.save_model(model, tmp_path / "cpu/model")
    paddle_compat.save_model(model.cuda(), tmp_path / "cuda/model")
    assert models.files_in(tmp_path / "cuda") == models.files_in(tmp_path / "cpu")
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0, check_device=False)
    assert all(map(operator.is_, model.parameters(), parameters))


@pytest.mark.parametrize(
    "name",
    [
        "SimpleRNN",
        pytest.param("LSTM", marks=pytest.mark.not_simulated(skips.NO_RNN)),
        pytest.param("GRU", marks=pytest.mark.not_simulated(skips.NO_RNN)),
    ],
)
def test_paddles_gradients_come_with_no_warning(name, tmp_path):
    case = recorded(name, tmp_path)
    model, run = case.module(), case.runs[0]
    parameters = [case.find(model, array) for array in case.parameters]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        outputs = model.cuda()(*(each.cuda() for each in case.arguments(run)))
    replay.backward([each.cpu() for each in outputs])
    for parameter, expected in zip(parameters, run["parameter_gradients"], strict=True):
        case.compare("a gradient", parameter.grad.cpu(), expected)
