"""The papers' analysis of a set of results."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from disent_cl.metrics.headlines import HEADLINES
from disent_cl.report import papers, statistics
from disent_cl.report.results import Results
from disent_cl.report.statistics import Estimate

PAPER_STEPS = (1000, 2000, 5000, 10_000)
FEWEST_TO_CONCLUDE = 10
FEW = 30
LOGISTIC = "Logistic accuracy"
DISENTANGLEMENT = (
    "BetaVAE",
    "FactorVAE",
    "MIG",
    "SAP",
    "DCI",
    "MED",
    "DCI-Lasso",
    "Modularity",
    "IRS",
)
ORDER = [headline.label for headline in HEADLINES.values()]


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def in_order(metrics: Iterable[str]) -> list[str]:
    return sorted(set(metrics), key=lambda m: (ORDER.index(m) if m in ORDER else len(ORDER), m))


def spell(estimate: Estimate, digits: int = 2) -> str:
    if np.isnan(estimate.value):
        return "n/a"
    interval = (
        ""
        if np.isnan(estimate.low)
        else f" [{estimate.low:.{digits}f}, {estimate.high:.{digits}f}]"
    )
    return f"{estimate.value:.{digits}f}{interval}"


def score_tables(results: Results) -> Iterator[Table]:
    """Per data set: each model's mean and deviation over its seeds."""
    accuracy = results.reasoning.rename(columns={"reasoner": "metric", "test": "value"})
    parts = [part for part in (results.scores, accuracy) if len(part)]
    if not parts:
        return
    scores = (
        pd.concat(parts)
        .reindex(columns=results.scores.columns)
        .join(results.encoders, on="encoder")
    )
    is_accuracy = scores.metric.isin(accuracy.metric)
    scores.loc[is_accuracy, "chance"] = 1 / 6
    moved = (scores.trained_on != scores.dataset) & (scores.trained_on != "")
    scores["model"] = scores.model.where(~moved, scores.model + ", trained on " + scores.trained_on)
    for dataset, some in scores.groupby("dataset"):
        rank = {metric: place for place, metric in enumerate(in_order(some.metric))}
        columns = sorted(
            set(zip(some.metric, some.representation, strict=True)),
            key=lambda c: (rank[c[0]], c[1]),
        )
        header = [m if r in ("mean", "") else f"{m} ({r})" for m, r in columns]
        rows: list[list[str]] = []
        references: dict[tuple[str, str], float] = {}
        for model, runs in some.groupby("model"):
            cells = {key: _cell(group) for key, group in runs.groupby(["metric", "representation"])}
            encoders = runs.drop_duplicates("encoder")
            count = f"{len(encoders)}" + (
                f" ({encoders.collapsed.sum()} collapsed)" if encoders.collapsed.any() else ""
            )
            rows.append([str(model), count, *(cells.get(column, "") for column in columns)])
            known = runs.dropna(subset="published")
            references |= dict(
                zip(
                    zip(known.metric, known.representation, strict=True),
                    known.published,
                    strict=True,
                )
            )
        chance = (
            some.astype({"chance": float})
            .groupby(["metric", "representation"])
            .chance.mean()
            .dropna()
            .to_dict()
        )
        for label, extra in ("BYOL, published", references), ("chance", chance):
            if extra:
                rows.append(
                    [label, "", *(f"{extra[c]:.3f}" if c in extra else "" for c in columns)]
                )
        note = (
            "Mean ± deviation over runs; for a single run, [95% interval] over the sampled images."
        )
        if any(0 < int(n) < 10_000 for n in some.samples.dropna() if n.isdigit()):
            note += " Some metrics used fewer than dlib's 10,000 training samples."
        yield Table(f"Scores on {dataset}", ["Model", "Runs", *header], rows, note)


def _cell(group: pd.DataFrame) -> str:
    values = group.value.astype(float)
    if len(values) == 1:
        low, high = (float(group[end].astype(float).iloc[0]) for end in ("low", "high"))
        return spell(Estimate(values.iloc[0], low, high, 1), 3)
    if group.encoder.duplicated().any():
        values = values.groupby(group.encoder.to_numpy()).mean()
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if len(values) > 1 else "")


@dataclass
class Comparison:
    """Encoders whose metrics can be set against their accuracy with one kind of reasoner."""

    dataset: str
    family: str
    reasoner: str
    representation: str
    encoders: pd.DataFrame
    metrics: pd.DataFrame  # [encoders, metrics]; negated where lower is better.
    accuracy: pd.DataFrame  # [encoders, steps and then 'best']
    validation: pd.Series
    comparable: bool

    def __post_init__(self) -> None:
        self.correlations = {
            metric: [statistics.spearman(values, accuracy) for _, accuracy in self.accuracy.items()]
            for metric, values in self.metrics.items()
        }

    @property
    def title(self) -> str:
        codes = f" ({self.representation})" if self.representation not in ("", "mean") else ""
        return f"{self.family}{codes} on {self.dataset}; {self.reasoner}"

    def table(self) -> Table:
        steps = [step if step == "best" else f"Step {step}" for step in self.accuracy]
        rows = []
        for metric, estimates in self.correlations.items():
            adjusted = ""
            if LOGISTIC in self.metrics and metric != LOGISTIC:
                values = statistics.adjusted(
                    *(self.metrics[m].to_numpy() for m in (metric, LOGISTIC))
                )
                adjusted = spell(statistics.spearman(values, self.accuracy["best"]))
            rows.append([str(metric), str(estimates[-1].size), *map(spell, estimates), adjusted])
        note = (
            "Spearman correlation with test accuracy [95% bootstrap interval over encoders]. "
            "Adjusted: minus the mean of the five encoders nearest in logistic accuracy."
        )
        return Table(self.title, ["Metric", "Encoders", *steps, "best, adjusted"], rows, note)

    def statement(self) -> str:
        count = len(self.encoders)
        if count < FEWEST_TO_CONCLUDE:
            few = f"{count} encoders are" if count > 1 else "One encoder is"
            return f"{few} too few to conclude anything; it takes {FEWEST_TO_CONCLUDE}."
        best = {
            str(m): e[-1]
            for m, e in self.correlations.items()
            if e[-1].size >= FEWEST_TO_CONCLUDE and np.isfinite(e[-1].value)
        }
        ranked = sorted(best, key=lambda metric: -best[metric].value)
        parts = [f"Over {count} encoders,"]
        rising, falling = (
            [m for m in ranked if best[m].excludes_zero and best[m].value * sign > 0]
            for sign in (1, -1)
        )
        if rising:
            parts.append(
                f"accuracy rises with {', '.join(f'{m} ({spell(best[m])})' for m in rising)}."
            )
        else:
            parts.append("no metric clearly rises with accuracy.")
        if falling:
            parts.append(f"It falls with {', '.join(f'{m} ({spell(best[m])})' for m in falling)}.")
        rival = next((metric for metric in ranked if metric in DISENTANGLEMENT), None)
        if rival and LOGISTIC in best:
            gap = statistics.spearman_gap(
                self.metrics[LOGISTIC], self.metrics[rival], self.accuracy["best"]
            )
            verdict = "cannot be told apart from"
            if gap.excludes_zero:
                verdict = "predicts it better than" if gap.value > 0 else "predicts it worse than"
            parts.append(
                f"Informativeness (logistic accuracy) {verdict} the strongest "
                f"disentanglement score, {rival}: the difference is {spell(gap)}."
            )
        return " ".join(parts + ["With so few encoders, take this as a hint."] * (count < FEW))


def comparisons(results: Results) -> Iterator[Comparison]:
    """One per data set, reasoner, family and representation, and one of all families together."""
    runs = results.reasoning[~results.reasoning.baseline.astype(bool)].join(
        results.encoders.family, on="encoder"
    )
    for (dataset, reasoner), some in runs.groupby(["dataset", "reasoner"]):
        scores = results.scores[results.scores.dataset == dataset]
        groups = [(str(f), str(r), g) for (f, r), g in some.groupby(["family", "representation"])]
        if some.family.nunique() > 1:
            main = some.groupby("encoder").representation.transform(
                lambda names: min(names, key=lambda n: "rotat" in n)
            )
            groups.insert(0, ("All encoders", "", some[some.representation == main]))
        for family, representation, group in groups:
            curves = pd.DataFrame(list(group.curve), index=group.encoder).sort_index(axis=1)
            steps = [s for s in PAPER_STEPS if s in curves] if curves.columns.max() >= 5000 else []
            steps = steps or sorted(
                {curves.columns[len(curves.columns) * k // 4 - 1] for k in (1, 2, 4)}
            )
            accuracy = curves[steps].assign(best=group.test.to_numpy()).groupby(level=0).mean()
            yield Comparison(
                str(dataset),
                family,
                str(reasoner),
                representation,
                results.encoders.loc[accuracy.index],
                _metrics(scores, group, some).reindex(accuracy.index),
                accuracy,
                group.groupby("encoder").validation.mean(),
                bool(group.comparable.all()),
            )


def _metrics(scores: pd.DataFrame, group: pd.DataFrame, all_runs: pd.DataFrame) -> pd.DataFrame:
    """Scores of the codes that were reasoned on; failing that, of others such as their PCA."""
    keys = pd.MultiIndex.from_frame(scores[["encoder", "representation"]])
    own, reasoned = (
        keys.isin(pd.MultiIndex.from_frame(runs[["encoder", "representation"]]))
        for runs in (group, all_runs)
    )
    scores = scores.assign(value=scores.value.astype(float) * scores.sign)
    first, second = (
        scores[rows].groupby(["encoder", "metric"]).value.mean() for rows in (own, ~reasoned)
    )
    if first.empty and second.empty:
        return pd.DataFrame()
    table = pd.concat([first, second]).groupby(level=[0, 1]).first().unstack()
    table = table[table.index.isin(group.encoder)].dropna(axis=1, how="all")
    negated = set(scores.metric[scores.sign < 0])
    return table[in_order(table.columns)].rename(
        columns=lambda m: f"{m}, negated" if m in negated else m
    )


def best_encoders(all_comparisons: list[Comparison]) -> Table:
    rows = []
    for comparison in all_comparisons:
        best = comparison.validation.idxmax()
        encoder = comparison.encoders.loc[best]
        known = papers.BEST_ACCURACY.get((comparison.dataset, comparison.family), {})
        reference = (
            known.get(comparison.reasoner.partition(",")[0]) if comparison.comparable else None
        )
        med = comparison.metrics["MED"][best] if "MED" in comparison.metrics else np.nan
        rows.append(
            [
                comparison.title,
                f"{encoder.model}, seed {encoder.seed}",
                f"{comparison.accuracy['best'][best]:.3f}",
                "" if reference is None else f"{reference:.3f}",
                "" if np.isnan(med) else f"{med:.3f}",
                spell(statistics.mean_interval(comparison.accuracy["best"]), 3),
            ]
        )
    header = [
        "Encoders and reasoner",
        "Best by validation",
        "Test accuracy",
        "Published best of 180",
        "MED",
        "Mean of all",
    ]
    kept = [column for column in range(len(header)) if any(row[column] for row in rows)]
    return Table(
        "Best encoders", [header[c] for c in kept], [[row[c] for c in kept] for row in rows]
    )
