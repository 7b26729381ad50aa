"""The Wild Relation Network (Barrett et al. 2018), with the logits of dlib's OptimizedWildRelNet.

dlib passes 6 x 81 pairs of panels through the edge MLP. Only 166 of them differ, as the answers
share the context, and the first layer is a sum of one product per panel.
"""

import keras
import numpy as np
from keras import ops

from disent_cl.engine.device import Tensor
from disent_cl.engine.trainer import Batch
from disent_cl.reasoning.puzzles import ANSWERS, CONTEXT, PANELS
from disent_cl.reasoning.scorer import Scorer, dense_stack, dropout_mask
from disent_cl.reasoning.settings import WReN

PLACES = np.eye(CONTEXT + 1, dtype=np.float32)[np.minimum(np.arange(PANELS), CONTEXT)]
PAIRS = np.array(
    [(i, j) for i in range(PANELS) for j in range(PANELS) if min(i, j) < CONTEXT or i == j]
)
# [pairs, 2 * PANELS]: picks a pair's first panel from one product and its second from the other.
PICK = np.hstack([np.eye(PANELS, dtype=np.float32)[side] for side in PAIRS.T])
# [1 + ANSWERS, pairs]: the pairs within the context, then those that each answer adds.
POOL = np.arange(1 + ANSWERS)[:, None] == (PAIRS.max(axis=1) - CONTEXT + 1).clip(0)


class WildRelationNetwork(Scorer):
    def __init__(self, settings: WReN, width: int, dtype: str) -> None:
        super().__init__()
        self.settings, start = settings, settings.initializer
        self.activation = keras.activations.get(settings.activation)
        edge = settings.edge_mlp
        # The two ends are cheap, and stay in float32 in every precision.
        (self.first,) = dense_stack(2 * (width + CONTEXT + 1), edge[:1], start)
        self.edge = dense_stack(edge[0], edge[1:], start, dtype=dtype)
        self.graph = dense_stack(edge[-1], [*settings.graph_mlp, 1], start)
        self.edge_dtype = keras.DTypePolicy(dtype).compute_dtype
        self.built = True

    def draw_noise(self, steps: int, batch_size: int, rng: np.random.Generator) -> Batch:
        """One mask for the whole batch, as in dlib."""
        return {
            "mask": dropout_mask((steps, self.settings.graph_mlp[-1]), self.settings.keep or 1, rng)
        }

    def logits(self, codes: Tensor, noise: Batch | None) -> Tensor:
        batch = codes.shape[0]
        places = np.broadcast_to(PLACES[:, None], (PANELS, batch, CONTEXT + 1))
        panels = ops.concatenate([ops.swapaxes(codes, 0, 1), places], axis=2)
        panels = ops.reshape(panels, (PANELS * batch, -1))
        left, right = (ops.matmul(panels, half) for half in ops.split(self.first.kernel, 2))
        x = self._mix(PICK, ops.concatenate([left + self.first.bias, right]), batch)
        x = self.activation(x)
        for layer in self.edge:
            x = self.activation(layer(x))
        # Added in float32, or the context's large share would round the answers' differences away.
        context, answers = ops.split(ops.cast(self._mix(POOL, x, batch), "float32"), [batch])
        x = answers + ops.tile(context, (ANSWERS, 1))
        for layer in self.graph[:-1]:
            x = self.activation(layer(x))
        x = self.graph[-1](x if noise is None else x * noise["mask"])
        return ops.transpose(ops.reshape(x, (ANSWERS, batch)))

    def _mix(self, matrix: np.ndarray, x: Tensor, batch: int) -> Tensor:
        """[outputs, inputs], [inputs * batch, units] -> [outputs * batch, units]."""
        flat = ops.reshape(ops.cast(x, self.edge_dtype), (matrix.shape[1], -1))
        mixed = ops.matmul(ops.cast(matrix, self.edge_dtype), flat)
        return ops.reshape(mixed, (len(matrix) * batch, x.shape[1]))
