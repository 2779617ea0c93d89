"""The best path through a table of scores, in ONNX."""

import torch
from torch import Tensor

from paddle_compat._torch import private


def best_paths(
    emission: Tensor, transition: Tensor, start: Tensor, stop: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """Viterbi's algorithm: each sequence's best score, and its tags, padded with 0.

    `emission` is [sequence, step, tag], and `transition` [from, to]. Of equal tags the first wins.
    """
    lengths = lengths.long().unsqueeze(1)
    steps = torch.arange(emission.size(1), device=emission.device)

    def forwards(
        step: Tensor, scores: Tensor, sources: Tensor, *constants: Tensor
    ) -> tuple[Tensor, ...]:
        lengths, emission, transition = constants
        best, source = (scores.unsqueeze(2) + transition).max(1)
        reached = best + emission.index_select(1, step)[:, 0]
        scores = torch.where(step < lengths, reached, scores)
        return step + 1, scores, sources.index_put((step,), source.unsqueeze(0))

    def backwards(
        step: Tensor, tag: Tensor, path: Tensor, *constants: Tensor
    ) -> tuple[Tensor, ...]:
        lengths, sources, steps = constants
        is_inside = step < lengths
        path = torch.where(is_inside & (steps == step), tag, path)
        tag = torch.where(is_inside, sources.index_select(0, step)[0].gather(1, tag), tag)
        return step - 1, tag, path

    sources = steps.new_zeros(emission.size(1), emission.size(0), emission.size(2))
    end, scores, sources = private.while_loop(
        lambda step, _scores, _sources, lengths, *_: (step < lengths).any(),
        forwards,
        (steps.new_ones(1), emission[:, 0] + start, sources),
        (lengths, emission, transition),
    )
    best, tag = (scores + stop).max(1, keepdim=True)
    state = (end - 1, tag, steps.new_zeros(emission.shape[:2]))
    results = private.while_loop(
        lambda step, *_: step[0] >= 0, backwards, state, (lengths, sources, steps)
    )
    return best[:, 0], results[2]


def crf_decoding(
    x: Tensor, transition: Tensor, offsets: Tensor | None, lengths: Tensor | None
) -> Tensor:
    if lengths is None or offsets is not None:
        raise NotImplementedError("ONNX has no batches of sequences; pad them, and give lengths")
    table = transition.to(x.dtype)
    return best_paths(x, table[2:], table[0], table[1], lengths)[1]
