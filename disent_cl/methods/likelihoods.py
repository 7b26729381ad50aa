"""How badly a decoder's output reconstructs an image: [batch, ...] twice -> [batch]."""

from keras import ops

from disent_cl.engine.device import Tensor, fused

SURE = 1e-6  # dlib keeps some probabilities this far from 0 and 1.


@fused
def reconstruction_loss(
    images: Tensor, outputs: Tensor, likelihood: str, activation: str, subtract_entropy: bool
) -> Tensor:
    outputs = ops.cast(outputs, "float32")
    shades = ops.sigmoid(outputs if activation == "logits" else 2 * outputs)
    if likelihood == "l2_loss":
        losses = ops.square(images - shades)
    elif activation == "logits":
        losses = ops.softplus(outputs) - images * outputs
    else:
        losses = _cross_entropy(images, ops.clip(shades, SURE, 1 - SURE))
    if subtract_entropy:
        losses = losses - _cross_entropy(*[ops.clip(images, SURE, 1 - SURE)] * 2)
    return ops.sum(losses, axis=(1, 2, 3))


def _cross_entropy(truth: Tensor, guess: Tensor) -> Tensor:
    return -truth * ops.log(guess) - (1 - truth) * ops.log1p(-guess)
