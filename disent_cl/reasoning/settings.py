"""Reasoners' settings, and the reasoning paper's two search spaces. `keep` is the share kept."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from disent_cl.errors import (
    MOST_LAYERS,
    WIDEST_LAYER,
    is_number,
    require,
    require_between,
    require_count,
    require_widths,
)


def _check_keep(setting: str, keep: Any) -> None:
    valid = keep is None or (is_number(keep) and 0 < keep <= 1)
    require(valid, setting, keep, "the share of units to keep, above 0 and at most 1, or None")


@dataclass(frozen=True)
class WReN:
    edge_mlp: Sequence[int]
    graph_mlp: Sequence[int]
    keep: float | None = None
    activation: str = "relu"
    initializer: str = "lecun_normal"

    def __post_init__(self) -> None:
        require_widths("OptimizedWildRelNet.edge_mlp", self.edge_mlp)
        require_widths("OptimizedWildRelNet.graph_mlp", self.graph_mlp)
        _check_keep("OptimizedWildRelNet.dropout_in_last_graph_layer", self.keep)


@dataclass(frozen=True)
class Transformer:
    depth: int = 4
    width: int = 256
    num_heads: int = 8
    head_width: int = 32
    feed_forward: int = 32
    keep: float | None = 0.9
    score_mlp: Sequence[int] = (256, 256)
    score_keep: float | None = None

    def __post_init__(self) -> None:
        limits = {"depth": MOST_LAYERS, "num_heads": 64, "head_width": 1024}
        limits |= {"width": WIDEST_LAYER, "feed_forward": WIDEST_LAYER}
        for name, most in limits.items():
            require_count(f"OptimizedTransformer.{name}", getattr(self, name), most=most)
        require_widths("OptimizedTransformer.score_mlp", self.score_mlp)
        _check_keep("OptimizedTransformer.keep", self.keep)
        _check_keep("OptimizedTransformer.score_keep", self.score_keep)


@dataclass(frozen=True)
class Adam:
    learning_rate: float = 1e-3
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8


@dataclass(frozen=True)
class WarmupAdamW:
    """The rate and the decay both warm up, then follow a cosine to a hundredth."""

    learning_rate: float = 5e-4
    weight_decay: float = 1e-4  # The share of a weight that is lost per step, at the peak.
    warmup_steps: int = 500
    epsilon: float = 1e-6

    def __post_init__(self) -> None:
        require_between("WarmupAdamW.learning_rate", self.learning_rate, 1e-12)
        require_between("WarmupAdamW.weight_decay", self.weight_decay, 0, 1)
        require_count("WarmupAdamW.warmup_steps", self.warmup_steps, 0)
        require_between("WarmupAdamW.epsilon", self.epsilon, 0, 1)


@dataclass(frozen=True)
class Reasoner:
    network: WReN | Transformer
    optimizer: Adam | WarmupAdamW
    embedding: str = "representation"  # or 'onehot' or 'values'


def wren_space() -> list[Reasoner]:
    edges = [(width,) * depth for width in (256, 512) for depth in (2, 3, 4)]
    graphs = [(256,), (128,), (128, 128), (256, 256)]
    choices = itertools.product(edges, graphs, (0.25, 0.5, 0.75, None), (1e-2, 1e-3, 1e-4))
    return [Reasoner(WReN(edge, graph, keep), Adam(rate)) for edge, graph, keep, rate in choices]


def transformer_space() -> list[Reasoner]:
    heads = [(256,) * 2, (128,) * 2, (128,) * 3, (256,) * 3]
    choices = itertools.product((4, 6), heads, (0.5, 0.75, 0.9, None), (5e-4, 6e-4, 7e-4))
    return [
        Reasoner(Transformer(depth, score_mlp=head, score_keep=keep), WarmupAdamW(rate))
        for depth, head, keep, rate in choices
    ]


def draw_reasoners(space: list[Reasoner], count: int, seed: int) -> list[Reasoner]:
    """The same for every encoder. NumPy guarantees the legacy generator's stream."""
    return [space[index] for index in np.random.RandomState(seed).permutation(len(space))[:count]]
