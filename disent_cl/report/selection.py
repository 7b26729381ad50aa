"""Ranks a study's settings without labels, and checks that against the labelled scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from disent_cl.errors import DataError
from disent_cl.metrics import rankme, udr
from disent_cl.report import statistics, tables
from disent_cl.report.results import TRAIN, Results
from disent_cl.report.tables import Table
from disent_cl.stages import probe

FEWEST_SETTINGS_TO_CORRELATE = 5


def selection_tables(results: Results) -> Iterator[Table]:
    trained = results.folders[results.folders.stage == TRAIN].drop_duplicates("encoder")
    trained = trained.join(results.encoders[["model", "family", "seed"]], on="encoder")
    has_probe = [(path / probe.FILE).exists() for path in trained.path]
    trained = trained[np.array(has_probe, bool) & (trained.family != "untrained")]
    for dataset, runs in trained.groupby("dataset"):
        if runs.model.nunique() < 2:
            continue
        rows = {model: _setting(some, results.problems) for model, some in runs.groupby("model")}
        ranks = pd.DataFrame.from_dict(rows, orient="index")
        ranks = ranks.sort_values(["UDR", "RankMe"], ascending=False)
        yield _ranking(str(dataset), ranks)
        if agreement := _agreement(results, str(dataset), ranks):
            yield agreement


def _setting(runs: pd.DataFrame, problems: list[str]) -> dict[str, float]:
    """UDR compares the seeds of one setting with one another."""
    probes = []
    for folder in runs.drop_duplicates("seed").path:
        try:
            probes.append(probe.read(folder))
        except DataError as error:
            problems.append(error.line)
    found: dict[str, Any] = {"Seeds": len(probes), "Codes": np.nan, "UDR": np.nan, "RankMe": np.nan}
    if probes:
        codes, used = zip(*probes, strict=True)
        found["Codes"] = codes[0].shape[1]
        found["RankMe"] = np.mean([rankme.effective_rank(x - x.mean(axis=0)) for x in codes])
    if len(probes) > 1:
        pairs = udr.pairwise([udr.prepared(x, "spearman") for x in codes], used, "spearman")
        found["UDR"] = np.mean(udr.model_scores(pairs))
    return found


def _ranking(dataset: str, ranks: pd.DataFrame) -> Table:
    forms = {"Seeds": ".0f", "Codes": ".0f", "UDR": ".3f", "RankMe": ".1f"}
    rows = [
        [
            str(model),
            *("n/a" if np.isnan(row[k]) else f"{row[k]:{form}}" for k, form in forms.items()),
        ]
        for model, row in ranks.iterrows()
    ]
    note = (
        f"From {probe.IMAGES} images and no labels. UDR says how alike a setting's seeds are, code "
        "by code, so it needs two. RankMe counts the directions that the centred codes use. Both "
        "depend on the number of codes."
    )
    return Table(f"Ranked without labels on {dataset}", ["Model", *forms], rows, note)


def _agreement(results: Results, dataset: str, ranks: pd.DataFrame) -> Table | None:
    scores = results.scores[results.scores.dataset == dataset]
    scores = scores.join(results.encoders.model, on="encoder")
    scores = scores[scores.model.isin(ranks.index) & scores.value.notna()]
    if scores.empty:
        return None
    codes = tables.joined(scores.representation, ", ", scores.codes_variant)
    metric = tables.joined(tables.with_protocol(scores), ", ", scores.step_variant)
    rows = []
    for label, some in scores.groupby(
        tables.joined(metric, " (", codes.where(codes != "mean", ""), ")")
    ):
        means = some.value.astype(float).groupby(some.model).mean().reindex(ranks.index)
        if means.count() < 2:
            continue
        sign = some.sign.iloc[0]
        cells = [str(label), f"{sign * (sign * means).max():.3f}"]
        for name in "UDR", "RankMe":
            choices = ranks[name][means.notna()].dropna()
            cells.append(f"{means[choices.idxmax()]:.3f}" if len(choices) > 1 else "n/a")
            enough = len(choices) >= FEWEST_SETTINGS_TO_CORRELATE
            rho = statistics.spearman(ranks[name].to_numpy(), sign * means.to_numpy())
            cells.append(tables.spell(rho) if enough else "n/a")
        rows.append(cells)
    header = ["Score", "The best setting", "UDR's first", "UDR's correlation"]
    header += ["RankMe's first", "RankMe's correlation"]
    note = (
        "The score of the setting that each puts first, and its rank correlation over the settings "
        f"with a 95% interval, from {FEWEST_SETTINGS_TO_CORRELATE} settings on."
    )
    return Table(f"How well that chose on {dataset}", header, rows, note) if rows else None
