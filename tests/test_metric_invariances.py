"""One suite over every metric, through `disent_cl.score`."""

import functools
import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import assert_one_line_error, command

import disent_cl
from disent_cl.errors import UserError
from disent_cl.metrics.headlines import HEADLINES
from disent_cl.metrics.scoring import METRICS

rng = np.random.default_rng(0)
FACTORS = rng.integers([3, 4, 5], size=(600, 3))
GOOD = FACTORS + 0.05 * rng.normal(size=(600, 3))
NOISE = rng.normal(size=(600, 3))
MIXED = GOOD @ np.linalg.qr(rng.normal(size=(3, 3)) + 1)[0]
SPOILED = GOOD + 0.3 * NOISE
# The BetaVAE and FactorVAE scores are known to pass many rotations.
DISENTANGLEMENT = [
    "mig",
    "med",
    "sap",
    "dci",
    "dci_lasso",
    "modularity",
    "irs",
    "cooccurrence",
]
DEPEND_ON_SCALE = ["beta_vae", "sap", "dci_lasso", "irs", "logistic_regression"]
every_metric = pytest.mark.parametrize("metric", METRICS)


def scores(metric, codes, factors=FACTORS, **options):
    options = {"resamples": 0, "num_train": 300, "num_test": 200} | options
    return disent_cl.score(codes, factors, [metric], **options)[metric]


def headline(metric, codes, factors=FACTORS):
    known = HEADLINES[METRICS[metric][0]]
    return known.sign * scores(metric, codes, factors)[known.key]


@functools.cache
def usual(metric):
    return headline(metric, SPOILED)


@every_metric
def test_the_order_of_the_codes_does_not_matter(metric):
    assert headline(metric, SPOILED[:, [2, 0, 1]]) == pytest.approx(usual(metric), abs=0.02)


@every_metric
def test_the_factors_units_do_not_matter(metric):
    assert headline(metric, SPOILED, 0.5 * FACTORS - 7) == pytest.approx(usual(metric), abs=1e-9)


@pytest.mark.parametrize("metric", sorted(set(METRICS) - set(DEPEND_ON_SCALE)))
def test_the_codes_scale_and_offset_do_not_matter(metric):
    assert headline(metric, SPOILED * [1, 8, 64] + 3) == pytest.approx(usual(metric), abs=0.01)


@pytest.mark.parametrize("metric", sorted(set(METRICS) - {"unsupervised"}))
def test_the_factors_themselves_beat_noise(metric):
    assert headline(metric, GOOD) > headline(metric, NOISE) + 0.1


@pytest.mark.parametrize("metric", DISENTANGLEMENT)
def test_a_rotation_lowers_disentanglement(metric):
    assert headline(metric, GOOD) > headline(metric, MIXED) + 0.03


@every_metric
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "codes, factors",
    [
        (np.ones((600, 3)), FACTORS),
        (np.column_stack([GOOD, np.zeros(600)]), FACTORS),
        (np.hstack([GOOD, GOOD]), FACTORS),
        (GOOD[:, 0], FACTORS),
        (GOOD, FACTORS[:, 0]),
    ],
    ids=["constant", "dead", "duplicated", "one code", "one factor"],
)
def test_degenerate_input_gets_defined_scores(metric, codes, factors):
    assert np.isfinite(list(scores(metric, codes, factors).values())).all()


def test_a_dead_code_is_not_counted_as_active():
    codes = np.column_stack([GOOD, np.full(600, 0.1)])
    assert [scores(metric, codes)["num_active_dims"] for metric in ("factor_vae", "irs")] == [3, 3]


@pytest.mark.parametrize("metric", sorted(set(METRICS) - {"unsupervised", "irs"}))
def test_headlines_have_an_interval_and_noise_is_near_chance(metric):
    found, key = scores(metric, NOISE, resamples=3), HEADLINES[METRICS[metric][0]].key
    assert found[f"{key}_low"] <= found[key] <= found[f"{key}_high"] > found[f"{key}_low"]
    assert found[key] == pytest.approx(
        found[f"{key}_chance"], abs=0.45 if metric == "dci_lasso" else 0.15
    )


def test_the_interval_matches_the_spread_over_fresh_samples():
    runs = []
    for seed in range(30):
        fresh = np.random.default_rng(seed)
        factors = fresh.integers(4, size=(2000, 2))
        runs.append(
            scores("mig", factors + 0.4 * fresh.normal(size=factors.shape), factors, resamples=20)
        )
    width = np.mean([run["discrete_mig_high"] - run["discrete_mig_low"] for run in runs])
    assert width / 3.92 == pytest.approx(np.std([run["discrete_mig"] for run in runs]), rel=0.35)


@pytest.mark.parametrize(
    "codes, factors, message",
    [
        (np.where(np.arange(600)[:, None] == 7, np.nan, GOOD), FACTORS, "sample 7 .* is NaN"),
        (GOOD[:500], FACTORS, "one row per sample"),
        (GOOD.T, FACTORS, "transpose"),
        (GOOD, FACTORS.T, "transpose"),
        (GOOD.T, FACTORS.T, "transpose"),
        (GOOD, FACTORS * [1, 0, 1], "'factor 1' has the same value"),
        (GOOD, FACTORS * [1, np.nan, 1], "'factor 1' .* is 'nan'"),
        (GOOD[:20], FACTORS[:20], "20 samples are too few"),
    ],
)
def test_bad_arrays_are_refused_by_name(codes, factors, message):
    with pytest.raises(UserError, match=message):
        disent_cl.score(codes, factors)


def test_text_and_continuous_factors_are_handled_and_noted():
    factors = {"colour": np.array(["red", " Green", "BLUE"])[FACTORS[:, 0]], "size": GOOD[:, 2]}
    result = disent_cl.score(GOOD, factors, ["mig"])
    assert result["mig"]["discrete_mig"] > 0.6
    assert "'colour' is text: 3 classes" in result.notes[1]
    assert "'size' is continuous: cut into 20 bins" in result.notes[2]


def test_a_function_is_scored_and_sees_each_image_once(sprites):
    seen = []

    def centre_of_mass(images):
        seen.append(len(images))
        rows, columns = images.sum(axis=(2, 3)), images.sum(axis=(1, 3))
        mass = rows.sum(axis=1)
        return np.column_stack([rows @ np.arange(64) / mass, columns @ np.arange(64) / mass, mass])

    result = disent_cl.score(
        centre_of_mass, sprites, ["mig", "beta_vae", "factor_vae"], num_train=400, num_test=200
    )
    assert result["factor_vae"]["eval_accuracy"] > 0.7
    assert sum(seen) == 288 + 13  # Every image, and the probes of its determinism and width.


def test_the_command_prints_json_and_starts_no_tensorflow():
    np.save("codes.npy", GOOD)
    np.savetxt("factors.csv", FACTORS, "%d", ",")
    code = (
        "import sys; from disent_cl import cli; "
        "cli.main('score --codes codes.npy --factors factors.csv --json "
        "--metrics MIG,irs,factor-vae'.split()); "
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    printed = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert printed == disent_cl.score(GOOD, FACTORS, ["mig", "irs", "factor_vae"])


def test_the_command_never_unpickles():
    np.save("codes.npy", np.array([{"a": 1}] * 60))
    result = command("disent_cl", "score", "--codes", "codes.npy", "--factors", "codes.npy")
    assert_one_line_error(result, "pickled")
