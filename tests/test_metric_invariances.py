"""One suite over every metric, through `disent_cl.score`."""

import functools
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import assert_one_line_error, command, script

import disent_cl
from disent_cl.errors import UserError
from disent_cl.stages.score import choose_metrics

rng = np.random.default_rng(0)
FACTORS = rng.integers([3, 4, 5], size=(600, 3))
GOOD = FACTORS + 0.05 * rng.normal(size=(600, 3))
NOISE = rng.normal(size=(600, 3))
MIXED = GOOD @ np.linalg.qr(rng.normal(size=(3, 3)) + 1)[0]
SPOILED = GOOD + 0.3 * NOISE
METRICS = {metric.name: metric for metric in choose_metrics("all")}
LABELLED = [name for name, metric in METRICS.items() if metric.needs]
# The BetaVAE and FactorVAE scores are known to pass many rotations.
DISENTANGLEMENT = [
    name for name in METRICS if METRICS[name].headlines[0].disentanglement and "vae" not in name
]
WEIGH_CODES_BY_RANGE = ["irs", "rankme", "infomec"]
every_metric = pytest.mark.parametrize("metric", METRICS)


def scores(metric, codes, factors=FACTORS, **options):
    return disent_cl.score(codes, factors, [metric], **{"resamples": 0} | options)[metric]


def headlines(metric, codes, factors=FACTORS):
    found = scores(metric, codes, factors)
    return np.array([line.sign * found[line.key] for line in METRICS[metric].headlines])


@functools.cache
def usual(metric):
    return headlines(metric, SPOILED)


@every_metric
def test_the_order_of_the_codes_does_not_matter(metric):
    assert headlines(metric, SPOILED[:, [2, 0, 1]]) == pytest.approx(usual(metric), abs=0.02)


@every_metric
def test_the_factors_units_do_not_matter(metric):
    assert headlines(metric, SPOILED, 0.5 * FACTORS - 7) == pytest.approx(usual(metric), abs=1e-9)


@every_metric
@pytest.mark.parametrize("scale, offset", [(1e-6, 0), (1e6, 0), (1, -1e4), (1e-3, 1e5)])
def test_the_codes_common_scale_and_offset_do_not_matter(metric, scale, offset):
    assert headlines(metric, SPOILED * scale + offset) == pytest.approx(usual(metric), abs=0.01)


@pytest.mark.parametrize("metric", sorted(set(METRICS) - set(WEIGH_CODES_BY_RANGE)))
def test_each_codes_own_scale_does_not_matter(metric):
    assert headlines(metric, SPOILED * [0.01, 1, 64] + 3) == pytest.approx(usual(metric), abs=0.01)


@every_metric
@pytest.mark.parametrize("part", ["train", "test"])
def test_one_wild_row_does_not_matter(metric, part):
    codes = SPOILED.copy()
    codes[np.random.RandomState(0).permutation(600)[0 if part == "train" else -1]] = [1e4, -30, 1e9]
    assert headlines(metric, codes) == pytest.approx(usual(metric), abs=0.03)


@pytest.mark.parametrize("metric", LABELLED)
def test_the_factors_themselves_beat_noise(metric):
    wide_noise = np.random.default_rng(1).normal(size=(600, 6))
    assert (headlines(metric, GOOD) > headlines(metric, wide_noise) + 0.1).all()


@pytest.mark.parametrize("metric", DISENTANGLEMENT)
def test_a_rotation_lowers_disentanglement(metric):
    assert headlines(metric, GOOD)[0] > headlines(metric, MIXED)[0] + 0.03


@every_metric
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "codes, factors, reasons",
    [
        (np.ones((600, 3)), FACTORS, dict.fromkeys(METRICS, "the same for all images")),
        (np.column_stack([GOOD, np.zeros(600)]), FACTORS, {}),
        (np.hstack([GOOD, GOOD]), FACTORS, {}),
        (GOOD[:, 0], FACTORS, {}),
        (GOOD, FACTORS[:, 0], {"beta_vae": "two", "factor_vae": "two", "cooccurrence": "one"}),
    ],
    ids=["constant", "dead", "duplicated", "one code", "one factor"],
)
def test_degenerate_input_gets_scores_or_a_reason(metric, codes, factors, reasons):
    found = scores(metric, codes, factors, resamples=0 if metric == "dci" else 2)
    if metric in reasons:
        assert reasons[metric] in found["not_computed"]
        assert np.isnan(found[METRICS[metric].headlines[0].key])
        return
    assert np.isfinite(list(found.values())).all()
    assert all(found[k] < found[k.replace("_low", "_high")] for k in found if k.endswith("_low"))


@pytest.mark.parametrize("metric", LABELLED)
def test_a_constant_or_rare_factor_changes_nothing(metric):
    factors = np.column_stack([np.ones(600), FACTORS, np.arange(600) < 2])
    assert headlines(metric, SPOILED, factors) == pytest.approx(usual(metric), abs=1e-9)


def test_a_rare_factor_is_named():
    notes = disent_cl.score(GOOD, {"kind": FACTORS[:, 0], "hat": np.arange(600) < 2}, "mig").notes
    assert "'hat' is left out: it is the same in all samples but 2." in notes


def test_a_dead_code_is_not_counted_as_active():
    codes = np.column_stack([GOOD, np.full(600, 0.1)])
    assert [scores(metric, codes)["num_active_dims"] for metric in ("factor_vae", "irs")] == [3, 3]


def test_sap_uses_the_values_of_continuous_factors():
    assert scores("sap", NOISE, NOISE[:, :2])["SAP_score"] > 0.97
    beside_classes = scores(
        "sap", np.c_[NOISE[:, 0], GOOD[:, 0]], np.c_[NOISE[:, 0], FACTORS[:, 0]]
    )
    assert beside_classes["SAP_score"] > 0.6


@pytest.mark.parametrize("metric", ["beta_vae", "unsupervised"])
def test_too_many_codes_are_refused_before_any_score(metric):
    with pytest.raises(UserError, match=f"{metric} takes at most .* there are 9000"):
        disent_cl.score(np.tile(GOOD[:60], 3000), FACTORS[:60], ["dci", metric])


@pytest.mark.slow
@every_metric
def test_very_wide_codes_fit_in_three_gigabytes_or_are_refused(metric):
    fresh = np.random.default_rng(0)
    np.save("codes.npy", fresh.standard_normal((1000, 20_000), np.float32))
    np.save("factors.npy", fresh.integers(8, size=(1000, 3)))
    flags = f"score --codes codes.npy --factors factors.npy --pictures p --metrics {metric}"
    process = subprocess.Popen([script("disent_cl"), *flags.split()])
    _, status, usage = os.wait4(process.pid, 0)
    print(f"{metric}: {usage.ru_maxrss / 1e6:.2f} GB, {usage.ru_utime:.0f} s of CPU")
    assert bool(status) == (METRICS[metric].most_codes is not None)
    assert usage.ru_maxrss < 3e6


@pytest.mark.parametrize(
    "codes, factors, message",
    [
        (np.where(np.arange(600)[:, None] == 7, np.nan, GOOD), FACTORS, "sample 7 .* is NaN"),
        (GOOD[:500], FACTORS, "one row per sample"),
        (GOOD.T, FACTORS, "transpose"),
        (GOOD, FACTORS.T, "transpose"),
        (GOOD.T, FACTORS.T, "transpose"),
        (GOOD, FACTORS * 0, "(?i)no factor"),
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
    assert "'colour' is text: 3 classes" in " ".join(result.notes)
    assert "'size' is continuous" in " ".join(result.notes)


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
    assert sum(seen) == 288 + 2  # Every image, and two probes of the width.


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
