"""Reads dlib's reasoning objects as our settings, and trains the models that we cannot read."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from disent_cl.errors import ConfigError, require
from disent_cl.reasoning import settings
from disent_cl.reasoning.puzzles import PuzzleType

if TYPE_CHECKING:
    from disent_cl.reasoning.training import Protocol


def as_reasoner(model: Any) -> settings.Reasoner | None:
    """The settings of a dlib model that our code computes equally, or None for any other."""
    import tensorflow.compat.v1 as tf
    from disentanglement_lib.evaluation.abstract_reasoning import models

    if isinstance(model, settings.Reasoner):
        return model
    if not _is_exactly(type(model), models.TwoStageModel):
        return None
    embedding = model.embedding_model_class
    if isinstance(embedding, str):
        wanted = "'onehot', 'values' or a class, such as @HubEmbedding"
        require(
            embedding in ("onehot", "values"),
            "TwoStageModel.embedding_model_class",
            embedding,
            wanted,
        )
    else:
        embedding = "representation" if _is_exactly(embedding, models.HubEmbedding) else None
    for name in ("reasoning_model_class", "optimizer_fn"):
        value = getattr(model, name)
        require(callable(value), f"TwoStageModel.{name}", value, "a class without brackets")
    with tf.Graph().as_default():
        tf.train.create_global_step()
        network, optimizer = _network(model.reasoning_model_class), model.optimizer_fn()
    if _is_exactly(type(optimizer), tf.train.AdamOptimizer) and isinstance(
        optimizer._lr, int | float
    ):
        optimizer = settings.Adam(
            optimizer._lr, optimizer._beta1, optimizer._beta2, optimizer._epsilon
        )
    if embedding and network and isinstance(optimizer, settings.Adam | settings.WarmupAdamW):
        return settings.Reasoner(network, optimizer, embedding)
    if isinstance(network, settings.Transformer) or isinstance(optimizer, settings.WarmupAdamW):
        raise ConfigError(
            "@OptimizedTransformer and @WarmupAdamW do not run in dlib's own loop. Use them with "
            "@HubEmbedding, 'onehot' or 'values', our two networks, and Adam or @WarmupAdamW."
        )
    return None


def _is_exactly(kind: Any, expected: type) -> bool:
    """gin's scoped subclasses keep the module and the name; a user's subclass does not."""
    return all(
        getattr(kind, key, None) == getattr(expected, key) for key in ("__module__", "__qualname__")
    )


def _network(kind: Any) -> settings.WReN | settings.Transformer | None:
    from disentanglement_lib.evaluation.abstract_reasoning import models

    if _is_exactly(kind, settings.Transformer):
        return kind()
    if not _is_exactly(kind, models.OptimizedWildRelNet):
        return None
    try:
        network = kind()
    except (TypeError, IndexError, ValueError) as error:
        raise ConfigError(
            f"OptimizedWildRelNet cannot be built ({str(error).splitlines()[0]}). Bind lists of "
            "widths for its MLPs, and a share from 0 to 1 for its dropout."
        ) from error
    edge, graph = network.edge_layer.layers, network.graph_layer.layers[:-1]
    keep = 1 - graph.pop().rate if graph and hasattr(graph[-1], "rate") else None
    activation = models.get_activation()
    is_leaky = getattr(activation, "__module__", "") == models.__name__  # dlib's 'lrelu'.
    name = "leaky_relu" if is_leaky else getattr(activation, "__name__", activation)
    initializer = models.get_kernel_initializer()
    if name not in ("relu", "leaky_relu", "elu", "tanh") or not (
        isinstance(initializer, str) and edge and graph
    ):
        return None
    return settings.WReN([e.units for e in edge], [g.units for g in graph], keep, name, initializer)


def train_in_dlibs_loop(
    model: Any, dataset: Any, protocol: "Protocol", folder: str, start: int
) -> Iterator[list[dict[str, float]]]:
    """For any model with a `model_fn`. It sees the panels' images."""
    from disent_cl.compat.estimator import RunConfig, TPUEstimator

    config = RunConfig(tf_random_seed=protocol.seed)
    estimator = TPUEstimator(model.model_fn, folder, protocol.batch_size, config=config)
    for iteration in range(start, protocol.iterations):
        train, *held_out = np.random.default_rng([protocol.seed, iteration]).integers(2**32, size=3)
        if estimator.step < (iteration + 1) * protocol.training_steps:
            estimator.train(dataset.make_input_fn(train), protocol.training_steps)
        scores: dict[str, float] = {}
        for part, seed in zip(("val", "test"), held_out, strict=True):
            values = estimator.evaluate(dataset.make_input_fn(seed, protocol.eval_steps))
            scores |= {f"{part}.{key}": float(value) for key, value in values.items()}
        yield [scores]


def puzzle_type_of(dataset: Any) -> PuzzleType:
    return PuzzleType(dataset.sampling_strategy == "hard", tuple(dataset.relations_dist))
