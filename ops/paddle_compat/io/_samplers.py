"""The orders of samples. They draw from NumPy as Paddle's do, so its seed gives the same order."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from paddle_compat.distributed import get_rank, get_world_size


class Sampler:
    """A subclass yields indices from ``__iter__``."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source


class SequenceSampler(Sampler):
    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler):
    """``generator``, if given, yields the indices."""

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterator[int] | None = None,
    ) -> None:
        super().__init__(data_source)
        self.replacement, self._num_samples, self.generator = replacement, num_samples, generator

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            yield from itertools.islice(self.generator, len(self))
        else:
            yield from np.random.choice(len(self.data_source), len(self), self.replacement).tolist()

    def __len__(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples


class WeightedRandomSampler(Sampler):
    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        self.weights = np.array(weights.tolist() if hasattr(weights, "tolist") else weights, float)
        self.num_samples, self.replacement = num_samples, replacement

    def __iter__(self) -> Iterator[int]:
        shares = self.weights / self.weights.sum()
        return iter(np.random.choice(len(shares), len(self), self.replacement, shares).tolist())

    def __len__(self) -> int:
        return self.num_samples


def _checked_batch_size(size: int) -> int:
    if not isinstance(size, int) or size < 1:
        raise ValueError(f"paddle_compat.io: batch_size must be at least 1, but it is {size!r}")
    return size


class BatchSampler(Sampler):
    """Lists of indices, from a ``dataset`` or else from a ``sampler``."""

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None) or (shuffle and dataset is None):
            raise ValueError(
                "paddle_compat.io.BatchSampler: give a dataset, or else a sampler without shuffle"
            )
        if sampler is None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        self.sampler, self.drop_last = sampler, drop_last
        self.batch_size = _checked_batch_size(batch_size)

    def _batches(self, indices: Iterable[int]) -> Iterator[list[int]]:
        rest = iter(indices)
        while batch := list(itertools.islice(rest, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def _count(self, samples: int) -> int:
        return samples // self.batch_size if self.drop_last else -(-samples // self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        return self._batches(self.sampler)

    def __len__(self) -> int:
        return self._count(len(self.sampler))


class DistributedBatchSampler(BatchSampler):
    """The processes take whole batches in turn, and share the last ones evenly.

    Samples repeat until each process has as many. The seed of a shuffle is the epoch's number.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        self.dataset, self.shuffle, self.drop_last, self.epoch = dataset, shuffle, drop_last, 0
        self.batch_size = _checked_batch_size(batch_size)
        self.nranks = get_world_size() if num_replicas is None else num_replicas
        self.local_rank = get_rank() if rank is None else rank
        if not 0 <= self.local_rank < self.nranks:
            raise ValueError(
                f"paddle_compat.io.DistributedBatchSampler: there is no rank {self.local_rank} "
                f"among {self.nranks}"
            )
        self.num_samples = math.ceil(len(dataset) / self.nranks)
        self.total_size = self.num_samples * self.nranks

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        turn = self.batch_size * self.nranks
        for start in range(0, self.total_size, turn):
            mine = order[start : start + turn].reshape(self.nranks, -1)[self.local_rank]
            yield from self._batches(mine.tolist())

    def __len__(self) -> int:
        return self._count(self.num_samples)
