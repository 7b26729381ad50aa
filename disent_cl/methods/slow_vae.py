"""SlowVAE (Klindt et al. 2021): the codes of two neighbouring images differ sparsely."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from disent_cl.data import pairs
from disent_cl.engine.lazy import Tensor, ops
from disent_cl.errors import require, require_between, require_choice
from disent_cl.methods.autoencoder import Autoencoder
from disent_cl.methods.base import Strength, method
from disent_cl.methods.posteriors import Codes

if TYPE_CHECKING:
    from disent_cl.data.datasets import ImageData
    from disent_cl.data.feed import Feed

USUALLY_CATEGORICAL = ("shape", "object", "category", "instance", "type", "class")


def laplace_cross_entropy(mean: Tensor, logvar: Tensor, *, rate: float) -> Tensor:
    """Of a normal, against a Laplace distribution at 0: [pairs, codes] twice -> [pairs]."""
    deviation = ops.exp(logvar / 2)
    ratio = mean / (deviation * math.sqrt(2))
    distance = deviation * math.sqrt(2 / math.pi) * ops.exp(-ops.square(ratio))
    distance = distance + mean * ops.erf(ratio)
    return ops.sum(rate * distance - math.log(rate / 2), axis=1)


@method("slow_vae")
class SlowVAE(Autoencoder):
    """A batch holds half as many pairs as images."""

    weakly_supervised = True
    smallest_batch = 2
    reconstruction_weight = 2

    beta: Strength = 1.0
    gamma: Strength = 10.0
    prior_rate: Annotated[float, partial(require_between, low=1e-6)] = 6.0
    transitions: Annotated[str, partial(require_choice, choices=("laplace", "uniform"))] = "laplace"
    data_rate: Strength = 1.0
    categorical: Sequence[str] | None = None  # The factors that Laplace transitions leave alone.

    def check_data(self, feed: "Feed") -> None:
        super().check_data(feed)
        pairs.require_grid(feed.data, self.family)
        require(feed.batch_size % 2 == 0, "model.batch_size", feed.batch_size, "an even number")
        names, given = feed.data.factor_names, self.categorical
        is_known = given is None or (isinstance(given, list | tuple) and {*given} <= {*names})
        wanted = f"a list of some, but not all, of {names}"
        require(is_known and bool(self._moving(feed.data)), "slow_vae.categorical", given, wanted)

    def draw(self, feed: "Feed", step: int, rng: np.random.Generator) -> dict[str, Any]:
        sizes, count = feed.data.factors_num_values, feed.batch_size // 2
        if self.transitions == "laplace":
            both = pairs.laplace(sizes, count, self._moving(feed.data), self.data_rate, rng)
        else:
            both = pairs.changed(sizes, count, rng)
        return feed.batch_with(np.concatenate(both), rng)

    def regularizer(self, codes: Codes) -> Tensor:
        """As in its authors' code, the entropy counts once beside both directions."""
        first, second = ops.split(codes.mean, 2)
        steps = ops.concatenate([first - second, second - first])
        both_ways = 2 * ops.mean(laplace_cross_entropy(steps, codes.logvar, rate=self.prior_rate))
        entropy = ops.mean(ops.sum(codes.logvar + math.log(math.tau * math.e), axis=1)) / 2
        return self.beta * codes.kl + self.gamma * (both_ways - entropy)

    def _moving(self, data: "ImageData") -> list[int]:
        still = USUALLY_CATEGORICAL if self.categorical is None else self.categorical
        factors = enumerate(zip(data.factor_names, data.factors_num_values, strict=True))
        return [place for place, (name, size) in factors if name not in still and size > 1]
