"""Our metrics against dlib's own functions, scikit-learn and recorded values."""

import gin
import numpy as np
import pytest
from disentanglement_lib.evaluation.metrics import (
    beta_vae,
    dci,
    downstream_task,
    factor_vae,
    fairness,
    irs,
    modularity_explicitness,
    sap_score,
    unsupervised_metrics,
    utils,
)
from scipy import optimize, special, stats
from sklearn import ensemble, feature_selection, linear_model, metrics, multiclass

import disent_cl
from disent_cl.compat.patching import stock
from disent_cl.data.datasets import ForeignData
from disent_cl.metrics import (
    boosting,
    factor_prediction,
    histograms,
    importance,
    logistic,
    modularity,
    neighbours,
    predictors,
    scaling,
)
from disent_cl.metrics.dci import importance_matrix
from disent_cl.metrics.groups_of_images import Groups
from disent_cl.metrics.samples import Samples, Split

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
    return codes, factors


def bind_discretizer():
    gin.parse_config(
        "discretizer.discretizer_fn = @histogram_discretizer\ndiscretizer.num_bins = 20"
    )


def test_bins_and_mutual_information_equal_dlibs():
    codes, factors = make(700)
    bins = stock("evaluation.metrics.utils:_histogram_discretize")(codes.T, 20)
    np.testing.assert_array_equal(histograms.discretize(codes), bins)
    expected = stock("evaluation.metrics.utils:discrete_mutual_info")(bins.astype(int), factors.T)
    np.testing.assert_allclose(utils.discrete_mutual_info(bins, factors.T), expected, atol=1e-10)
    ranked = np.sort(expected, axis=0)
    gap = np.mean((ranked[-1] - ranked[-2]) / utils.discrete_entropy(factors.T))
    assert disent_cl.score(codes, factors, ["mig"])["mig"]["discrete_mig"] == pytest.approx(
        gap, abs=1e-9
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
        assert modularity.modularity(matrix) == pytest.approx(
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
    split = Split(Samples.of(*train), Samples.of(*test))

    def scores(trees):
        models = predictors.fit_each_factor(split.train, trees)
        matrix, right = importance_matrix(models), predictors.informativeness(models, split)
        accuracies = [right[f"informativeness_{part}"] for part in ("train", "test")]
        return [dci.disentanglement(matrix), dci.completeness(matrix), *accuracies]

    expected = scores(ensemble.GradientBoostingClassifier)
    assert scores(boosting.BoostedTrees) == pytest.approx(expected, abs=0.015)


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
    codes = make(count)[0]
    assert set(predictor().fit(codes, np.arange(count)).predict(codes)) <= set(range(count))
    assert predictor().fit(codes, np.full(count, 4)).predict(codes).tolist() == [4] * count


@pytest.fixture(scope="module")
def scene(sprites):
    projection = np.random.default_rng(0).normal(size=(16, 6))

    def encode(images):
        return images.reshape(-1, 4, 16, 4, 16).mean(axis=(2, 4)).reshape(-1, 16) @ projection

    return ForeignData(disent_cl.load_dataset(sprites)), encode  # So dlib's protocol applies.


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
        (
            "downstream_task:compute_downstream_task",
            downstream_task.compute_downstream_task,
            ([20, 90], 50),
        ),
        ("fairness:compute_fairness", fairness.compute_fairness, (90, 20)),
    ],
)
def test_sampled_metrics_equal_dlibs(scene, name, ours, arguments):
    bind_discretizer()
    gin.parse_config("predictor.predictor_fn = @gradient_boosting_classifier")
    found, expected = (
        f(*scene, np.random.RandomState(0), None, *arguments)
        for f in (ours, stock(f"evaluation.metrics.{name}"))
    )
    assert found.get("num_active_dims", 6) == 6
    expected = {key: np.real(value) for key, value in expected.items() if key != "num_active_dims"}
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-6)


def test_explicitness_is_the_mean_area_under_the_curve():
    samples = Samples.of(*make(500))
    codes = (samples.codes - samples.codes.mean(axis=0)) / samples.codes.std(axis=0)
    areas = []
    for factor in samples.factors.T:
        model = multiclass.OneVsRestClassifier(linear_model.LogisticRegression(solver="liblinear"))
        chances = model.fit(codes, factor).predict_proba(codes)
        areas.append(metrics.roc_auc_score(np.eye(factor.max() + 1)[factor], chances))
    found = modularity.explicitness(Split(samples, samples))
    assert found["explicitness_score_test"] == pytest.approx(np.mean(areas), abs=1e-3)


def test_scores_of_arrays_follow_from_their_definitions():
    codes, factors = make(600)
    names = "linear_regression,dci_lasso,cooccurrence,mig_sup,dcimig,mcc,rankme"
    found = disent_cl.score(codes, factors, names, resamples=0)
    train, test = np.split(np.random.RandomState(0).permutation(600), [400])
    model = linear_model.LinearRegression().fit(codes[train], factors[train])
    errors = np.sqrt(np.mean((model.predict(codes[test]) - factors[test]) ** 2, axis=0))
    lasso = linear_model.Lasso(0.02).fit(stats.zscore(codes), factors).coef_.T
    bins = stock("evaluation.metrics.utils:_histogram_discretize")(codes.T, 20).astype(int)
    information = stock("evaluation.metrics.utils:discrete_mutual_info")(bins, factors.T)
    entropy = utils.discrete_entropy(factors.T)
    shares, ranked = np.sort(information / entropy), np.sort(information)
    gaps, owners = ranked[:, -1] - ranked[:, -2], information.argmax(axis=1)
    correlations = np.abs(stats.spearmanr(codes, factors).statistic[:8, 8:])
    lengths = np.sqrt(np.linalg.eigvalsh(codes.T @ codes))
    expected = {
        ("linear_regression", "test_error"): np.mean(errors / [1, 2, 6]),
        ("dci_lasso", "disentanglement"): dci.disentanglement(np.abs(lasso)),
        ("cooccurrence", "factor_0:factor_2"): metrics.pairwise.cosine_similarity(information.T)[
            0, 2
        ],
        ("mig_sup", "mig_sup"): np.mean(shares[:, -1] - shares[:, -2]),
        ("dcimig", "dcimig"): sum(gaps[owners == k].max(initial=0) for k in range(3))
        / entropy.sum(),
        ("mcc", "mcc"): correlations[optimize.linear_sum_assignment(-correlations)].mean(),
        ("rankme", "rankme"): np.prod((lengths / lengths.sum()) ** (-lengths / lengths.sum())),
    }
    assert {(m, key): found[m][key] for m, key in expected} == pytest.approx(expected, rel=3e-3)


def test_infomec_and_mcc_equal_their_reference_values(shared):
    saved = np.load(shared / "newer_metrics_reference.npz")
    found = disent_cl.score(saved["codes"], saved["factors"], "infomec,mcc", resamples=0)
    for key in "infom", "infoc", "infoe":
        assert found["infomec"][key] == pytest.approx(saved[key], abs=0.01)
    assert found["infomec"]["infoe_test"] == pytest.approx(saved["infoe"], abs=0.05)
    assert found["mcc"]["mcc"] == pytest.approx(saved["mcc_spearman"], abs=1e-6)


@pytest.mark.parametrize("count, classes", [(400, 3), (900, 12)])
def test_neighbour_information_equals_scikit_learns(count, classes):
    rng = np.random.default_rng(count)
    factor = rng.integers(classes, size=count)
    codes = stats.zscore(factor[:, None] + rng.normal(size=(count, 4)) * [0.1, 1, 3, 30])
    expected = feature_selection.mutual_info_classif(codes, factor, n_neighbors=10, random_state=0)
    found = neighbours.mutual_information(codes, factor[:, None])[:, 0]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_neighbour_information_follows_its_definition_in_tiny_classes():
    """There scikit-learn's rounding decides whether the farthest neighbour is counted."""
    rng = np.random.default_rng(0)
    factor = rng.integers(25, size=60)
    code = factor + rng.normal(size=60)
    found = neighbours.mutual_information(code[:, None], factor[:, None]).item()
    code, factor = (part[np.bincount(factor)[factor] > 1] for part in (code, factor))
    distances, same = np.abs(code[:, None] - code), factor[:, None] == factor
    sizes = same.sum(axis=1)
    nearer = (distances < (distances * same).max(axis=1, keepdims=True)).sum(axis=1)
    terms = special.digamma(sizes - 1) - special.digamma(sizes) - special.digamma(nearer)
    assert found == pytest.approx(special.digamma(len(code)) + terms.mean())


def test_fixed_factor_batches_hold_different_images_of_one_value():
    rng = np.random.default_rng(0)
    factors = np.column_stack([np.arange(12) // 2, np.arange(12) % 2])
    groups = Groups(Samples.of(np.column_stack([factors, np.eye(12)]), factors))
    fixed = groups.fixed_factors(50, rng)
    distances = groups.mean_distances(fixed, 8, rng)
    assert not distances[np.arange(50), fixed].any()
    np.testing.assert_allclose(distances[:, 2:].sum(axis=1), 2)  # One-hot rows that differ.
    noise = rng.normal(size=(12, 30))
    expected = {noise[parity::2].var(axis=0).argmin() for parity in (0, 1)}
    found = Groups(Samples.of(noise, factors)).steadiest_codes(np.ones(20, int), 64, rng)
    assert set(found) == expected


def test_wide_codes_get_the_axes_and_the_classifier_of_narrow_ones():
    codes, factors = make(40, width=60)
    variances, axes = scaling.principal_axes(codes)
    np.testing.assert_allclose(np.cov(codes.T) @ axes, axes * variances, atol=1e-9)
    ours = logistic.OneVersusRest(logistic.Design(codes, penalize_intercept=True), factors[:, 1])
    base = linear_model.LogisticRegression(solver="liblinear", tol=1e-8)
    theirs = multiclass.OneVsRestClassifier(base).fit(codes, factors[:, 1])
    np.testing.assert_allclose(ours.margins(codes).T, theirs.decision_function(codes), atol=0.02)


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
