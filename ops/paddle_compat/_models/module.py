"""What `load_model` and `optimize` return."""

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import fx

from paddle_compat._models import pickling
from paddle_compat._models.flat_weights import flatten_recurrent_layers
from paddle_compat._models.generated import PICKLED_GRAPH, STAND_IN, Fusing, Optimized
from paddle_compat._torch.traced_sizes import TracedSizes


class LoadedModel(Fusing):
    """A saved Paddle model. `print(model.code)` shows what it computes.

    Attributes:
        paddle_names: Paddle's name for each key of the state dict.
        paddle_variables: Paddle's variable for each of those names, and for any that the files
            list as left out of the export.
        checkpoint_keys: For each key that `load_weights` matched, and that `save_weights` gives
            back: its name in `paddle_names`, and its variable in the checkpoint.
        input_names: The argument of `forward` for each of Paddle's inputs, in order.
        output_names: Paddle's variable for each result.
    """

    paddle_names: dict[str, str]
    paddle_variables: dict[str, str]
    checkpoint_keys: dict[str, tuple[str, str]]
    input_names: dict[str, str]
    output_names: list[str]

    # The plain graph is not synchronised, so a model that is must not train by it.
    _SYNCHRONIZED_FORWARD: ClassVar[str] = """\
if not torch.jit.is_scripting():
    if self._runs_fused({inputs}) or any(each.training for each in self.modules()):
        return self._fused_forward({inputs})
elif self.training:
    raise RuntimeError("TorchScript cannot synchronise BatchNorms; train the model itself")
return self._plain_forward({inputs})
"""
    if TYPE_CHECKING:  # TorchScript would try to compile the annotations
        _original: SimpleNamespace | None
        _as_loaded: SimpleNamespace | None
        _grids: dict[str, SimpleNamespace] | None
    _original = _as_loaded = None  # for `save_model`: see _files/original.py, and edits.py
    _grids = None  # of the weights that are stored as levels; see Note [Quantised models]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Also takes an input by a name of Paddle's that is no name in Python."""
        kwargs = {self.input_names.get(name, name): value for name, value in kwargs.items()}
        if not torch.jit.is_tracing():
            return super().__call__(*args, **kwargs)
        with TracedSizes():
            return super().__call__(*args, **kwargs)

    def add_module(self, name: str, module: torch.nn.Module | None) -> None:
        """torch's `convert_sync_batchnorm` ends by putting its layer in the stand-in's place."""
        if name == STAND_IN and isinstance(module, torch.nn.SyncBatchNorm):
            getattr(self, STAND_IN).synchronize(module.process_group)
        else:
            super().add_module(name, module)

    def recompile(self) -> fx.graph.PythonCode:
        """It also runs after `optimize`, a deep copy and unpickling, which make new tensors."""
        code = super().recompile()
        flatten_recurrent_layers(self)
        return code

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        """What `to`, `cuda` and `half` call."""
        super()._apply(*args, **kwargs)
        flatten_recurrent_layers(self)
        return self

    def _fuse(self, graph: fx.Graph) -> None:
        from paddle_compat._models import batch_norms

        if not hasattr(self, STAND_IN) and batch_norms.statistics(self):
            self.add_module(STAND_IN, batch_norms.StandIn(self))
        if hasattr(self, STAND_IN):
            getattr(self, STAND_IN).take_over(graph, STAND_IN)
            getattr(self, STAND_IN).join_blocks()
        super()._fuse(graph)


class OptimizedModel(Optimized, LoadedModel):
    """A loaded model whose weights have been folded together, so that it can only infer."""


# Pickles of 0.3.0 import the names below from this file. They held the fused graph.

_Result = SimpleNamespace
prepacked_conv2d = "ops.paddle_compat.fused_conv2d"


def _restore(rows: list[pickling.Row], kind: type[LoadedModel] = LoadedModel) -> LoadedModel:
    """pickle calls `__setstate__` next."""
    from paddle_compat._models import rewrites

    model, graph = kind(), pickling.from_rows(rows)
    rewrites.rewrite(model, graph, rewrites.UNFUSING)
    vars(model)[PICKLED_GRAPH] = pickling.to_rows(graph)
    return model
