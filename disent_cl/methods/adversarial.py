"""The two losses of a GAN, from the discriminator's logits."""

from disent_cl.engine.lazy import Tensor, ops


def discriminator_loss(real: Tensor, fake: Tensor) -> Tensor:
    return ops.mean(ops.softplus(-real)) + ops.mean(ops.softplus(fake))


def generator_loss(fake: Tensor) -> Tensor:
    return ops.mean(ops.softplus(-fake))


def guessing_loss(guess: Tensor, truth: Tensor) -> Tensor:
    """Up to a constant, the cross-entropy of a unit normal around the guess."""
    return ops.mean(ops.sum(ops.square(guess - truth), axis=1)) / 2
