"""The raw operators that PaddleDetection and PaddleSeg call, having found no function for them.

Each takes its tensors, and then its attributes as names and values in turn. An attribute that we do
not know raises.
"""

from typing import Any

from torch import Tensor

from paddle_compat import _direct
from paddle_compat._defaults import release
from paddle_compat.tensor import _formulas

__all__ = ["anchor_generator", "argsort", "box_coder", "matrix_nms", "multiclass_nms3", "prior_box"]


def _keywords(attributes: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(attributes[::2], attributes[1::2], strict=True))


def argsort(x: Tensor, *attributes: Any) -> tuple[Tensor, Tensor]:
    """The sorted values, and their indices."""
    keywords: dict[str, Any] = {"axis": -1, "descending": False, **_keywords(attributes)}
    return _formulas.stable_sort(x, **keywords)


def anchor_generator(x: Tensor, *attributes: Any) -> Any:
    return _direct.anchor_generator(x, **_keywords(attributes))


def box_coder(
    prior_box: Tensor, prior_box_var: Tensor | None, target_box: Tensor, *attributes: Any
) -> Tensor:
    return _direct.box_coder(prior_box, prior_box_var, target_box, **_keywords(attributes))


def prior_box(input: Tensor, image: Tensor, *attributes: Any) -> Any:
    return _direct.prior_box(input, image, **{"max_sizes": []} | _keywords(attributes))


def matrix_nms(bboxes: Tensor, scores: Tensor, *attributes: Any) -> Any:
    return _direct.matrix_nms(bboxes, scores, **_keywords(attributes))


def multiclass_nms3(
    bboxes: Tensor, scores: Tensor, rois_num: Tensor | None, *attributes: Any
) -> Any:
    keywords = _keywords(attributes)
    return _direct.multiclass_nms3(bboxes, scores, rois_num, **keywords, version=release())
