"""Several updates a step, against the same game played by hand. As a script, on any back end."""

import os
import subprocess
import sys

import keras
import numpy as np
from keras import ops

from disent_cl.engine import state
from disent_cl.engine.layers import Linear
from disent_cl.engine.trainer import Task, Trainer, Update

GOALS = np.float32([1, -2, 3])


class Game(Task):
    """As in a GAN: one player moves, then the other twice, each with an optimiser of its own."""

    def __init__(self):
        super().__init__()
        self.a, self.b, self.total = (self.add_weight((), "ones", name=name) for name in "abt")
        self.built = True

    def updates(self):
        first = Update(
            lambda batch: ops.square(self.a * self.b - batch["goal"]) / 2,
            [self.a],
            keras.optimizers.SGD(0.1),
        )
        second = Update(
            lambda batch: ops.square(self.b + self.a) / 2,
            [self.b],
            keras.optimizers.SGD(0.2, momentum=0.5),
        )
        return [first, second, second]

    def after_update(self):
        self.total.assign(self.total + self.b)


def by_hand():
    a, b, total, velocity, losses = 1.0, 1.0, 1.0, 0.0, []
    for goal in GOALS:
        losses.append((a * b - goal) ** 2 / 2)
        a -= 0.1 * (a * b - goal) * b
        for _ in range(2):
            losses.append((a + b) ** 2 / 2)
            velocity = 0.5 * velocity - 0.2 * (a + b)
            b += velocity
        total += b
    return np.reshape(losses, (3, 3)), [a, b, total]


def test_each_update_sees_the_one_before():
    losses, weights = by_hand()
    for whole_loop in False, True:
        task = Game()
        found = Trainer(task, whole_loop=whole_loop).train({"goal": GOALS})
        np.testing.assert_allclose(found, losses, atol=1e-5)
        np.testing.assert_allclose(task.get_weights(), weights, atol=1e-5)


def test_the_same_on_jax():
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    assert subprocess.check_output([sys.executable, __file__], env=environment) == b"jax\n"


def test_a_variables_name_is_its_part_and_its_place_there():
    task = Game()
    task.head = Linear(2, 3)
    names = ["task/0_a", "task/1_b", "task/2_t", "head/0_kernel", "head/1_bias"]
    assert list(state.by_name(task)) == names
    assert "optimizer1/2_momentum" in Trainer(task).variables


if __name__ == "__main__":
    test_each_update_sees_the_one_before()
    print(keras.backend.backend())
