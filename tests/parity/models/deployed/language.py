"""PaddleNLP's GPT, T5 and ERNIE, from its classes."""

import numpy as np
import paddle
from paddle import nn
from paddle.static import InputSpec

from parity.models.deployed.exporting import Decoder, Deployable
from parity.models.deployed.imports import Imports

if paddle.__version__ < "3":  # its `to_static` cannot follow this `super()`
    EDITS = {
        "paddlenlp.transformers.gpt.modeling": {
            "super().forward(input)": "OriginLayerNorm.forward(self, input)"
        }
    }
else:  # it cannot take `min` and `max` of a tensor, and it drops the increments before the loop
    EDITS = {
        "paddlenlp.generation.logits_process": {
            "min(max(top_k, min_tokens_to_keep), probs.shape[-1])": "top_k.clip(min_tokens_to_keep)"
        },
        "paddlenlp.generation.utils": {
            "diff():\n                paddle.increment(cur_len)\n                "
            "paddle.increment(cur_len_gpu)": "diff(): cur_len += 1; cur_len_gpu += 1"
        },
    }
Imports(
    mocked="""
        aistudio_sdk filelock huggingface_hub packaging requests safetensors tqdm
        paddlenlp.generation.streamers paddlenlp.ops paddlenlp.transformers.aistudio_utils
        paddlenlp.utils.distributed paddlenlp.utils.download paddlenlp.utils.downloader
        paddlenlp.utils.env paddlenlp.utils.import_utils paddlenlp.utils.log
        paddlenlp.utils.safetensors paddlenlp.utils.serialization
    """,
    bare="""
        paddlenlp paddlenlp.transformers paddlenlp.transformers.ernie paddlenlp.transformers.gpt
        paddlenlp.transformers.t5
    """,
    edits=EDITS,
).install()

import paddlenlp.transformers  # noqa: E402

paddlenlp.__version__ = "2.8.1"

from paddlenlp.transformers import model_utils  # noqa: E402

paddlenlp.transformers.PretrainedModel = model_utils.PretrainedModel
paddlenlp.transformers.register_base_model = model_utils.register_base_model

from paddlenlp.transformers.ernie import modeling as ernie  # noqa: E402
from paddlenlp.transformers.gpt import modeling as gpt  # noqa: E402
from paddlenlp.transformers.t5 import modeling as t5  # noqa: E402

WORDS, PAD, MOST = 12, 1, 16
LAYERS = {"vocab_size": WORDS, "hidden_size": 32, "num_hidden_layers": 2, "intermediate_size": 48}
LAYERS |= {"num_attention_heads": 2, "max_position_embeddings": 64}


def words(random, batch, length):
    return random.integers(PAD + 1, WORDS, (batch, length))


def sequences(*names):
    return [InputSpec([None, None], "int64", name) for name in names]


class GPT(Decoder):
    """As `to_static` saves `generate`. A size is the batch, the prompt's length and `top_k`.

    A `top_k` of 1 takes the greedy branch. One of 0 takes the branch that samples, and leaves it
    one token to draw, so that its answer can be compared.
    """

    GRADIENTS = "float32"  # its mask is in that

    def __init__(self):
        super().__init__()
        self.net = gpt.GPTForCausalLM(gpt.GPTConfig(**LAYERS))

    def draw(self, random, size):
        batch, length, top_k = size
        ids = words(random, batch, length)
        positions = np.tile(np.arange(length), (batch, 1))
        return [ids, np.ones_like(ids), positions, np.array([MOST]), np.array([top_k])]

    def forward(self, ids, mask, positions, most, top_k):
        return self.net.sample_d2s(ids, mask, positions, None, most, PAD, self.end, top_k, 1.0, 1.0)

    def spreads(self):
        # Its output layer is its embedding, so with weak layers it repeats its input.
        return {layer.linear2: 4 for layer in self.net.gpt.decoder.layers}

    def state_dict(self):
        """With the names that the files have, which are saved by `net`."""
        return self.net.state_dict()

    def save(self, prefix):
        self.net.generation_config.update(pad_token_id=PAD, eos_token_id=self.end)
        self.net.to_static(prefix, {"use_top_p": False})


class T5(Decoder):
    """With a greedy loop, since `to_static` saves no encoder."""

    GRADIENTS = "float32"  # its LayerNorm casts to that

    def __init__(self):
        super().__init__()
        widths = {"d_model": 32, "d_kv": 16, "d_ff": 48, "num_heads": 2}
        depths = {"num_layers": 1, "num_decoder_layers": 1}
        config = t5.T5Config(WORDS, **widths, **depths, tie_word_embeddings=False)
        self.net = t5.T5ForConditionalGeneration(config)

    def specs(self):
        return sequences("input_ids")

    def draw(self, random, size):
        return [words(random, *size)]

    def forward(self, ids):
        encoded = self.net.t5.encoder(ids)[0]
        batch = paddle.shape(ids)[0]
        tokens, total = paddle.zeros([batch, 1], "int64"), paddle.zeros([batch])
        for _ in range(paddle.full([], MOST - 1, "int64")):
            hidden = self.net.t5.decoder(tokens, encoder_hidden_states=encoded)[0]
            scores = nn.functional.log_softmax(self.net.lm_head(hidden[:, -1]))
            tokens = paddle.concat([tokens, scores.argmax(-1, keepdim=True)], 1)
            total = total + scores.max(-1)
            if (tokens == self.end).any(-1).all():
                break
        return tokens, total


class ErnieCRF(Deployable):
    """Returns the best tags, their scores, and the emissions, which train."""

    GRADIENTS = "float32"  # its mask is in that
    TAGS = 7

    def __init__(self):
        super().__init__()
        config = ernie.ErnieConfig(**LAYERS, num_labels=self.TAGS + 2)  # with a start and a stop
        self.net = ernie.ErnieForTokenClassification(config)
        self.transitions = self.create_parameter([self.TAGS + 2] * 2)

    def specs(self):
        return [*sequences("input_ids"), InputSpec([None], "int64", "lengths")]

    def draw(self, random, size):
        lengths = np.append(size[1], random.integers(1, size[1], size[0] - 1))
        return [words(random, *size) * (np.arange(size[1]) < lengths[:, None]), lengths]

    def spreads(self):
        return {self.net.classifier: 0.5}  # so that the transitions change some tags

    def forward(self, ids, lengths):
        emissions = self.net(ids)
        scores, tags = paddle.text.viterbi_decode(emissions, self.transitions, lengths)
        return tags, scores, emissions


MODELS = {"gpt": GPT, "t5": T5, "ernie_crf": ErnieCRF}
