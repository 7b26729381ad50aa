"""The reasoning paper's analysis: which scores go with accuracy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from disent_cl.report import papers, statistics
from disent_cl.report.results import Results
from disent_cl.report.tables import Table, in_order, joined, protocol_note, spell, with_protocol

PAPER_STEPS = (1000, 2000, 5000, 10_000)
FEWEST_TO_CONCLUDE = 10
FEW = 30
LOGISTIC = "Logistic accuracy"


@dataclass
class Comparison:
    """Encoders whose metrics can be set against their accuracy with one kind of reasoner."""

    dataset: str
    family: str
    reasoner: str
    representation: str
    encoders: pd.DataFrame
    scores: pd.DataFrame  # Those that count for these encoders, each with its `column`.
    accuracy: pd.DataFrame  # [encoders, steps and then 'best']
    validation: pd.Series
    comparable: bool

    def __post_init__(self) -> None:
        scores, order = self.scores, in_order(self.scores.metric)
        columns = sorted(
            set(zip(scores.metric, scores.column, strict=True)),
            key=lambda pair: (order.index(pair[0]), pair[1]),
        )
        signed = scores.assign(value=scores.value.astype(float) * scores.sign)
        # [encoders, metrics]; negated where lower is better.
        self.metrics = signed.pivot_table("value", "encoder", "column").reindex(
            index=self.accuracy.index, columns=[column for _, column in columns]
        )
        self.correlations = {
            metric: [statistics.spearman(values, accuracy) for _, accuracy in self.accuracy.items()]
            for metric, values in self.metrics.items()
        }

    def column_of(self, metric: str) -> str | None:
        """Where a metric has several, the one that most encoders have."""
        columns = self.scores.column[self.scores.metric == metric].mode()
        return columns.iloc[0] if len(columns) else None

    @property
    def title(self) -> str:
        codes = f" ({self.representation})" if self.representation not in ("", "mean") else ""
        return f"{self.family}{codes} on {self.dataset}; {self.reasoner}"

    def table(self) -> Table:
        steps = [step if step == "best" else f"Step {step}" for step in self.accuracy]
        rows, logistic = [], self.column_of(LOGISTIC)
        for metric, estimates in self.correlations.items():
            adjusted = ""
            if logistic and metric != logistic:
                values = statistics.adjusted(
                    *(self.metrics[m].to_numpy() for m in (metric, logistic))
                )
                adjusted = spell(statistics.spearman(values, self.accuracy["best"]))
            rows.append([str(metric), str(estimates[-1].size), *map(spell, estimates), adjusted])
        note = (
            "Spearman correlation with test accuracy [95% bootstrap interval over encoders]. "
            "Adjusted: minus the mean of the five encoders nearest in logistic accuracy. "
        ) + protocol_note(self.scores)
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
        rivals = set(self.scores.column[self.scores.disentanglement.astype(bool)])
        rival, logistic = next((m for m in ranked if m in rivals), None), self.column_of(LOGISTIC)
        if rival and logistic in best:
            gap = statistics.spearman_gap(
                self.metrics[logistic], self.metrics[rival], self.accuracy["best"]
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
    runs = _with_variants(results.reasoning[~results.reasoning.baseline.astype(bool)])
    runs = runs.assign(reasoner=joined(runs.reasoner, ", ", runs.step_variant))
    runs = runs.join(results.encoders.family, on="encoder")
    for (dataset, reasoner), some in runs.groupby(["dataset", "reasoner"]):
        scores = _with_variants(results.scores[results.scores.dataset == dataset])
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
                _scores_for(group, scores, some),
                accuracy,
                group.groupby("encoder").validation.mean(),
                bool(group.comparable.all()),
            )


def _with_variants(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(representation=joined(table.representation, ", ", table.codes_variant))


def _scores_for(group: pd.DataFrame, scores: pd.DataFrame, all_runs: pd.DataFrame) -> pd.DataFrame:
    """Scores of the codes that were reasoned on; failing that, of others such as their PCA."""

    def among(runs: pd.DataFrame, columns: list[str]) -> np.ndarray:
        keys = pd.MultiIndex.from_frame(scores[columns])
        return keys.isin(list(runs[columns].itertuples(index=False, name=None)))

    scores = scores[scores.encoder.isin(group.encoder)].dropna(subset="value")
    if scores.empty:
        return scores.assign(column="")
    scores = scores.assign(column=joined(with_protocol(scores), ", ", scores.step_variant))
    own, reasoned = (among(runs, ["encoder", "representation"]) for runs in (group, all_runs))
    scores = scores[own | ~(reasoned | among(scores[own], ["encoder", "column"]))]
    several = scores.groupby(["encoder", "column"]).representation.transform("nunique") > 1
    named = scores.representation.where(scores.column.isin(scores.column[several]), "")
    columns = joined(scores.column, " (", named, ")")
    return scores.assign(column=columns.where(scores.sign > 0, columns + ", negated"))


def best_encoders(all_comparisons: list[Comparison]) -> Table:
    rows = []
    for comparison in all_comparisons:
        best = comparison.validation.idxmax()
        encoder = comparison.encoders.loc[best]
        known = papers.BEST_ACCURACY.get((comparison.dataset, comparison.family), {})
        reference = (
            known.get(comparison.reasoner.partition(",")[0]) if comparison.comparable else None
        )
        column = comparison.column_of("MED")
        med = comparison.metrics[column][best] if column else np.nan
        rows.append(
            [
                comparison.title,
                f"{encoder.model}, seed {encoder.seed}",
                f"{comparison.accuracy['best'][best]:.3f}",
                "" if reference is None else f"{reference:.3f}",
                "" if np.isnan(med) else f"{med:.3f}{str(column).removeprefix('MED')}",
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
    scores = pd.concat([comparison.scores for comparison in all_comparisons])
    return Table(
        "Best encoders",
        [header[column] for column in kept],
        [[row[column] for column in kept] for row in rows],
        protocol_note(scores[scores.metric == "MED"]),
    )
