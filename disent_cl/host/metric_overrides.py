"""The part of the table of overrides that concerns dlib's metrics."""

from disent_cl.compat.patching import Override

FASTER = "faster equal"
PROTOCOLS = "has both protocols"
DEAD = "fault: dead codes"


def _metric(name: str, reason: str | None = None) -> Override:
    return Override(f"host.fast_metrics:{name}", f"{reason}; {FASTER}" if reason else FASTER)


METRIC_OVERRIDES: dict[str, dict[str, Override]] = {
    "evaluation.metrics.utils": {
        "generate_batch_factor_code": _metric("generate_batch_factor_code", "fault: takes NaN"),
        "obtain_representation": _metric("obtain_representation", "fault: takes NaN"),
        "discrete_mutual_info": Override("metrics.histograms:mutual_information", FASTER),
        "_histogram_discretize": _metric("histogram_discretize"),
        "logistic_regression_cv": _metric(
            "logistic_regression_cv", "fault: crashes on few samples; one-versus-rest"
        ),
        "gradient_boosting_classifier": _metric("gradient_boosting_classifier"),
    },
    "evaluation.metrics.beta_vae": {
        "compute_beta_vae_sklearn": _metric(
            "beta_vae", "keeps the classifier of the published scores"
        )
    },
    "evaluation.metrics.factor_vae": {"compute_factor_vae": _metric("factor_vae", DEAD)},
    "evaluation.metrics.mig": {"compute_mig": _metric("mig", PROTOCOLS)},
    "evaluation.metrics.sap_score": {
        "compute_sap": _metric("sap", PROTOCOLS),
        "compute_score_matrix": _metric("compute_score_matrix"),
    },
    "evaluation.metrics.dci": {
        "compute_dci": _metric("dci", PROTOCOLS),
        "compute_importance_gbt": _metric("compute_importance_gbt"),
    },
    "evaluation.metrics.modularity_explicitness": {
        "compute_modularity_explicitness": _metric("modularity", DEAD)
    },
    "evaluation.metrics.irs": {"compute_irs": _metric("irs", "fault: miscounts active codes")},
    "evaluation.metrics.unsupervised_metrics": {
        "unsupervised_metrics": _metric("unsupervised", DEAD)
    },
    "evaluation.metrics.downstream_task": {
        "compute_downstream_task": _metric("downstream_task", PROTOCOLS)
    },
    "evaluation.metrics.fairness": {"compute_fairness": _metric("fairness", PROTOCOLS)},
}
