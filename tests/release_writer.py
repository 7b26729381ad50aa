"""Run with release 0.3.0 on the path: writes folders, a sweep and checkpoints in this folder."""

import sys
from pathlib import Path
from unittest import mock

from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.evaluation.abstract_reasoning import reason
from disentanglement_lib.methods.unsupervised import train

import disent_cl
from disent_cl.stages.journal import Journal
from disent_cl.study import pipeline, sweeps

assert Path(disent_cl.__file__).is_relative_to(sys.argv[1])


def stopped_at_a_checkpoint(function, *arguments):
    checkpoint = Journal.checkpoint

    def and_stop(self, *state, now=False):
        checkpoint(self, *state, now=True)
        raise KeyboardInterrupt

    with mock.patch.object(Journal, "checkpoint", and_stop):
        try:
            function(*arguments)
        except KeyboardInterrupt:
            return
    raise AssertionError("It never stopped.")


pipeline.run_all(["run.gin"], [], Path("run"), False)
evaluate.evaluate_with_gin("run/postprocessed/mean", "alone", False, ["metrics/irs.gin"])

points = sweeps.read_points(["sweep.gin"])
sweeps.check_points(points)
for point in points:  # As a job does.
    for step in point.steps:
        step.run(Path("sweep", point.name), False)

for name in "byol", "vae":
    stopped_at_a_checkpoint(train.train_with_gin, f"{name}_stopped", False, [f"my_{name}.gin"])
train.train_with_gin("vae_whole", False, ["my_vae.gin"])
folders = "run/postprocessed/mean", "reasoner_stopped"
stopped_at_a_checkpoint(
    reason.reason_with_gin, *folders, False, ["reasoning/wren.gin", "small.gin"]
)
