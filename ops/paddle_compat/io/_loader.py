"""The loader: torch's workers, with Paddle's batches, on the current device."""

import functools
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from paddle_compat import _arrays, _defaults
from paddle_compat._arguments import unsupported
from paddle_compat.device import as_device
from paddle_compat.io._samplers import BatchSampler


class TensorDataset(data.TensorDataset):
    def __init__(self, tensors: Sequence[Tensor]) -> None:
        super().__init__(*tensors)


def _stacked(samples: Sequence[Any]) -> Any:
    """Stacks each field. Python's floats give float64, and strings a list."""
    first = samples[0]
    if isinstance(first, Tensor):
        return torch.stack(list(samples))
    if isinstance(first, (np.ndarray, np.generic, numbers.Number)):
        return np.stack(samples)
    if isinstance(first, (str, bytes)):
        return list(samples)
    if isinstance(first, Mapping):
        return {key: _stacked([each[key] for each in samples]) for key in first}
    if isinstance(first, Sequence):
        return [_stacked(field) for field in zip(*samples, strict=True)]
    raise TypeError(f"paddle_compat.io.DataLoader: cannot stack a {type(first).__name__}")


def _with_tensors(batch: Any, device: torch.device | None, copy: bool = False) -> Any:
    """The batch, with each array as a tensor."""
    if isinstance(batch, np.ndarray):
        batch = _arrays.to_tensor(batch)
    if isinstance(batch, Tensor):
        return batch.to(device, copy=copy)
    if isinstance(batch, Mapping):
        return {key: _with_tensors(value, device, copy) for key, value in batch.items()}
    if isinstance(batch, (list, tuple)):
        return [_with_tensors(item, device, copy) for item in batch]
    return batch


def _collated(collate_fn: Callable[[Any], Any] | None, samples: Any) -> Any:
    """Runs in the worker, whose tensors reach the main process through shared memory.

    What we did not stack ourselves is copied, since it may be the dataset's own memory.
    """
    batch = samples if collate_fn is None else collate_fn(samples)
    return _with_tensors(batch, None, copy=collate_fn is not _stacked)


def _start_worker(worker_init_fn: Callable[[int], None] | None, number: int) -> None:
    _defaults.choose_device(torch.device("cpu"))  # a forked process cannot use CUDA
    if worker_init_fn is not None:
        worker_init_fn(number)


class DataLoader:
    """Iterate over it, or over the result of calling it.

    ``use_buffer_reader`` and ``use_shared_memory`` only tune Paddle's speed, and are not used.
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Any = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        """``feed_list`` and ``return_list`` are for static graphs: eager Paddle gives lists too."""
        if feed_list is not None:
            raise unsupported("io.DataLoader", "feed_list", feed_list)
        places = places if isinstance(places, (list, tuple)) else [places]
        if len(places) != 1:
            raise unsupported("io.DataLoader", "places", places)
        self._device = _defaults.current_device() if places[0] is None else as_device(places[0])
        is_stream = isinstance(dataset, data.IterableDataset)
        if batch_sampler is None and batch_size is not None and not is_stream:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)
            batch_size, shuffle, drop_last = 1, False, False
        self.dataset, self.batch_sampler = dataset, batch_sampler
        if collate_fn is None and batch_size is not None:
            collate_fn = _stacked
        self._loader = data.DataLoader(
            dataset,
            batch_size,
            shuffle,
            batch_sampler=batch_sampler,
            num_workers=num_workers,
            collate_fn=functools.partial(_collated, collate_fn),
            drop_last=drop_last,
            timeout=timeout if num_workers else 0,
            worker_init_fn=functools.partial(_start_worker, worker_init_fn),
            prefetch_factor=prefetch_factor if num_workers else None,
            persistent_workers=persistent_workers and num_workers > 0,
        )

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        return (_with_tensors(batch, self._device) for batch in self._loader)

    __call__ = __iter__
