"""The part of the table of overrides that concerns dlib's metrics."""

from disent_cl.compat.patching import Override

FASTER = "faster equal"
DEAD = "fault: dead codes"


def _metric(name: str, reason: str | None = None) -> Override:
    return Override(f"host.fast_metrics:{name}", f"{reason}; {FASTER}" if reason else FASTER)


METRIC_OVERRIDES: dict[str, dict[str, Override]] = {
    "evaluation.metrics.utils": {
        "generate_batch_factor_code": _metric("generate_batch_factor_code", "fault: takes NaN"),
        "obtain_representation": _metric("obtain_representation", "fault: takes NaN"),
        "discrete_mutual_info": Override("metrics.information:mutual_information", FASTER),
        "_histogram_discretize": _metric("histogram_discretize"),
        "logistic_regression_cv": _metric(
            "logistic_regression_cv", "fault: crashes on few samples; one-versus-rest"
        ),
        "gradient_boosting_classifier": _metric("gradient_boosting_classifier"),
    },
    "evaluation.metrics.beta_vae": {
        "compute_beta_vae_sklearn": _metric(
            "compute_beta_vae_sklearn", "keeps the classifier of the published scores"
        ),
    },
    "evaluation.metrics.factor_vae": {"compute_factor_vae": _metric("compute_factor_vae", DEAD)},
    "evaluation.metrics.mig": {"_compute_mig": _metric("compute_mig")},
    "evaluation.metrics.sap_score": {
        "_compute_sap": _metric("compute_sap"),
        "compute_score_matrix": _metric("compute_score_matrix"),
    },
    "evaluation.metrics.dci": {
        "_compute_dci": _metric("compute_dci"),
        "compute_importance_gbt": _metric("compute_importance_gbt"),
    },
    "evaluation.metrics.modularity_explicitness": {
        "compute_modularity_explicitness": _metric("compute_modularity_explicitness", DEAD),
    },
    "evaluation.metrics.irs": {
        "compute_irs": _metric("compute_irs", "fault: miscounts active codes")
    },
    "evaluation.metrics.unsupervised_metrics": {
        "unsupervised_metrics": _metric("unsupervised_metrics", DEAD)
    },
}
