import os

import pytest
import torch
from hypothesis import HealthCheck, settings

from support import skips
from support.operators import Operator

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def seeded_torch():
    torch.manual_seed(0)


# What `--subset` runs. Of the operators, one row for each way in which one meets torch.
SUBSET_ROWS = {"clip-tensors", "atan2", "lerp-number", "mul-1-1", "leaky_relu", "max-2.6"}
# In test_layer_contract.py, these. Its tests that take every function at once all run.
SUBSET_LAYERS = {"gather", "conv2d", "batch_norm", "interpolate", "ctc_loss", "BatchNorm2D"}
# The files whose subject is not torch are left out.
OUTSIDE_SUBSET = {
    "test_audit_command",
    "test_bad_files",
    "test_bad_models",
    "test_benchmarks",
    "test_compare_files",
    "test_formats",
    "test_instruction_sets",
    "test_mutations",
    "test_parity",
    "test_port",
    "test_properties",
    "test_reliability",
}


def pytest_addoption(parser):
    parser.addoption("--subset", action="store_true", help="what another torch is likely to break")


def _is_in_subset(item):
    row = item.callspec.params.get("op") if hasattr(item, "callspec") else None
    if isinstance(row, Operator) and str(row) not in SUBSET_ROWS:
        return False
    if row and item.path.stem == "test_layer_contract":
        return row.rpartition(".")[2] in SUBSET_LAYERS
    return item.path.stem not in OUTSIDE_SUBSET


def pytest_collection_modifyitems(config, items):
    if config.getoption("subset"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_in_subset(item)])
        items[:] = filter(_is_in_subset, items)
    for item in items:
        if item.get_closest_marker("cuda"):
            item.add_marker(skips.needs_gpu)
            for mark in item.iter_markers("not_simulated"):
                item.add_marker(pytest.mark.skipif(skips.SIMULATED, reason=mark.args[0]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and not hasattr(report, "wasxfail"):
        _refuse_unexpected_skip(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.skipped:
        _refuse_unexpected_skip(report)
    return report


def _refuse_unexpected_skip(report):
    reason = report.longrepr[2].removeprefix("Skipped: ")
    if os.environ.get("CI") and reason not in skips.EXPECTED_IN_CI:
        report.outcome = "failed"
        report.longrepr = f"CI does not expect this skip: {reason}"
