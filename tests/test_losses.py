"""Four losses against lightly's, and against values that lightly 1.6.0 gave."""

import numpy as np
import pytest
import tensorflow as tf

from disent_cl.methods.barlow_twins import BarlowTwins
from disent_cl.methods.moco import MoCo
from disent_cl.methods.simclr import SimCLR
from disent_cl.methods.vicreg import VICReg
from disent_cl.methods.views import View

METHODS = {"simclr": SimCLR(), "moco": MoCo(), "barlow_twins": BarlowTwins(), "vicreg": VICReg()}
# For `outputs(16, 12, 0.7)`: the loss, and the length of its gradient for the first view.
RECORDED = {
    "simclr": (2.214834, 0.10152741),
    "moco": (0.96802086, 0.18453458),
    "barlow_twins": (0.56860465, 0.37930644),
    "vicreg": (11.326591, 1.6601332),
}


def outputs(batch, width, scale):
    """Two views that are alike, and a queue."""
    random_state = np.random.RandomState(0)
    common, first, second = random_state.normal(0.2, scale, (3, batch, width))
    queue = random_state.normal(size=(3 * batch, width))
    return [x.astype(np.float32) for x in (common + first / 2, common + second / 2, queue)]


def ours(name, first, second, queue):
    first, second = tf.constant(first), tf.constant(second)
    with tf.GradientTape() as tape:
        tape.watch(first)
        other = View(projection=second, target=second, queue=queue)
        loss = tf.reduce_mean(METHODS[name].loss(View(projection=first), other))
    return float(loss), tape.gradient(loss, first).numpy()


def lightlys(name, first, second, queue):
    losses, torch = pytest.importorskip("lightly.loss"), pytest.importorskip("torch")
    function = {
        "simclr": losses.NTXentLoss(0.5),
        "moco": losses.NTXentLoss(0.2, memory_bank_size=queue.shape),
        "barlow_twins": losses.BarlowTwinsLoss(0.0051),
        "vicreg": losses.VICRegLoss(),
    }[name]
    if name == "moco":
        function.memory_bank.bank.copy_(torch.nn.functional.normalize(torch.tensor(queue)))
    first = torch.tensor(first, requires_grad=True)
    loss = function(first, torch.tensor(second))
    loss.backward()
    return loss.item(), first.grad.numpy()


@pytest.mark.parametrize("name", METHODS)
def test_a_loss_has_its_recorded_value(name):
    loss, gradient = ours(name, *outputs(16, 12, 0.7))
    assert (loss, np.linalg.norm(gradient)) == pytest.approx(RECORDED[name], rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("case", [(16, 12, 0.7), (3, 5, 30), (64, 128, 0.01), (512, 2048, 1)])
def test_a_loss_and_its_gradient_equal_lightlys(name, case):
    expected, expected_gradient = lightlys(name, *outputs(*case))
    loss, gradient = ours(name, *outputs(*case))
    assert loss == pytest.approx(expected, rel=1e-5)
    assert np.linalg.norm(gradient - expected_gradient) < 1e-5 * np.linalg.norm(expected_gradient)
