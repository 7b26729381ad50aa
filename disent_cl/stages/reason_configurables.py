"""The gin names that we add to dlib's for reasoning."""

import dataclasses

import gin

from disent_cl.errors import require_choice, require_count
from disent_cl.reasoning import settings

OptimizedTransformer = gin.external_configurable(settings.Transformer, "OptimizedTransformer")
WarmupAdamW = gin.external_configurable(settings.WarmupAdamW, "WarmupAdamW")
SPACES = {"wren": settings.wren_space, "transformer": settings.transformer_space}


@gin.configurable
def reasoner_search(
    space: str = gin.REQUIRED, count: int = 5, seed: int = 0, embedding: str = "representation"
) -> list[settings.Reasoner]:
    """For `abstract_reasoning.model`: reasoners drawn from one of the paper's search spaces."""
    require_choice("reasoner_search.space", space, SPACES)
    require_choice("reasoner_search.embedding", embedding, ("representation", "onehot", "values"))
    require_count("reasoner_search.count", count)
    drawn = settings.draw_reasoners(SPACES[space](), count, seed)
    return [dataclasses.replace(reasoner, embedding=embedding) for reasoner in drawn]
