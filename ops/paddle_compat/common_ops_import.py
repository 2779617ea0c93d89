"""What code with a branch for static graphs calls before it takes its eager branch."""

from typing import Any, NoReturn

from torch import Tensor as Variable

__all__ = ["LayerHelper", "Variable", "check_dtype", "check_type", "check_variable_and_dtype"]


class LayerHelper:
    """It can be made, but any use of it would build a static graph, and raises."""

    def __init__(self, layer_type: str, **arguments: Any) -> None:
        self.layer_type = layer_type

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"paddle_compat lacks LayerHelper.{name}, as it has no static graphs")


def check_type(*arguments: Any, **keywords: Any) -> None:
    """As in Paddle, these three check nothing in eager code."""


check_dtype = check_variable_and_dtype = check_type
