"""Our metrics against dlib's own functions, scikit-learn and recorded values."""

import gin
import numpy as np
import pytest
from disentanglement_lib.evaluation.metrics import (
    beta_vae,
    dci,
    factor_vae,
    irs,
    modularity_explicitness,
    sap_score,
    unsupervised_metrics,
    utils,
)
from sklearn import ensemble, linear_model, metrics, multiclass

import disent_cl
from disent_cl.host.overrides import stock
from disent_cl.metrics import boosting, factor_prediction, importance, information, logistic
from disent_cl.metrics.samples import Samples, Split
from disent_cl.represent import steps as transforms

SIZES = [2, 3, 7]


def make(count, kind="mixed", seed=0, width=8):
    rng = np.random.default_rng(seed)
    factors = rng.integers(SIZES, size=(count, 3))
    mixing = np.random.default_rng(9).normal(size=(3, width))
    aligned = np.eye(3)[:, np.arange(width) % 3]
    signal = (
        factors
        / SIZES
        @ {"mixed": mixing, "aligned": aligned + 0.1 * mixing, "wavy": 4 * mixing}[kind]
    )
    codes = (np.sin(signal) if kind == "wavy" else signal) + 0.15 * rng.normal(size=signal.shape)
    return Samples(codes, factors)


def bind_discretizer():
    gin.parse_config(
        "discretizer.discretizer_fn = @histogram_discretizer\ndiscretizer.num_bins = 20"
    )


def test_bins_and_mutual_information_equal_dlibs():
    codes, factors = make(700)
    bins = stock("evaluation.metrics.utils:_histogram_discretize")(codes.T, 20)
    np.testing.assert_array_equal(information.discretize(codes), bins)
    expected = stock("evaluation.metrics.utils:discrete_mutual_info")(bins.astype(int), factors.T)
    np.testing.assert_allclose(utils.discrete_mutual_info(bins, factors.T), expected, atol=1e-10)
    ranked = np.sort(expected, axis=0)
    gap = np.mean((ranked[-1] - ranked[-2]) / utils.discrete_entropy(factors.T))
    assert disent_cl.score(codes, factors, ["mig"])["mig"]["discrete_mig"] == pytest.approx(
        gap, abs=1e-9
    )


def test_weights_act_as_repeated_samples():
    codes, factors = make(300)
    bins, rows = information.discretize(codes), np.random.default_rng(0).integers(300, size=300)
    weighted = information.mutual_information(bins, factors.T, np.bincount(rows, minlength=300))
    np.testing.assert_allclose(
        weighted, information.mutual_information(bins[:, rows], factors[rows].T)
    )


def test_med_equals_its_authors_values(shared):
    saved = np.load(shared / "med_reference.npz")
    scores = disent_cl.score(saved["codes"], saved["factors"], ["med"])["med"]
    for key in "disentanglement", "completeness", "top2_disentanglement", "top2_completeness":
        assert scores[key] == pytest.approx(saved[key], abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_matrix_scores_equal_dlibs(seed):
    matrix = np.random.default_rng(seed).random((6, 4)) ** 4 * (np.arange(6) != seed)[:, None]
    assert importance.disentanglement(matrix) == pytest.approx(dci.disentanglement(matrix))
    assert importance.completeness(matrix) == pytest.approx(dci.completeness(matrix))
    with np.errstate(invalid="ignore"):
        assert importance.modularity(matrix) == pytest.approx(
            modularity_explicitness.modularity(matrix)
        )


@pytest.mark.parametrize("continuous", [False, True])
def test_sap_matrix_equals_dlibs(continuous):
    arrays = [part.T for samples in (make(900), make(500, seed=1)) for part in samples]
    expected = stock("evaluation.metrics.sap_score:compute_score_matrix")(*arrays, continuous)
    np.testing.assert_allclose(
        sap_score.compute_score_matrix(*arrays, continuous), expected, atol=0.0041
    )


@pytest.mark.parametrize("kind, width", [("mixed", 6), ("aligned", 20), ("wavy", 6)])
def test_dci_equals_scikit_learns(kind, width):
    train, test = make(500, kind, width=width), make(500, kind, 1, width)
    split = Split(train, test, train, resamples=0)
    ours, theirs = boosting.dci(split), boosting.dci(split, ensemble.GradientBoostingClassifier)
    for key in "disentanglement", "completeness", "informativeness_test", "informativeness_train":
        assert ours[key] == pytest.approx(theirs[key], abs=0.015)


def test_scikit_learns_boosting_can_be_bound():
    gin.parse_config("boosting.implementation = 'sklearn'")
    assert isinstance(utils.gradient_boosting_classifier(), ensemble.GradientBoostingClassifier)


def test_one_versus_rest_equals_liblinear():
    codes, factors = make(600)
    ours = logistic.OneVersusRest(logistic.Design(codes, penalize_intercept=True), factors[:, 2])
    base = linear_model.LogisticRegression(solver="liblinear", tol=1e-8)
    theirs = multiclass.OneVsRestClassifier(base).fit(codes, factors[:, 2])
    np.testing.assert_allclose(ours.margins(codes).T, theirs.decision_function(codes), atol=0.02)


def test_cross_validated_regression_is_multinomial():
    """One-versus-rest cannot tell the middle classes of an ordered factor apart."""
    rng = np.random.default_rng(0)
    factor = rng.integers(12, size=600)
    codes = factor[:, None] / 4 + 0.01 * rng.normal(size=(600, 2))
    model = utils.logistic_regression_cv().fit(codes, factor)
    assert np.mean(model.predict(codes) == factor) > 0.98


def test_softmax_fit_equals_scikit_learns():
    codes, factors = make(600)
    design = logistic.Design(codes, penalize_intercept=False)
    margins = (
        design.fit(np.arange(7)[:, None] == factors[:, 2], 0.5, softmax=True) @ design.features
    )
    theirs = linear_model.LogisticRegression(C=0.5, tol=1e-9, max_iter=999).fit(
        codes, factors[:, 2]
    )
    np.testing.assert_allclose(
        np.exp(margins) / np.exp(margins).sum(axis=0), theirs.predict_proba(codes).T, atol=0.01
    )


@pytest.mark.parametrize("count", [2, 10])
@pytest.mark.parametrize(
    "predictor", [utils.logistic_regression_cv, utils.gradient_boosting_classifier]
)
def test_predictors_take_few_samples_and_a_single_class(predictor, count):
    codes = make(count).codes
    assert set(predictor().fit(codes, np.arange(count)).predict(codes)) <= set(range(count))
    assert predictor().fit(codes, np.full(count, 4)).predict(codes).tolist() == [4] * count


@pytest.fixture(scope="module")
def scene(sprites):
    projection = np.random.default_rng(0).normal(size=(16, 6))

    def encode(images):
        return images.reshape(-1, 4, 16, 4, 16).mean(axis=(2, 4)).reshape(-1, 16) @ projection

    return disent_cl.load_dataset(sprites), encode


def test_factor_vae_equals_dlibs_on_the_same_seed(scene):
    arguments = (None, 16, 300, 200, 500)
    ours = factor_vae.compute_factor_vae(*scene, np.random.RandomState(3), *arguments)
    theirs = stock("evaluation.metrics.factor_vae:compute_factor_vae")(
        *scene, np.random.RandomState(3), *arguments
    )
    assert {key: ours[key] for key in theirs} == pytest.approx(theirs)


def test_beta_vae_equals_dlibs_with_the_classifier_of_its_time(scene):
    ours = beta_vae.compute_beta_vae_sklearn(*scene, np.random.RandomState(3), None, 8, 400, 400)
    random_state = np.random.RandomState(3)
    train = beta_vae._generate_training_batch(*scene, 8, 400, random_state)
    random_state.randint(np.iinfo("i").max)
    test = beta_vae._generate_training_batch(*scene, 8, 400, random_state)
    model = multiclass.OneVsRestClassifier(linear_model.LogisticRegression(solver="liblinear")).fit(
        *train
    )
    assert ours["eval_accuracy"] == pytest.approx(model.score(*test), abs=0.005)


@pytest.mark.parametrize(
    "name, ours, arguments",
    [
        (
            "unsupervised_metrics:unsupervised_metrics",
            unsupervised_metrics.unsupervised_metrics,
            (400,),
        ),
        ("irs:compute_irs", irs.compute_irs, (0.99, 400, 16)),
    ],
)
def test_sampled_metrics_equal_dlibs(scene, name, ours, arguments):
    bind_discretizer()
    found, expected = (
        f(*scene, np.random.RandomState(0), None, *arguments)
        for f in (ours, stock(f"evaluation.metrics.{name}"))
    )
    assert found.pop("num_active_dims", 6) == 6
    assert found == pytest.approx({key: np.real(expected[key]) for key in found}, rel=1e-6)


def test_explicitness_is_the_mean_area_under_the_curve():
    from disent_cl.metrics import linear

    samples = make(500)
    codes = (samples.codes - samples.codes.mean(axis=0)) / samples.codes.std(axis=0)
    areas = []
    for factor in samples.factors.T:
        model = multiclass.OneVsRestClassifier(linear_model.LogisticRegression(solver="liblinear"))
        chances = model.fit(codes, factor).predict_proba(codes)
        areas.append(metrics.roc_auc_score(np.eye(factor.max() + 1)[factor], chances))
    found = linear.explicitness(Split(samples, samples, samples))
    assert found["explicitness_score_test"] == pytest.approx(np.mean(areas), abs=1e-3)


def test_linear_scores_follow_from_their_definitions():
    from disent_cl.metrics import linear

    train, test = make(400), make(200, seed=1)
    split = Split(train, test, train, resamples=0)
    errors = linear_model.LinearRegression().fit(*train).predict(test.codes) - test.factors
    expected = np.mean(np.sqrt(np.mean(errors**2, axis=0)) / [1, 2, 6])
    assert linear.linear_regression(split)["test_error"] == pytest.approx(expected, rel=1e-4)
    matrix = np.abs([linear_model.Lasso(0.02).fit(train.codes, f).coef_ for f in train.factors.T]).T
    assert linear.dci_lasso(split)["disentanglement"] == pytest.approx(
        dci.disentanglement(matrix), abs=1e-3
    )
    columns = split.information.observed.T
    cosine = metrics.pairwise.cosine_similarity(columns)[0, 2]
    assert information.cooccurrence(split.information)["factor_0:factor_2"] == pytest.approx(cosine)


def test_the_mlps_gradient_is_the_slope_of_its_loss():
    from scipy.special import log_softmax

    rng = np.random.default_rng(0)
    layers, codes = [rng.normal(size=shape) for shape in [(4, 6), (7, 5)]], rng.normal(size=(9, 3))
    heads, classes = [slice(0, 2), slice(2, 5)], rng.integers([0, 2], [2, 5], size=(9, 2))

    def loss(step):
        logits = factor_prediction.activations([layers[0] + step, layers[1]], codes)[-1]
        logs = np.hstack([log_softmax(logits[:, head], axis=1) for head in heads])
        return -np.take_along_axis(logs, classes, axis=1).sum() / 9

    step = 1e-6 * rng.normal(size=(4, 6))
    slope = factor_prediction.gradients(layers, codes, classes, heads)[0]
    assert loss(step) - loss(-step) == pytest.approx(2 * np.sum(slope * step), rel=1e-4)


def test_factor_prediction_has_the_papers_thresholds():
    assert factor_prediction.thresholds("dsprites_full", ["shape", "orientation", "x"]) == [
        0.95,
        0.5,
        0.8,
    ]
    assert factor_prediction.thresholds("path:/data/dsprites", ["shape"]) == [0.8]


def transformed(codes, *steps):
    for step in transforms.fit_chain(steps, codes, 3, np.random.RandomState(0)):
        codes = step(codes, np.linalg.norm)
    return codes


def test_postprocessing_steps_do_what_they_say():
    from sklearn.decomposition import PCA

    codes = make(500, width=14).codes
    reduced = transformed(codes, transforms.PCA())
    np.testing.assert_allclose(np.abs(reduced), np.abs(PCA(10).fit_transform(codes)), atol=1e-4)
    np.testing.assert_array_equal(transformed(codes[:, :10], transforms.PCA()), codes[:, :10])
    np.testing.assert_allclose(
        transformed(codes, transforms.Standardize()).std(axis=0), 1, rtol=1e-5
    )
    np.testing.assert_allclose(
        np.linalg.norm(transformed(codes, transforms.UnitLength()), axis=1), 1
    )
    turned = transformed(codes, transforms.Rotation(1))
    np.testing.assert_allclose(turned @ turned.T, codes @ codes.T, atol=1e-4)
    assert np.abs(turned - codes).mean() > 0.1


def test_ica_unmixes_independent_sources_beside_a_dead_code():
    rng = np.random.default_rng(0)
    sources = rng.uniform(size=(3000, 3))
    found = transformed(
        np.column_stack([sources @ rng.normal(size=(3, 3)), np.ones(3000)]), transforms.ICA()
    )
    assert np.abs(np.corrcoef(sources.T, found[:, :3].T)[:3, 3:]).max(axis=1).min() > 0.99


def test_unrepeated_drops_harmonics_products_and_dead_codes():
    x, y, z = np.random.default_rng(0).uniform(-1, 1, (3, 2000))
    codes = np.column_stack([np.ones(2000), x, np.cos(3 * x), 50 * y, x * y, z / 50, z**3])
    kept = transformed(codes, transforms.Unrepeated())
    np.testing.assert_allclose(kept, codes[:, [1, 3, 5]], rtol=1e-5)
    few_images = np.tile(np.column_stack([x, y, z])[:200], (50, 1))
    assert transformed(few_images, transforms.Unrepeated()).shape[1] == 3
    assert transformed(np.ones((2, 3)), transforms.Unrepeated()).shape == (2, 1)
