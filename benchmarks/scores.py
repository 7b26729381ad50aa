"""Each metric through dlib_evaluate, and arrays through `disent_cl score`."""

import itertools
import json
import shutil
import time
from pathlib import Path
from unittest import mock

import inputs
import numpy as np
from common import HERE, Cost, Flags, compare, mean_representation, ours, show, stock, timed

SIX = ("beta_vae", "factor_vae", "mig", "sap", "dci", "med")
# The other configs. Stock dlib has the first seven, and needs hours for some at full size.
SHORT_TASK = ["downstream_task.num_train = [1000]", "downstream_task.num_test = 1000"]
SHORT_FAIRNESS = ["fairness.num_train = 1000", "fairness.num_test_points_per_class = 10"]
OTHERS = {
    "modularity": [],
    "irs": [],
    "unsupervised": [],
    "downstream_logistic_regression": SHORT_TASK,
    "downstream_boosted_trees": SHORT_TASK,
    "fairness": SHORT_FAIRNESS,
    "fairness_logistic_regression": SHORT_FAIRNESS,
    "logistic_regression": [],
    "linear_regression": [],
    "dci_lasso": [],
    "cooccurrence": [],
    "factor_prediction": ["factor_prediction.num_train = 10000"],
}


def models(flags: Flags) -> dict[str, str]:
    given = {"10-code VAE": flags.vae, "1000-code BYOL": flags.byol_weights}
    return {label: model for label, model in given.items() if model}


def prepare(model: str) -> None:
    """Writes the representation `r`, and empties the cache of codes."""
    from disent_cl.data.locations import cache_folder

    if model.endswith(".npz"):
        inputs.byol_with_weights("m", model)
    mean_representation("m" if model.endswith(".npz") else model)
    shutil.rmtree(cache_folder() / "codes", ignore_errors=True)


def evaluate(name: str, *bindings: str) -> tuple[Cost, dict[str, float]]:
    line = ["--input_dir=r", f"--output_dir={name}", f"--gin_config=metrics/{name}.gin"]
    as_stock = ["evaluation.protocol = 'published'", *bindings]
    cost = ours("dlib_evaluate", *line, "--overwrite", bindings=as_stock)
    return cost, json.loads(Path(name, "results/json/evaluation_results.json").read_text())


def metrics(flags: Flags) -> None:
    for label, model in models(flags).items():
        prepare(model)
        costs = {name: evaluate(name)[0] for name in ("dci", *SIX[:4], "med")}
        codes = f"codes_{label[:4]}.npz"
        peer = stock(flags.stock, "metrics", model, codes) if flags.stock else None
        for name, cost in costs.items():
            show(f"{label}: {name}", cost)
            if peer:
                compare("  against stock, extrapolated", cost.seconds, peer["seconds"][name], "s")
        if peer:
            total = sum(cost.seconds for cost in costs.values())
            compare(f"{label}: all six", total, sum(peer["seconds"].values()), "s")
            for name, value in (values_on_few_points() | values_on_stocks_codes(codes)).items():
                both = f"{value:.8f}, {peer['values'][name]:.8f}"
                show(f"{label}: {name}, ours and stock's", both)


def other_metrics(flags: Flags) -> None:
    """Stock runs the same config files on the VAE, in one process; its start-up is added."""
    for label, model in models(flags).items():
        prepare(model)
        peers = {}
        if flags.stock and model == flags.vae:
            configs = {name: inputs.plain_config(name, OTHERS[name]) for name in [*OTHERS][:7]}
            peers = stock(flags.stock, "evaluations", model, json.dumps(configs))
            start = timed(flags.stock, HERE / "stock_dlib.py", "open_sprites").seconds
            show("Stock's start-up and loading of dSprites", f"{start:.1f} s")
        for name, bindings in OTHERS.items():
            cost, _ = evaluate(name, *bindings)
            show(f"{label}: {name}", cost)
            if name in peers:
                compare("  against stock", cost.seconds, start + peers[name], "s")


def values_on_few_points() -> dict[str, float]:
    counts = ["factor_vae_score.num_variance_estimate = 640"]
    for metric in "beta_vae_sklearn", "factor_vae_score":
        counts += [f"{metric}.num_train = 200", f"{metric}.num_eval = 100"]
    return {name: evaluate(name, *counts)[1]["eval_accuracy"] for name in SIX[:2]}


def scored(metric: str, *parts: tuple[np.ndarray, np.ndarray]) -> dict[str, float]:
    """Our metric on exactly these codes and factors: first those for fitting, then for testing."""
    from disent_cl.data.datasets import Rows
    from disent_cl.data.factors import Factors
    from disent_cl.metrics.catalog import METRICS
    from disent_cl.metrics.sampler import Options, Published
    from disent_cl.metrics.samples import Samples

    factors = parts[0][1]
    data = Rows(Factors(factors, [str(n) for n in range(factors.shape[1])], {}, []))
    sampler = Published(data, np.asarray, np.random.RandomState(0), Options(resamples=lambda: 0))
    with mock.patch.object(sampler, "_draw", side_effect=[Samples.of(*part) for part in parts]):
        return METRICS[metric].compute(sampler)


def values_on_stocks_codes(file: str) -> dict[str, float]:
    x, y, test_x, test_y = (np.load(file)[key] for key in ("x", "y", "test_x", "test_y"))
    every = x.shape[1] // 10
    return {
        "mig": scored("mig", (x, y))["discrete_mig"],
        "med": scored("med", (x, y), (test_x, test_y))["disentanglement"],
        "sap": scored("sap", (x[:, ::every], y), (test_x[:, ::every], test_y))["SAP_score"],
    }


def dci_agreement(flags: Flags) -> None:
    """On parts of the BYOL codes that `metrics` left, since stock needs hours for all of them."""
    saved = dict(np.load("codes_1000.npz"))
    coarse = saved["y"] * [3, 3, 4, 4, 4] // [3, 6, 40, 32, 32]
    for label, x, y in [
        ("50 codes, 2,000 samples", saved["x"][:2000, ::20], saved["y"][:2000]),
        ("1000 codes, 1,000 samples, coarse factors", saved["x"][:1000], coarse[:1000]),
    ]:
        np.savez("part.npz", x=x, y=y, test_x=x, test_y=y)
        mine = scored("dci", (x, y), (x, y))["disentanglement"]
        show(
            f"DCI, ours and stock's: {label}",
            f"{mine:.4f}, {stock(flags.stock, 'dci_of', 'part.npz'):.4f}",
        )


def wide_codes(count: int) -> tuple[np.ndarray, np.ndarray]:
    """1000 noisy mixtures of five factors."""
    rng = np.random.default_rng(0)
    factors = rng.integers([3, 6, 40, 32, 32], size=(count, 5))
    signal = np.float32(factors / factors.std(axis=0)) @ rng.standard_normal((5, 1000), np.float32)
    return np.sin(signal) + rng.standard_normal(signal.shape, np.float32), factors


def score(flags: Flags) -> None:
    line = ["score", "--codes", "arrays.npz", "--factors", "arrays.npz"]
    for count in 1_000, 10_000, 100_000:
        codes, factors = wide_codes(count)
        np.savez("arrays.npz", codes=codes, factors=factors)
        cost = ours("disent_cl", *line, f"--num_train={count}")
        show(f"disent_cl score, MIG and MED, {count} x 1000", cost)


def infomec(flags: Flags) -> None:
    """The recipe's mutual information is timed on every twentieth code, and extrapolated."""
    from sklearn.feature_selection import mutual_info_classif
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import scale

    codes, factors = wide_codes(10_000)
    np.savez("arrays.npz", codes=codes, factors=factors)
    cost = ours(
        "disent_cl", "score", "--codes=arrays.npz", "--factors=arrays.npz", "--metrics=infomec"
    )
    codes, started = scale(np.float64(codes)), time.perf_counter()
    for code, factor in itertools.product(codes.T[::20], factors.T):
        mutual_info_classif(code[:, None], factor, discrete_features=False, n_neighbors=10)
    information, started = 20 * (time.perf_counter() - started), time.perf_counter()
    for factor in factors.T:
        LogisticRegression(C=np.inf, class_weight="balanced").fit(codes, factor)
    recipe = information + time.perf_counter() - started
    compare("InfoMEC, 10,000 x 1000, against scikit-learn", cost.seconds, recipe, "s")
