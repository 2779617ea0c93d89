"""PaddleOCR's table and formula models, from PaddleX's classes.

Those decode in Python, so each loop is written here in the form that `to_static` saves.
"""

from types import SimpleNamespace

import paddle
from paddle import nn
from paddle.static import InputSpec

from parity.models.deployed.exporting import Decoder
from parity.models.deployed.imports import Imports

ROOT = "paddlex.inference.models"
CONV2D = {"nn.Conv2d": "nn.Conv2D", " bias=": " bias_attr="}  # Paddle 2 lacks torch's names
Imports(
    mocked=f"""
        paddlex.inference.utils {ROOT}.doc_vlm.modeling.qwen2
        {ROOT}.doc_vlm.modeling._config_pp_chart2table {ROOT}.common.transformers.transformers
    """,
    bare=f"""
        paddlex paddlex.inference {ROOT} {ROOT}.common {ROOT}.common.transformers
        {ROOT}.doc_vlm {ROOT}.doc_vlm.modeling {ROOT}.formula_recognition
        {ROOT}.image_classification {ROOT}.image_classification.modeling
        {ROOT}.table_structure_recognition
    """,
    edits={
        f"{ROOT}.image_classification.modeling.pplcnet": CONV2D,
        f"{ROOT}.table_structure_recognition.modeling.slanet": CONV2D,
        # Paddle 2's `to_static` cannot follow these calls of `super()`.
        f"{ROOT}.doc_vlm.modeling.GOT_ocr_2_0": {"super().forward(": "nn.LayerNorm.forward(self, "},
        f"{ROOT}.formula_recognition.modeling.mbart": {
            "super().forward(": "nn.Embedding.forward(self, "
        },
    },
).install()


class _Pretrained(nn.Layer):
    def __init__(self, config):
        super().__init__()


# Its base classes are for downloading checkpoints, and need most of PaddleX.
from paddlex.inference.models.common.transformers import transformers  # noqa: E402

transformers.PretrainedModel = _Pretrained
transformers.PretrainedConfig = SimpleNamespace
transformers.BatchNormHFStateDictMixin = type("Mixin", (), {})

from paddlex.inference.models.formula_recognition import modeling as formulas  # noqa: E402
from paddlex.inference.models.table_structure_recognition import modeling as tables  # noqa: E402

SIDE = 64  # of the images that the vision transformer takes
VISION = {
    "hidden_size": 32,
    "output_channels": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": SIDE,
    "patch_size": 8,
    "window_size": 4,
    "global_attn_indexes": [1],
    "mlp_dim": 48,
}
HEAD = {"out_channels": 10, "hidden_size": 32, "max_text_length": 24}


class TableReader(Decoder):
    """Writes each step into tensors of the greatest length, until every table has ended."""

    def __init__(self, model):
        super().__init__()
        self.backbone, self.head = model.backbone, model.head
        cell = self.head.structure_attention_cell.rnn  # its small weights settle on one token
        cell.weight_ih.set_value(paddle.randn(cell.weight_ih.shape))
        cell.weight_hh.set_value(paddle.randn(cell.weight_hh.shape) * 2 / cell.hidden_size**0.5)
        gates = paddle.to_tensor([0.0, -2.0, 0.0])  # the second keeps the old state
        cell.bias_ih.set_value(gates.repeat_interleave(cell.hidden_size))

    def forward(self, image):
        config = self.head.config
        features = self.backbone(image)
        batch, dtype = paddle.shape(image)[0], features.dtype
        most, words = config.max_text_length + 1, config.out_channels
        hidden = paddle.zeros([batch, config.hidden_size], dtype)
        logits = paddle.zeros([batch, most, words], dtype)
        tokens = paddle.zeros([batch, most], "int64")
        token = paddle.zeros([batch], "int64")
        ended, steps = paddle.zeros([batch], "bool"), paddle.zeros([], "int64")
        for step in range(paddle.full([], most, "int64")):
            previous = nn.functional.one_hot(token, words).astype(dtype)
            hidden, _ = self.head.structure_attention_cell(hidden, features, previous)
            scores = self.head.structure_generator(hidden)
            token = scores.argmax(1)
            logits[:, step, :] = scores
            tokens[:, step] = token
            ended, steps = ended | (token == self.end), steps + 1
            if ended.all():
                break
        return tokens[:, :steps], nn.functional.softmax(logits[:, :steps])

    def spreads(self):
        return {self.head.structure_generator.fc2: 1.5}


class SLANet(TableReader):
    def __init__(self):
        stages = [[[3, 16, 16, 1, False]], [[3, 16, 16, 2, False]], [[3, 16, 32, 2, False]]]
        stages += [[[5, 32, 32, 2, False]], [[5, 32, 48, 2, True]]]
        backbone = {"block_configs": stages}
        config = tables.SLANet.config_class(
            backbone_config=backbone, post_conv_out_channels=16, **HEAD
        )
        super().__init__(tables.SLANet(config))


class FullSLANet(TableReader):
    """At its published size, for the benchmark. It never ends a table, so it takes 501 steps."""

    GRADIENTS = None

    def __init__(self):
        super().__init__(tables.SLANet(tables.SLANet.config_class()))

    def settle(self, runs):
        return True


class SLANeXt(TableReader):
    def __init__(self):
        config = tables.SLANeXt.config_class(
            vision_config=VISION, post_conv_in_channels=16, post_conv_out_channels=16, **HEAD
        )
        super().__init__(tables.SLANeXt(config))

    def specs(self):
        return [InputSpec([None, 3, SIDE, SIDE], "float32", "image")]


class FormulaNet(Decoder):
    """Its tokens, and each layer's keys and values, grow by `concat`."""

    GRADIENTS = "float32"  # its softmax casts to that
    MOST = 24

    def __init__(self):
        super().__init__()
        widths = {f"post_conv_{place}_channels": 16 for place in ["in", "mid", "out"]}
        text = {"vocab_size": 10, "max_position_embeddings": self.MOST, "d_model": 32}
        text |= {"decoder_layers": 2, "decoder_ffn_dim": 48, "decoder_attention_heads": 2}
        config = formulas.PPFormulaNet.config_class(
            vision_config=VISION | widths, text_config=text | {"scale_embedding": False}
        )
        self.net = formulas.PPFormulaNet(config)

    def specs(self):
        return [InputSpec([None, 3, SIDE, SIDE], "float32", "image")]

    def step(self, tokens, features, cache):
        """The next token's logits, and the longer cache."""
        layers = [dict(each) for each in cache]
        length = paddle.shape(tokens)[1].astype("int64") - 1
        decoder = self.net.model.decoder
        hidden = decoder.embed_tokens(tokens[:, -1:]) + decoder.embed_positions(length.reshape([1]))
        hidden = decoder.layernorm_embedding(hidden)
        for n, layer in enumerate(decoder.layers):
            hidden = layer(hidden, encoder_hidden_states=features, cache=layers[n])
        return self.net.lm_head(decoder.layer_norm(hidden)), layers

    def forward(self, image):
        features = self.net.model.encoder(image)
        tokens = paddle.zeros([paddle.shape(image)[0], 1], "int64")
        logits, cache = self.step(tokens, features, [{}, {}])
        tokens = paddle.concat([tokens, logits.argmax(-1)], 1)
        for _ in range(paddle.full([], self.MOST - 2, "int64")):
            scores, cache = self.step(tokens, features, cache)
            tokens = paddle.concat([tokens, scores.argmax(-1)], 1)
            logits = paddle.concat([logits, scores], 1)
            if (tokens == self.end).any(-1).all():
                break
        return tokens, logits


MODELS = {
    "slanet": SLANet,
    "slanet_full": FullSLANet,
    "slanext": SLANeXt,
    "pp_formulanet": FormulaNet,
}
