"""Each converter against the answers of Paddle that tests/parity/converters has recorded."""

import pytest

from paddle_compat._files import pir, program_desc
from paddle_compat._files.blocks import walk
from paddle_compat._models import converters, table  # noqa: F401 (the converters fill the table)
from parity import recording
from parity.converters import FAMILIES, replay
from support import skips

ANSWERS = {name: answer for each in FAMILIES for name, answer in replay.answers(each).items()}
NAMES = sorted(ANSWERS)
# The newest release of each case that loads.
NEWEST = {name.rpartition("/")[0]: name for name in NAMES if not ANSWERS[name]["raises"]}
# Only Paddle's GPU builds can save these, so test_edited_layers.py and test_gpu_only.py write them
# into real files.
IN_EDITED_FILES = {"depthwise_conv2d_bias", "depthwise_conv3d_bias", "sync_batch_norm"}
IN_EDITED_FILES |= {"flash_attn", "rms_norm", "top_p_sampling"}
IN_EDITED_FILES |= {"partial_concat", "partial_sum"}  # in PIR, which has them only by translation


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """From FAMILY/CASE/RELEASE to the case, whose files are written only then."""
    folder = tmp_path_factory.mktemp("converters")

    def unpack(name):
        replay.save(ANSWERS[name], folder / name)
        return replay.Recorded(folder / name)

    return unpack


@pytest.mark.parametrize("name", NAMES)
def test_as_in_paddle(recorded, name):
    recorded(name).check()


@pytest.mark.slow
@pytest.mark.parametrize("name", NEWEST.values())
def test_pickled_optimized_and_scripted(recorded, name):
    for check in recorded(name).other_checks():
        check()


@pytest.mark.slow
@skips.needs_torchscript
@pytest.mark.parametrize(
    "name", ["resampling/interpolate_like", "resampling/pad_dynamic", "windows/conv2d_transpose"]
)
def test_a_trace_follows_sizes_that_vary(recorded, name):
    recorded(f"{name}/2.6.2").check_trace()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["reductions/arg", "resampling/pad", "windows/MaxPool2D_mask", "windows/avg_pool2d"]
)
def test_onnx_follows_sizes_that_vary(recorded, name):
    recorded(f"{name}/3.3.1").check_onnx()


def program_of(answer):
    """Straight from the graph's bytes, which is much faster than through files."""
    readers = {"model.json": pir, "model.pdmodel": program_desc, "__model__": program_desc}
    (name,) = readers.keys() & answer["files"].keys()
    return readers[name].read(answer["files"][name].tobytes())


def test_every_converter_is_tested():
    untested = {(each, name) for each, names in table.CONVERTERS.items() for name in names}
    assert untested
    for program in (program_of(answer) for answer in ANSWERS.values() if not answer["raises"]):
        for operation in walk(program.needed_for(program.outputs)):
            names = (operation.type, operation.type.removesuffix("_"))  # PIR's in-place mark
            untested -= {(program.format, name) for name in names}
    assert {name for _, name in untested} == IN_EDITED_FILES


def test_every_recording_has_a_family():
    files = (recording.FOLDER / "converters").iterdir()
    assert sorted(path.name.removesuffix(".jsonl.xz") for path in files) == FAMILIES
