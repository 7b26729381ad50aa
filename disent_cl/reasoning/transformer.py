"""The reasoning paper's Transformer: it reads each answer's nine panels, and an MLP scores it.

The paper leaves three things open. We use learnt positions, norms before each sublayer, and the
answer's token as the summary.
"""

import keras
import numpy as np
from keras import layers, ops

from disent_cl.engine.device import Tensor, fused
from disent_cl.engine.trainer import Batch
from disent_cl.reasoning.puzzles import ANSWERS, CONTEXT
from disent_cl.reasoning.scorer import Scorer, dense_stack, dropout_mask
from disent_cl.reasoning.settings import Transformer

TOKENS = CONTEXT + 1
MASKS = 2048  # Each token's dropout mask is one of these, which is far cheaper than a new one.
START = "glorot_uniform"


@fused
def _normalize(x: Tensor, gamma: Tensor, beta: Tensor, dtype: str) -> Tensor:
    x = x - ops.mean(x, axis=-1, keepdims=True)
    x = x * ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + 1e-5)
    return ops.cast(x * gamma + beta, dtype)


class LayerNorm(layers.Layer):
    """Reads the float32 residual stream, and writes in `output_dtype`."""

    def __init__(self, width: int, output_dtype: str) -> None:
        super().__init__()
        self.gamma = self.add_weight((width,), "ones", name="gamma")
        self.beta = self.add_weight((width,), "zeros", name="beta")
        self.output_dtype, self.built = output_dtype, True

    def call(self, x: Tensor) -> Tensor:
        return _normalize(x, ops.copy(self.gamma), ops.copy(self.beta), self.output_dtype)


def attention(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """[trials, tokens, heads * head width] three times -> the queries' shape."""
    q, k, v = (
        ops.swapaxes(ops.reshape(x, (*x.shape[:2], heads, -1)), 1, 2)
        for x in (queries, keys, values)
    )
    scores = ops.cast(ops.matmul(q, ops.swapaxes(k, 2, 3)), "float32") * q.shape[-1] ** -0.5
    mixed = ops.matmul(ops.cast(ops.softmax(scores), v.dtype), v)
    return ops.reshape(ops.swapaxes(mixed, 1, 2), queries.shape)


def _trials(panels: Tensor) -> Tensor:
    """[batch, 14, units] -> [batch * ANSWERS, TOKENS, units]."""
    context, answers = ops.split(panels, [CONTEXT], axis=1)
    context = ops.tile(ops.expand_dims(context, 1), (1, ANSWERS, 1, 1))
    grids = ops.concatenate([context, ops.expand_dims(answers, 2)], axis=2)
    return ops.reshape(grids, (-1, TOKENS, panels.shape[2]))


def _answer(tokens: Tensor) -> Tensor:
    return ops.split(tokens, [CONTEXT], axis=1)[1]


@fused
def _add(x: Tensor, change: Tensor, masks: Tensor, chosen: Tensor | None) -> Tensor:
    change = ops.cast(change, "float32")
    return x + (
        change if chosen is None else change * ops.take(masks, chosen[:, : x.shape[1]], axis=0)
    )


class Block(layers.Layer):
    """The first block projects each panel once for all six trials; the last needs one token."""

    def __init__(self, settings: Transformer, dtype: str, first: bool, last: bool) -> None:
        super().__init__(autocast=False)
        self.heads, self.first, self.last = settings.num_heads, first, last
        width, inner = settings.width, settings.num_heads * settings.head_width
        self.norms = [LayerNorm(width, keras.DTypePolicy(dtype).compute_dtype) for _ in range(2)]
        self.projections = [dense_stack(width, [inner], START, dtype=dtype)[0] for _ in "qkv"]
        (self.merge,) = dense_stack(inner, [width], START, dtype=dtype)
        self.feed_forward = dense_stack(width, [settings.feed_forward, width], START, dtype=dtype)
        self.built = True

    def call(self, x: Tensor, masks: Tensor, chosen: list[Tensor]) -> Tensor:
        spread = _trials if self.first else lambda tokens: tokens
        normed = self.norms[0](x)
        keys, values = (spread(project(normed)) for project in self.projections[1:])
        if self.last:
            x, queries = _answer(spread(x)), self.projections[0](_answer(spread(normed)))
        else:
            x, queries = spread(x), spread(self.projections[0](normed))

        x = _add(x, self.merge(attention(queries, keys, values, self.heads)), masks, chosen[0])
        widen, narrow = self.feed_forward
        return _add(x, narrow(ops.relu(widen(self.norms[1](x)))), masks, chosen[1])


class TransformerScorer(Scorer):
    def __init__(self, settings: Transformer, width: int, dtype: str) -> None:
        super().__init__()
        self.settings, depth = settings, settings.depth
        (self.embedding,) = dense_stack(width, [settings.width], START)
        start = keras.initializers.RandomNormal(stddev=0.2)
        self.positions = self.add_weight((TOKENS, settings.width), start, name="positions")
        self.blocks = [Block(settings, dtype, i == 0, i == depth - 1) for i in range(depth)]
        self.norm = LayerNorm(settings.width, "float32")
        self.score = dense_stack(settings.width, [*settings.score_mlp, 1], START)
        masks = dropout_mask((MASKS, settings.width), settings.keep or 1, np.random.default_rng(0))
        self.masks = ops.convert_to_tensor(masks)
        self.built = True

    def draw_noise(self, steps: int, batch_size: int, rng: np.random.Generator) -> Batch:
        settings = self.settings
        shape = (steps, settings.depth, 2, batch_size * ANSWERS, TOKENS)
        # The score's mask is shared by the batch, like WReN's, so it favours no answer.
        score_mask = dropout_mask((steps, settings.score_mlp[-1]), settings.score_keep or 1, rng)
        return {"token_masks": rng.integers(MASKS, size=shape, dtype=np.int32), "mask": score_mask}

    def logits(self, codes: Tensor, noise: Batch | None) -> Tensor:
        answers = ops.tile(self.positions[CONTEXT:], (ANSWERS, 1))
        x = self.embedding(codes) + ops.concatenate([self.positions[:CONTEXT], answers])
        for index, block in enumerate(self.blocks):
            chosen = ops.unstack(noise["token_masks"][index]) if noise else [None] * 2
            x = block(x, self.masks, chosen)
        x = self.norm(ops.squeeze(x, 1))
        for layer in self.score[:-1]:
            x = ops.relu(layer(x))
        x = self.score[-1](x if noise is None else x * noise["mask"])
        return ops.reshape(x, (-1, ANSWERS))
