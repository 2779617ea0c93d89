"""Every registered schema has a kind and a row of samples, and the default kind is safe."""

import re

import pytest
import torch
from torch.overrides import TorchFunctionMode

from paddle_compat._registry import ALL_OPERATORS, OPERATORS, Kind, Role
from paddle_compat._torch import jagged, vmap
from parity.layers import cases as layer_cases
from parity.layers.port import Port
from parity.layers.replay import recorded
from support import process, saved, stored
from support.calls import OurCalls
from support.opaque import RUNNING_SUM
from support.samples import ROWS

pytestmark = pytest.mark.every_torch

PUBLIC = [each for each in ALL_OPERATORS if not each.name.startswith("_")]
INSIDE_COMPOSITES = {"straight_through", "straight_through_grad", "warpctc", "warpctc_grad"}
OF_DETECTORS = {  # whose tests are test_detection.py, test_proposals.py and test_regions.py
    *("prior_box", "density_prior_box", "anchor_generator", "box_coder", "box_clip"),
    *("iou_similarity", "matrix_nms", "nms", "roi_pool", "deformable_conv", "sample_points"),
    *("generate_proposals", "distribute_fpn_proposals", "collect_fpn_proposals"),
}
OF_DETECTORS_WITHOUT_COMPOSITES = {
    *("matrix_nms_survivors", "greedy_survivors", "roi_pool_indices", "sample_points_grad"),
    *("roi_align", "roi_align_grad", "psroi_pool", "psroi_pool_grad"),
}
# Only loaded models call these. Their tests are test_detection.py, test_sequences.py,
# test_activations.py, test_epilogue.py, test_fused.py and those of the converters.
OF_SAVED_MODELS = {
    *("abs_max", "dequantize", "fake_quantize", "observe_scale", "quantize"),
    *OF_DETECTORS,
    *OF_DETECTORS_WITHOUT_COMPOSITES,
    *("yolo_box", "multiclass_nms3", "nms_survivors", "gru", "lstm", "crf_decoding"),
    *("conv3d", "conv3d_transpose", "avg_pool3d", "max_pool3d", "max_pool3d_with_mask"),
    *("hardshrink", "gather_tree", "temporal_shift", "spectral_norm", "seeded_draws"),
    *stored.FUSED,
}


def test_every_schema_has_a_record():
    records = {(f"paddle_compat::{each.name}", each.overload) for each in PUBLIC}
    assert {(schema.name, schema.overload_name) for schema in saved.schemas()} == records


def schemas_in(folder):
    """The operators whose schemas stand in its source files."""
    text = "".join(path.read_text() for path in (process.ROOT / folder).rglob("*.*"))
    return set(re.findall(r'"\(?(\w+)(?:\.\w+)?\(Tensor', text))


def test_a_search_for_an_operators_name_finds_its_schema():
    assert schemas_in("csrc") >= {e.name for e in ALL_OPERATORS if e.role is not Role.INPLACE}


def test_no_new_fusion_has_a_public_name():
    assert {name for name in schemas_in("csrc/fused") if name[0] != "_"} == stored.FUSED


def test_every_operator_is_called_by_a_full_row_of_its_kind():
    kinds = {}
    for row in (row for row in ROWS if not row.formula_only):
        with OurCalls() as seen:
            row.check(row.tensors(row.arrays(), "cpu"))
            if row.has_inplace:
                row.inplace(*row.tensors(row.arrays(), "cpu", requires_grad=False))
        kinds.update({func: Kind(row.kind) for func, _, _ in seen.calls})
    without_rows = INSIDE_COMPOSITES | OF_SAVED_MODELS
    assert kinds == {e.op: e.kind for e in OPERATORS if e.name not in without_rows}


@pytest.mark.slow
def test_the_layers_samples_reach_every_other_operator():
    names = set()

    class Calls(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if str(function).startswith("paddle_compat."):
                names.add(str(function).split(".")[1])
            return function(*args, **kwargs or {})

    for op in layer_cases.OPS:
        for case, _ in recorded("2.6.2", op)[:20]:
            with Calls(), OurCalls() as inner:
                Port().answer(case)
            names |= {str(func).split(".")[1] for func, _, _ in inner.calls}
    composites = {each.name for each in PUBLIC if each.kind is Kind.COMPOSITE}
    # The two ranks of test_distributed.py call the one that is missing.
    assert (composites | INSIDE_COMPOSITES) - OF_SAVED_MODELS - names == {"batch_norm_by"}


def test_every_out_of_place_operator_has_a_composite():
    without = {e.name for e in OPERATORS if (e.composite is None) != (e.role is Role.INPLACE)}
    without -= OF_DETECTORS_WITHOUT_COMPOSITES
    # The work of these depends on their arguments' values, or needs Paddle's own generator.
    assert without == {"warpctc", "warpctc_grad", "nms_survivors", "crf_decoding", "seeded_draws"}


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_the_default_kind_under_vmap():
    vmap.register([RUNNING_SUM])
    assert RUNNING_SUM.kind is Kind.OPAQUE
    assert torch.vmap(RUNNING_SUM.op)(torch.ones(2, 3)).tolist() == [[1, 2, 3]] * 2


def test_the_default_kind_refuses_jagged_tensors():
    x = torch.nested.nested_tensor_from_jagged(torch.ones(3, 2), torch.tensor([0, 1, 3]))
    jagged.register([RUNNING_SUM])
    with pytest.raises(RuntimeError, match="_running_sum: jagged tensors are not supported"):
        RUNNING_SUM.op(x)
