"""The evaluation stage: which protocol it takes, and that held-out images are held out."""

import json
import zlib
from pathlib import Path

import gin
import numpy as np
import pytest
from conftest import results
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.evaluation.metrics import downstream_task, fairness, utils
from disentanglement_lib.postprocessing import postprocess
from sklearn.neighbors import KNeighborsClassifier

import disent_cl
from disent_cl.compat.gin_support import installed_configs
from disent_cl.data import datasets
from disent_cl.data.dealer import Dealer
from disent_cl.errors import UserError
from disent_cl.metrics import headlines
from disent_cl.stages import config

DLIBS_MIG = "unsupervised_study_v1/metric_configs/mig.gin"


def scored(folder, file, *bindings):
    evaluate.evaluate_with_gin(folder, "e", True, [file], bindings)
    return results("e", "evaluation")


def protocol():
    return json.loads(Path("e/results/json/evaluation_provenance.json").read_text())["protocol"]


def noise(images):
    return np.stack([np.random.default_rng(zlib.crc32(i)).normal(size=64) for i in images])


def random_images(factors):
    images = np.random.default_rng(0).integers(256, size=(len(factors), 64, 64), dtype=np.uint8)
    np.savez("set.npz", images=images, factors=factors)
    return "path:set.npz"


@pytest.fixture
def coin():
    """300 images with one random label."""
    return random_images(np.random.default_rng(1).integers(2, size=300))


@pytest.mark.parametrize(
    "file, bindings, expected",
    [
        (DLIBS_MIG, ["dataset.name = 'dsprites_full'"], "published"),
        ("metrics/mig.gin", ["dataset.name = 'dsprites_full'"], "held_out"),
        (DLIBS_MIG, [], "held_out"),
        ("metrics/mig.gin", ["evaluation.protocol = 'published'"], "published"),
    ],
)
def test_the_published_protocol_is_for_dlibs_files_on_dlibs_data(byol, file, bindings, expected):
    found = scored(byol / "mean", file, "mig.num_train = 200", *bindings)
    assert (protocol(), found["held_out"]) == (expected, expected == "held_out")


def test_the_published_protocol_on_few_images_gives_no_false_interval(coin):
    result = disent_cl.score(noise, coin, "logistic_regression", protocol="published")
    assert result["logistic_regression"]["informativeness_test"] > 0.65
    assert "informativeness_test_low" not in result["logistic_regression"]
    assert "images that they were fitted on" in " ".join(result.notes)


@pytest.mark.parametrize("metric", ["logistic_regression", "dci", "med", "factor_prediction"])
def test_noise_does_not_predict_a_random_label(coin, metric):
    found = disent_cl.score(
        noise, coin, metric, resamples=4 if metric == "factor_prediction" else 0
    )[metric]
    key = "mean_test_accuracy" if metric == "factor_prediction" else "informativeness_test"
    assert found[f"{key}_low"] < 0.5 < found[f"{key}_high"] < 0.75


def test_rows_that_were_drawn_twice_count_once():
    rng = np.random.default_rng(0)
    codes, label = rng.normal(size=(300, 256)), rng.integers(2, size=300)
    rows = rng.integers(300, size=5000)
    result = disent_cl.score(codes[rows], label[rows], "logistic_regression")
    assert result["logistic_regression"]["informativeness_test"] < 0.65
    assert "fitted on 200 images and tested on 100 others" in " ".join(result.notes)
    one_hot = disent_cl.score(np.eye(300)[rows], rows, "logistic_regression")
    assert one_hot["logistic_regression"]["informativeness_test"] > 0.99


class Memory(KNeighborsClassifier):
    """Answers 1 for the codes that it was fitted on, and 0 for all others."""

    def predict(self, codes):
        return (self.kneighbors(codes, 1)[0][:, 0] < 0.1).astype(int)


def test_the_downstream_task_and_fairness_hold_images_out():
    data = disent_cl.load_dataset(random_images(np.indices((2, 5, 12)).reshape(3, -1).T))
    gin.bind_parameter("predictor.predictor_fn", Memory)
    found = downstream_task.compute_downstream_task(data, noise, np.random.RandomState(0))
    assert {key.partition(":")[0] for key in found if ":" in key} == {"10", "80"}
    assert found["80:mean_test_accuracy"] == pytest.approx(found["80:mean_test_accuracy_chance"])
    found = fairness.compute_fairness(data, noise, np.random.RandomState(0))
    assert found["max_fairness:max_pred:max_sens"] == 0  # Every answer is 0.


def overlap(train_codes, train_factors, test_codes, test_factors):
    return {"overlap": Memory().fit(train_codes, train_factors.ravel()).predict(test_codes).mean()}


@gin.configurable
def own_metric(data, encode, random_state, style=gin.REQUIRED):
    def draw(count):
        if style == "utils":
            return (
                a.T for a in utils.generate_batch_factor_code(data, noise, count, random_state, 16)
            )
        if style == "by factors":
            factors = data.sample_factors(count // 10, random_state)
            return noise(data.sample_observations_from_factors(factors, random_state)), factors
        factors, images = data.sample(count, random_state)
        return noise(images), factors

    if style == "sliced":
        codes, factors = draw(1000)
        return overlap(codes[:700], factors[:700], codes[700:], factors[700:])
    return overlap(*draw(1000), *draw(500))


def score_own(byol, name, style, *bindings):
    lines = ["evaluation.evaluation_fn = @own_metric", f"own_metric.style = {style!r}"]
    return scored(byol / "mean", DLIBS_MIG, f"dataset.name = {name!r}", *lines, *bindings)


@pytest.mark.parametrize("style", ["sample", "utils", "by factors"])
def test_a_users_metric_is_not_tested_on_its_training_images(byol, coin, style):
    assert score_own(byol, coin, style)["overlap"] == 0
    assert protocol() == "held_out"


def test_a_users_metric_that_needs_more_images_is_told_the_remedy(byol, coin):
    with pytest.raises(UserError, match=r"asked for 1000 images, and only 200 .* 'published'"):
        score_own(byol, coin, "sliced")
    assert score_own(byol, coin, "sliced", "evaluation.protocol = 'published'")["overlap"] > 0.8


def test_a_dealer_gives_no_image_twice_and_refuses_forced_repeats(sprites):
    random_state = np.random.RandomState(0)
    dealer = Dealer(disent_cl.load_dataset(sprites), random_state)
    images = [dealer.sample_observations(count, random_state) for count in (100, 1000, 50)]
    assert [len(some) for some in images] == [100, 125, 50]
    assert len(set(datasets.fingerprints(np.concatenate(images)))) == 275
    with pytest.raises(UserError, match="has had already"):
        dealer.sample_observations_from_factors(np.zeros((20, 4), int), random_state)


def test_factor_vae_reads_many_codes_of_unit_length_from_few_images():
    rng = np.random.default_rng(0)
    factors = rng.integers(8, size=(1500, 4))
    codes = np.repeat(factors - 3.5, 250, axis=1) + rng.normal(0, 0.1, (1500, 1000))
    codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    assert disent_cl.score(codes, factors, "factor_vae")["factor_vae"]["eval_accuracy"] > 0.95


def test_only_a_vaes_own_codes_are_pruned(byol, vae):
    prune_all = "prune_dims.threshold = 100"
    assert scored(byol / "mean", "metrics/factor_vae.gin", prune_all)["num_active_dims"] == 16
    found = scored(vae / "mean", "metrics/factor_vae.gin", prune_all)
    assert "prune_dims.threshold" in found["not_computed"] and np.isnan(found["eval_accuracy"])
    postprocess.postprocess_with_gin(vae / "model", "r", False, ["postprocess/scaled.gin"])
    assert scored("r", "metrics/factor_vae.gin", prune_all)["num_active_dims"] == 3


def test_the_published_zero_of_pruned_codes_is_shown_with_its_reason(byol, capfd):
    bindings = ["prune_dims.threshold = 100", "evaluation.protocol = 'published'"]
    assert scored(byol / "mean", "metrics/factor_vae.gin", *bindings)["eval_accuracy"] == 0
    assert "FactorVAE: not computed, since no code varies" in capfd.readouterr().err


@pytest.mark.parametrize("name", ["reasoning_study", "reasoning_simsiam"])
def test_the_reasoning_sweeps_do_not_prune_codes_of_unit_length(name):
    with config.configured([f"sweeps/{name}.gin"]):
        cases = [case for case in gin.get_bindings("sweep")["cases"] if isinstance(case, dict)]
        assert config.bound("evaluation.protocol") == "published"
    assert [case["prune_dims.threshold"] for case in cases] == [0, 0]


@pytest.mark.parametrize(
    "name, binding",
    [
        ("mig", "discretizer.num_bins = 0"),
        ("mig", "discretizer.num_bins = 100000000"),
        ("mig", "mig.num_train = 1e4"),
        ("mig", "mig.batch_size = 0"),
        ("mig", "evaluation.protocol = 'paper'"),
        ("mig", "bootstrap.resamples = -1"),
        ("med", "med.topk = 0"),
        ("med", "med.num_test = 1000000000"),
        ("factor_vae", "prune_dims.threshold = 'low'"),
        ("factor_vae", "factor_vae_score.batch_size = 1"),
        ("dci_lasso", "dci_lasso.alpha = 1e999"),
        ("irs", "irs.diff_quantile = 99"),
        ("sap", "sap_score.continuous_factors = 'no'"),
        ("factor_prediction", "factor_prediction.steps = 0"),
        ("downstream_boosted_trees", "downstream_task.num_train = 100"),
        ("fairness", "fairness.num_test_points_per_class = 0"),
        ("fairness", "predictor.predictor_fn = 'trees'"),
    ],
)
def test_senseless_settings_are_refused_before_any_work(name, binding):
    with pytest.raises(UserError, match=binding.partition(" ")[0] + "="):
        scored("no such folder", f"metrics/{name}.gin", binding)


@pytest.mark.parametrize(
    "file", sorted(f.name for f in (installed_configs() / "metrics").glob("*.gin"))
)
def test_every_config_gives_its_headlines_and_the_same_as_score(byol, sprites, file):
    found = scored(byol / "mean", f"metrics/{file}", "bootstrap.resamples = 0")
    with config.configured([f"metrics/{file}"]):
        metric = gin.get_bindings("evaluation")["evaluation_fn"].metric
    keys = [line.key for line in headlines.all_of(metric.gin_name, found)]
    assert len(keys) == len(metric.headlines) and all(found[key] > 0 for key in keys)
    if file == f"{metric.name}.gin" != "fairness.gin":
        direct = disent_cl.score(disent_cl.load(byol / "mean"), sprites, metric.name, resamples=0)
        assert [found[key] for key in keys] == pytest.approx([direct[metric.name][k] for k in keys])


def test_an_encoder_is_scored_across_channel_counts(byol, sprites):
    saved = np.load(sprites[5:])
    np.savez("colour.npz", images=saved["images"].repeat(3, axis=3), factors=saved["factors"])
    grey, colour = (
        scored(byol / "mean", "metrics/linear_regression.gin", f"dataset.name = {name!r}")
        for name in (sprites, "path:colour.npz")
    )
    assert colour["test_error"] == pytest.approx(grey["test_error"], abs=1e-4)
