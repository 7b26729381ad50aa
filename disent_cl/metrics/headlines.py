"""The one number that stands for each metric, and how it is shown."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Headline(NamedTuple):
    label: str
    key: str
    sign: int = 1  # -1 where lower is better.
    disentanglement: bool = False  # Reports set these scores against informativeness.


# By gin name.
HEADLINES = {
    "beta_vae_sklearn": Headline("BetaVAE", "eval_accuracy", disentanglement=True),
    "factor_vae_score": Headline("FactorVAE", "eval_accuracy", disentanglement=True),
    "mig": Headline("MIG", "discrete_mig", disentanglement=True),
    "sap_score": Headline("SAP", "SAP_score", disentanglement=True),
    "dci": Headline("DCI", "disentanglement", disentanglement=True),
    "med": Headline("MED", "disentanglement", disentanglement=True),
    "dci_lasso": Headline("DCI-Lasso", "disentanglement", disentanglement=True),
    "modularity_explicitness": Headline("Modularity", "modularity_score", disentanglement=True),
    "irs": Headline("IRS", "IRS", disentanglement=True),
    "logistic_regression": Headline("Logistic accuracy", "informativeness_test"),
    "linear_regression": Headline("Linear error", "test_error", -1),
    "factor_prediction": Headline("Factor prediction", "mean_test_accuracy"),
    "cooccurrence": Headline("Co-occurrence", "mean_cooccurrence", -1),
    "unsupervised_metrics": Headline("Total correlation", "gaussian_total_correlation", -1),
    "fairness": Headline("Unfairness", "mean_fairness:mean_pred:mean_sens", -1),
}


def headline(metric: str, scores: Mapping[str, Any]) -> Headline | None:
    if metric == "downstream_task":
        sizes = [
            int(key.partition(":")[0]) for key in scores if key.endswith(":mean_test_accuracy")
        ]
        return (
            Headline("Downstream accuracy", f"{max(sizes)}:mean_test_accuracy") if sizes else None
        )
    known = HEADLINES.get(metric)
    if known and known.key in scores:
        return known
    numbers = (k for k, v in scores.items() if isinstance(v, int | float) and k != "elapsed_time")
    return next((Headline(f"{metric} {key}", key) for key in numbers), None)


def cells(scores: Mapping[str, Any], key: str) -> list[str]:
    """The score, its 95% interval and its chance level; empty where there is none."""
    low, high, chance = (scores.get(f"{key}_{suffix}") for suffix in ("low", "high", "chance"))
    interval = "" if low is None else f"{low:.3f} to {high:.3f}"
    return [f"{scores[key]:.3f}", interval, "" if chance is None else f"{chance:.3f}"]


def summarize(metric: str, scores: Mapping[str, Any]) -> str:
    chosen = headline(metric, scores)
    if chosen is None:
        return ""
    value, interval, chance = cells(scores, chosen.key)
    notes = [f"95% interval {interval}"] * bool(interval) + [f"chance {chance}"] * bool(chance)
    return f"{chosen.label}: {value}" + (f" ({', '.join(notes)})\n" if notes else "\n")


def text_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
