"""PaddleNLP's ERNIE, under each of its heads and with their losses."""

import importlib

import numpy as np

from parity import packages
from parity.sources import Model

MOCKED = """
    aistudio_sdk filelock huggingface_hub packaging requests safetensors tqdm
    paddlenlp.generation.streamers paddlenlp.ops paddlenlp.transformers.aistudio_utils
    paddlenlp.utils.distributed paddlenlp.utils.download paddlenlp.utils.downloader
    paddlenlp.utils.env paddlenlp.utils.import_utils paddlenlp.utils.log
    paddlenlp.utils.safetensors paddlenlp.utils.serialization
"""
BARE = "paddlenlp paddlenlp.transformers paddlenlp.transformers.ernie"
SIZES = {"vocab_size": 30, "hidden_size": 32, "num_hidden_layers": 2, "intermediate_size": 48}
SIZES |= {"num_attention_heads": 2, "max_position_embeddings": 16, "use_task_id": True}
SIZES |= {"num_labels": 3, "initializer_range": 0.2}


def folders():
    return {"paddlenlp": packages.folder("paddlenlp") / "paddlenlp"}


def ernie(name, **options):
    transformers = importlib.import_module("paddlenlp.transformers")
    importlib.import_module("paddlenlp").__version__ = "2.8.1"
    base = importlib.import_module("paddlenlp.transformers.model_utils")
    # The package's own __init__, which is skipped, would import every model to give these.
    transformers.PretrainedModel = base.PretrainedModel
    transformers.register_base_model = base.register_base_model
    modeling = importlib.import_module("paddlenlp.transformers.ernie.modeling")
    return getattr(modeling, name)(modeling.ErnieConfig(**SIZES, **options))


def words(random, *shape):
    """The ids and their segments. The first row ends in padding."""
    ids = random.integers(1, 30, (*shape, 7))
    ids[0, ..., -2:] = 0
    return [ids, random.integers(0, 2, ids.shape)]


def labelled(random, classes, *shape):
    return [*words(random, 4), random.integers(0, classes, (4, *shape))]


def masked(random):
    ids, segments, labels = labelled(random, 30, 7)
    return [ids, segments, np.where(random.random(labels.shape) < 0.5, labels, -100)]


def _with_loss(name, inputs, labels="labels=inputs[2]"):
    return Model(f"ernie('{name}')", inputs, f"layer(*inputs[:2], {labels})")


MODELS = {
    "ErnieModel": Model(
        "ernie('ErnieModel')",
        "words(random, 4)",
        "layer(*inputs, output_hidden_states=True, output_attentions=True, return_dict=True)",
    ),
    "SequenceClassification": _with_loss("ErnieForSequenceClassification", "labelled(random, 3)"),
    "TokenClassification": _with_loss("ErnieForTokenClassification", "labelled(random, 3, 7)"),
    "QuestionAnswering": _with_loss(
        "ErnieForQuestionAnswering",
        "labelled(random, 7)",
        "start_positions=inputs[2], end_positions=6 - inputs[2]",
    ),
    "MaskedLM": _with_loss("ErnieForMaskedLM", "masked(random)"),
    "Pretraining": _with_loss(
        "ErnieForPretraining",
        "masked(random)",
        "labels=inputs[2], next_sentence_label=inputs[1][:, 0]",
    ),
    "UIE": Model("ernie('UIE')", "words(random, 4)"),
}
