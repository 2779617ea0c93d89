"""Loaded models, layers and recordings that were saved with 0.3.0 or later still work."""

import pytest
import torch

from support import saved, skips, small_ports
from support.saved import LOADED

FOLDERS = [each for each in sorted(saved.FOLDER.iterdir()) if each.name not in ("0.1.0", "0.2.0")]
each_release = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def test_there_are_samples():
    assert "0.3.0" in [folder.name for folder in FOLDERS]


@each_release
def test_a_pickled_model(folder):
    model = torch.load(folder / "loaded.pt", weights_only=False)
    LOADED.assert_outputs_match(model)
    LOADED.assert_step_matches(model.train())


@each_release
def test_a_state_dict(folder):
    model = LOADED.load()
    for tensor in model.state_dict().values():
        tensor.zero_()
    model.load_state_dict(torch.load(folder / "loaded_state.pt"))
    LOADED.assert_outputs_match(model)


@each_release
def test_a_pickled_optimized_model(folder):
    model = torch.load(folder / "optimized.pt", weights_only=False)
    LOADED.assert_outputs_match(model)
    with pytest.raises(RuntimeError, match="for inference only"):
        model.train()


@skips.needs_torchscript
@each_release
def test_a_scripted_model(folder):
    model = torch.jit.load(folder / "loaded_script.pt")
    LOADED.assert_outputs_match(model)
    LOADED.assert_step_matches(model.train())


@each_release
def test_an_exported_model(folder):
    LOADED.assert_outputs_match(torch.export.load(folder / "loaded.pt2").module())


@each_release
def test_a_recording_and_its_pickled_port(folder):
    port = torch.load(folder / "port.pt", weights_only=False)
    assert small_ports.compare(small_ports.vision(port, folder)).ok
    assert not small_ports.compare(small_ports.vision(port, folder, clip=0.1)).ok
