"""Trains several reasoners side by side, on one table of codes and one stream of puzzles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import keras
import numpy as np
from scipy.special import log_softmax

from disent_cl import parallel
from disent_cl.engine import device, state
from disent_cl.engine.trainer import Batch, Trainer
from disent_cl.reasoning.panels import Panels
from disent_cl.reasoning.puzzles import Puzzles, PuzzleType
from disent_cl.reasoning.scorer import ReasoningTask, Scorer
from disent_cl.reasoning.settings import Adam, Reasoner, WarmupAdamW, WReN
from disent_cl.reasoning.transformer import TransformerScorer
from disent_cl.reasoning.wren import WildRelationNetwork

STEPS_PER_CALL = 100
PARTS = ("train", "val", "test")


@dataclass(frozen=True)
class Protocol:
    """Each iteration trains on fresh puzzles, then validates and tests on fresh ones."""

    puzzle_type: PuzzleType
    sizes: Sequence[int]
    iterations: int
    training_steps: int
    eval_steps: int
    batch_size: int
    seed: int


def make_scorer(reasoner: Reasoner, width: int, precision: str) -> Scorer:
    network, dtype = reasoner.network, device.policy(precision)
    if isinstance(network, WReN):
        return WildRelationNetwork(network, width, dtype)
    return TransformerScorer(network, width, dtype)


def make_optimizer(settings: Adam | WarmupAdamW, steps: int) -> keras.optimizers.Optimizer:
    if isinstance(settings, Adam):
        return keras.optimizers.Adam(**{key: float(value) for key, value in vars(settings).items()})
    peak, warmup = float(settings.learning_rate), min(settings.warmup_steps, steps - 1)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, alpha=0.01, warmup_target=peak, warmup_steps=warmup
    )
    # Keras multiplies the decay by the rate, which gives it the rate's schedule.
    optimizer = keras.optimizers.AdamW(rate, settings.weight_decay / peak, epsilon=settings.epsilon)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


class ReasonerTraining:
    def __init__(
        self,
        reasoners: Sequence[Reasoner],
        panels: Panels,
        protocol: Protocol,
        precision: str,
        on_gpu: bool | None = None,
    ) -> None:
        self.panels, self.protocol = panels, protocol
        self.precision = device.resolve_precision(precision)
        table = {} if panels.table is None else {"table": keras.ops.convert_to_tensor(panels.table)}
        self.scorers, self.trainers = [], []
        for reasoner in reasoners:
            keras.utils.set_random_seed(protocol.seed)
            self.scorers.append(make_scorer(reasoner, panels.width, self.precision))
            optimizer = make_optimizer(
                reasoner.optimizer, protocol.iterations * protocol.training_steps
            )
            task = ReasoningTask(self.scorers[-1], optimizer)
            self.trainers.append(Trainer(task, table, on_gpu))
        self._variables = {
            f"reasoner{index}/{name}": variable
            for index, trainer in enumerate(self.trainers)
            for name, variable in trainer.variables.items()
        }

    def get_state(self) -> state.State:
        return state.values(self._variables)

    def set_state(self, saved: state.State) -> None:
        state.restore(self._variables, saved)

    def run(self, start: int = 0) -> Iterator[list[dict[str, float]]]:
        """After each iteration from `start` on, yields each reasoner's scores."""
        protocol = self.protocol
        calls = [
            (iteration, part, first, min(STEPS_PER_CALL, steps - first))
            for iteration in range(start, protocol.iterations)
            for part, steps in enumerate(
                [protocol.training_steps, protocol.eval_steps, protocol.eval_steps]
            )
            for first in range(0, steps, STEPS_PER_CALL)
        ]
        seen: dict[str, list[tuple[Puzzles, list[np.ndarray]]]] = {"val": [], "test": []}
        for call, (puzzles, batches) in zip(
            calls, parallel.prefetch(self.draw, calls), strict=True
        ):
            _, part, first, steps = call
            if PARTS[part] == "train":
                for scorer, trainer in zip(self.scorers, self.trainers, strict=True):
                    rng = np.random.default_rng([protocol.seed, *call, 1])
                    trainer.train(batches | scorer.draw_noise(steps, protocol.batch_size, rng))
                continue
            seen[PARTS[part]].append((puzzles, self.logits(batches)))
            if PARTS[part] == "test" and first + steps == protocol.eval_steps:
                yield [_scores(seen, index) for index in range(len(self.trainers))]
                seen = {"val": [], "test": []}

    def draw(self, call: tuple[int, int, int, int]) -> tuple[Puzzles, Batch]:
        """The puzzles of (iteration, part, first step, steps), and their batches."""
        protocol, shape = self.protocol, (call[-1], self.protocol.batch_size)
        rng = np.random.default_rng([protocol.seed, *call])
        puzzles = protocol.puzzle_type.sample(protocol.sizes, shape[0] * shape[1], rng)
        values = puzzles.panels.reshape(*shape, *puzzles.panels.shape[1:])
        return puzzles, self.panels(values, rng) | {"answer": puzzles.answer.reshape(shape)}

    def logits(self, batches: Batch) -> list[np.ndarray]:
        """For each reasoner, [puzzles, 6]."""
        return [np.concatenate(trainer.predict(batches)) for trainer in self.trainers]


def _scores(
    seen: dict[str, list[tuple[Puzzles, list[np.ndarray]]]], reasoner: int
) -> dict[str, float]:
    scores = {}
    for part, calls in seen.items():
        answer = np.concatenate([puzzles.answer for puzzles, _ in calls])
        rules = np.concatenate([puzzles.rules.sum(axis=1) for puzzles, _ in calls])
        logits = np.concatenate([logits[reasoner] for _, logits in calls])
        right = (logits.argmax(axis=1) == answer) & np.isfinite(logits).all(axis=1)
        scores[f"{part}.accuracy"] = float(right.mean())
        scores[f"{part}.loss"] = float(
            -log_softmax(logits, axis=1)[np.arange(len(answer)), answer].mean()
        )
        scores |= {
            f"{part}.accuracy_{n}_rules": float(right[rules == n].mean()) for n in np.unique(rules)
        }
    return scores
