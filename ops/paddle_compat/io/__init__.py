"""Paddle's datasets, samplers and loader, on ``torch.utils.data``."""

from torch.utils.data import (
    ChainDataset,
    ConcatDataset,
    Dataset,
    IterableDataset,
    Subset,
    get_worker_info,
    random_split,
)

from paddle_compat.io._loader import DataLoader, TensorDataset
from paddle_compat.io._samplers import (
    BatchSampler,
    DistributedBatchSampler,
    RandomSampler,
    Sampler,
    SequenceSampler,
    WeightedRandomSampler,
)

__all__ = [
    "BatchSampler", "ChainDataset", "ConcatDataset", "DataLoader", "Dataset",
    "DistributedBatchSampler", "IterableDataset", "RandomSampler", "Sampler", "SequenceSampler",
    "Subset", "TensorDataset", "WeightedRandomSampler", "get_worker_info", "random_split",
]  # fmt: skip
