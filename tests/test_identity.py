"""One identity says whether work is the same."""

import dataclasses
import random
from pathlib import Path

import pytest
from studies import edit_module, own_module

from disent_cl.stages import config
from disent_cl.stages.gin_files import Reader
from disent_cl.stages.identity import IMAGES, differing, identity
from disent_cl.study.checks import Checker, Run

ANY = ("byol", "simsiam", "vae")
# A setting: what reads it, and its values, each in all its spellings. None leaves it unbound.
SETTINGS = {
    "model.batch_size": (ANY, [["8"], ["16", "%SIXTEEN"]]),
    "model.eval_steps": (ANY, [[None, "1000"], ["5"]]),
    "model.checkpoint_seconds": ((), [[None], ["1"]]),
    "byol.projector": (
        ["byol"],
        [[None, "[4096, 256]", "(4096, 256)"], ["[%SIXTEEN, 8]", "(16, 8)"]],
    ),
    "simsiam.predictor_hidden": (["simsiam"], [[None, "[512]"], ["[4]"]]),
    "backbone.norm": (["byol", "simsiam"], [[None, "'group'", '"group"'], ["'batch'"]]),
    "vae.beta": (["vae"], [["4", "4.0"], ["2.5"]]),
    "encoder.num_latent": (["vae"], [["10"], ["3"]]),
    "encoder.encoder_fn": (
        ["vae"],
        [["@fc_encoder", "@architectures.fc_encoder"], ["@conv_encoder"]],
    ),
    "vae/AdamOptimizer.learning_rate": (["vae"], [[None, "0.001", "1e-3"], ["0.5"]]),
    "other/AdamOptimizer.learning_rate": ((), [[None], ["0.5"]]),
    "pca.num_components": (["pca"], [[None, "None"], ["3"]]),
    "transformed_representation.num_samples": (["pca"], [[None, "10000"], ["50"]]),
    "postprocess.random_seed": (["mean", "pca"], [[None, "0"], ["1"]]),
    "mig.num_train": (["mig"], [[None, "10000"], ["50"]]),
    "med.topk": (["med"], [[None, "2"], ["1"]]),
}
STAGES = {"model": ANY, "codes": ("mean", "pca"), "metric": ("mig", "med")}
COMMON = """
SIXTEEN = 16
dataset.name = 'dummy_data'
model.random_seed = 0
model.training_steps = 1
vae_optimizer.optimizer_fn = @vae/AdamOptimizer
"""


def identities(choice, rng):
    """Of training, postprocessing and evaluation."""
    lines = [f"model.model = @{choice['model']}()"]
    lines.append(f"run.evaluations = { ({choice['codes']: [choice['metric']]}) }")
    for key, (_, values) in SETTINGS.items():
        if spelling := rng.choice(values[choice[key]]):
            lines.append(f"{key} = {spelling}")
    run = Run(config.read([], [COMMON, *rng.sample(lines, len(lines))]))
    Checker(Reader()).check_configs(run)
    return run.identities


def resolved(choice, stage):
    read = [choice[key] for key, (readers, _) in SETTINGS.items() if choice[stage] in readers]
    return choice[stage], read


@pytest.mark.parametrize("seed", range(4))
def test_identities_are_equal_exactly_when_the_settings_of_the_stage_and_its_inputs_are(seed):
    rng, outcomes = random.Random(seed), set()
    options = STAGES | {key: range(len(values)) for key, (_, values) in SETTINGS.items()}
    for _ in range(20):
        first = {key: rng.choice(values) for key, values in options.items()}
        second = first | {key: rng.choice(options[key]) for key in rng.sample(sorted(options), 5)}
        pair, same = [identities(choice, rng) for choice in (first, second)], True
        for depth, stage in enumerate(STAGES, 1):
            same &= resolved(first, stage) == resolved(second, stage)
            chains = list(zip(*(each[:depth] for each in pair), strict=True))
            assert all(a.digest == b.digest for a, b in chains) == same, (first, second)
            assert (not any(map(differing, chains))) == same, (first, second)
            outcomes.add((stage, same))
    assert len(outcomes) == 6


def of(stage, *bindings, files=("byol.gin",)):
    with config.configured(files, bindings):
        return identity(stage, foresee=True)


def test_a_changed_default_counts_and_an_added_one_does_not():
    now = of("train")
    then = dataclasses.replace(now, settings={**now.settings, "model.eval_steps": "7"})
    assert now.changes_since(then) == {"model.eval_steps": "model.eval_steps was 7 and is now 1000"}
    older = {key: value for key, value in now.settings.items() if key != "model.eval_steps"}
    then = dataclasses.replace(now, settings=older)
    assert not now.changes_since(then)
    assert list(of("train", "model.eval_steps = 7").changes_since(then)) == ["model.eval_steps"]


def test_own_data_is_known_by_its_images():
    here, there = (of("train", f"dataset.name = 'path:{name}'") for name in ("a", "b"))
    assert differing([here, there]) == ["dataset.name"]
    assert not differing([each.with_inputs({IMAGES: "same"}) for each in (here, there)])
    named = [of("train", f"dataset.name = {n!r}") for n in ("dsprites_full", "color_dsprites")]
    assert differing([each.with_inputs({IMAGES: "same"}) for each in named]) == ["dataset.name"]


OWN = """
import gin

@gin.configurable
def NAME_width(units=4):
    return units

@gin.register
def NAME_net(backbone, dtype, filters=8):
    from HELPER import GAIN  # A comment.
    return GAIN * NAME_width()

@gin.configurable
def NAME_metric(data, encode, random_state, size=1):
    return {}
"""


def test_training_reaches_own_code_and_what_it_calls_but_not_the_metric_beside_it():
    helper = own_module("GAIN = 1")
    name = own_module(OWN.replace("HELPER", helper))
    using = [f"import {name}", f"backbone.architecture = @{name}_net"]
    base = of("train", *using)
    assert sorted(base.code) == sorted([name, helper])
    for binding, counts in (
        (f"{name}_net.filters = 2", True),
        (f"{name}_width.units = 2", True),
        (f"{name}_metric.size = 2", False),
    ):
        assert (of("train", *using, binding).digest != base.digest) == counts
    assert of("train", f"import {name}") == of("train")
    edit_module(name, "A comment.", "Another.")
    assert not of("train", *using).changes_since(base)
    edit_module(name, "GAIN *", "GAIN +")
    assert list(of("train", *using).changes_since(base)) == [f"the source of {name}"]


def test_a_package_of_ones_own_counts_with_the_modules_that_it_imports():
    package = own_module("", "unused")
    Path(package).mkdir()
    own_module("", package, "__init__")
    own_module("import numpy", package, "parts")
    own_module("", package, "unused")
    net = "import gin\nfrom . import parts\n@gin.register\ndef NAME_net(backbone, dtype): pass"
    own_module(net.replace("NAME", package), package, "nets")
    found = of("train", f"import {package}.nets", f"backbone.architecture = @{package}_net")
    assert sorted(found.code) == [package, f"{package}.nets", f"{package}.parts"]
