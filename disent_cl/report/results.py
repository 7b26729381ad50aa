"""Reads result folders into tables."""

import os
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from disent_cl.data.decoding import UNRECORDED_FIT
from disent_cl.errors import UserError
from disent_cl.metrics import headlines
from disent_cl.report import folders, labels, papers
from disent_cl.report.folders import Finished, word
from disent_cl.stages.identity import DATASET, FIT, START, Identity

TRAIN, POSTPROCESS = "train", "postprocess"
EVALUATE, REASON = "evaluation", "abstract_reasoning"
UNRECORDED_FAMILIES = {"byol": "BYOL", "simsiam": "SimSiam"}  # Of 0.3.0's folders.
NETWORKS = {"OptimizedWildRelNet": "WReN", "OptimizedTransformer": "Transformer"}
NETWORKS |= {"wren": "WReN", "transformer": "Transformer"}
PREDICTORS = {"logistic_regression_cv": "logistic", "gradient_boosting_classifier": "trees"}
STEP_ACCURACY = re.compile(r"(step\d+)\.test\.accuracy")
SCORE = ["metric", "value", "low", "high", "chance", "sign", "disentanglement", "published"]
SCORE += ["published_for", "samples"]
REASONING = ["reasoner", "baseline", "comparable", "validation", "test", "curve"]
Row = dict[str, Any]


@dataclass
class Results:
    """Scores and reasoning runs also have the columns of their folders."""

    encoders: pd.DataFrame  # By id: name, family, trained_on, seed, collapsed, model (its label).
    folders: pd.DataFrame  # As `_folder` gives them, with the variants of the codes and the step.
    scores: pd.DataFrame  # One row per headline.
    reasoning: pd.DataFrame  # One row per run; `curve` maps steps to test accuracy.
    problems: list[str] = field(default_factory=list)

    def paths(self, stage: str) -> list[tuple[str, Path]]:
        """Each folder of a stage, after its encoder."""
        some = self.folders[self.folders.stage == stage]
        return list(zip(some.encoder, some.path, strict=True))

    @property
    def sources(self) -> set[str]:
        pairs = set(zip(self.folders.dataset, self.folders.source, strict=True))
        return {name if origin in name else f"{name}: {origin}" for name, origin in pairs if origin}


def read(root: Path) -> Results:
    encoders: dict[str, Row] = {}
    rows: list[Row] = []
    scores: list[Row] = []
    reasoning: list[Row] = []
    problems: list[str] = []
    for found in folders.find(root, problems):
        row = _folder(found, root)
        if row["encoder"] not in encoders:
            encoders[row["encoder"]] = _encoder(found)
        if found.stage == EVALUATE:
            scores += [score | {"row": len(rows)} for score in _scores(found)]
        elif found.stage == REASON:
            reasoning.append(_reasoning(found) | {"row": len(rows)})
            best = {key: value for key, value in row["numbers"].items() if "best." in key}
            curve = reasoning[-1]["curve"].items()
            row["numbers"] = {f"step{step}.test.accuracy": value for step, value in curve} | best
        rows.append(row)
    if not rows:
        raise UserError(
            f"{root} has no finished results. Give a folder that a run or a sweep wrote."
        )
    _label(encoders, rows, root)
    table = pd.DataFrame(rows)
    return Results(
        pd.DataFrame.from_dict(encoders, orient="index"),
        table,
        pd.DataFrame(scores, columns=["row", *SCORE]).join(table, on="row"),
        pd.DataFrame(reasoning, columns=["row", *REASONING]).join(table, on="row"),
        problems,
    )


def _label(encoders: dict[str, Row], rows: list[Row], root: Path) -> None:
    """Names the data, the models, and the variants of the later steps, in place."""
    models = list(encoders.values())
    names = labels.data_names({each["data"] for each in (*models, *rows)}, root)
    starts = {m["identity"].inputs[START]: m["init_from"] for m in models}
    starts = {digest: f"{path}@{digest[:6]}" for digest, path in starts.items()}
    untrained = [model for model in models if model["name"] == "untrained"]
    if len({model["kind"] for model in untrained}) > 1:
        for model in untrained:
            model["name"] = f"untrained {model['kind']}"
    works = [labels.Work(model["name"], None, model["identity"]) for model in models]
    for model, variant in zip(models, labels.variants(works, starts), strict=True):
        model["model"] = f"{model['name']} ({variant})" if variant else model["name"]
        model["model"] += ", weakly supervised" * model["is_weak"]
        model["trained_on"] = names[model["data"]]
    for row in rows:
        row["dataset"] = names[row["data"]]
    for part in "codes", "step":
        some = [row for row in rows if row[part]]
        works = [
            labels.Work(name, (encoders[row["encoder"]]["model"], row["dataset"]), work)
            for row in some
            for name, work in [row[part]]
        ]
        for row, variant in zip(some, labels.variants(works, {}), strict=True):
            row[f"{part}_variant"] = variant


def _data(found: Finished, stage: str) -> labels.Data:
    digest = found.provenance(stage).get("data_digest", "")
    fit = found.setting(stage, FIT) or UNRECORDED_FIT
    return labels.Data(found.setting(stage, DATASET), digest, fit)


def _folder(found: Finished, root: Path) -> Row:
    stage, values = found.stage, found.results(found.stage)
    name, made = found.setting(stage, f"{stage}.name"), found.provenance(stage)
    representation = found.setting(POSTPROCESS, "postprocess.name") or found.setting(
        POSTPROCESS, "postprocess.postprocess_fn"
    )
    step: tuple[Hashable, Identity] | None = None
    protocol = ""
    if stage == EVALUATE:
        name, protocol = name or _metric(found), made.get("protocol", papers.PROTOCOL)
        step = (_metric(found), _predictor(found), protocol), found.identity(stage)
    elif stage == REASON and name and made:  # Reasoners of several names are pooled by design.
        step = name, found.identity(stage)
    return {
        "path": found.folder,
        "folder": os.path.relpath(found.folder, root),
        "stage": stage,
        "name": name,
        "encoder": found.results(TRAIN).get("uuid", "none"),
        "data": _data(found, stage),
        "source": made.get("data_source", ""),
        "representation": representation,
        "codes": (representation, found.identity(POSTPROCESS)) if representation else None,
        "codes_variant": "",
        "step": step,
        "step_variant": "",
        "protocol": protocol,
        "not_computed": str(values.get("not_computed", "")),
        "notes": str(values.get("notes", "")),
        "numbers": {key: value for key, value in values.items() if isinstance(value, int | float)},
    }


def _encoder(found: Finished) -> Row:
    kind = found.setting(TRAIN, "model.model") or "no encoder"
    guess = UNRECORDED_FAMILIES.get(kind, "VAE" if "vae" in kind.lower() else kind)
    untrained = found.setting(TRAIN, "model.training_steps") == "0"
    untrained &= "init_from" not in found.provenance(TRAIN)
    return {
        "name": found.setting(TRAIN, "model.name") or kind,
        "kind": kind,
        "family": "untrained" if untrained else found.provenance(TRAIN).get("family", guess),
        "data": _data(found, TRAIN),
        "seed": found.setting(TRAIN, "model.random_seed"),
        "collapsed": bool(found.results(TRAIN).get("collapsed")) and not untrained,
        "is_weak": bool(found.provenance(TRAIN).get("weakly_supervised")) and not untrained,
        "init_from": found.setting(TRAIN, START),
        "identity": found.identity(TRAIN),
    }


def _metric(found: Finished) -> str:
    return found.setting(EVALUATE, "evaluation.evaluation_fn")


def _predictor(found: Finished) -> str:
    name = found.setting(EVALUATE, "predictor.predictor_fn")
    return PREDICTORS.get(name, name)


def _scores(found: Finished) -> Iterator[Row]:
    metric, values = _metric(found), found.results(EVALUATE)
    lines = headlines.all_of(metric, values)
    if "not_computed" in values:
        lines, values = lines or [headlines.Headline(metric, "")], {}
    for line in lines:
        label = ", ".join(filter(None, (line.label, _predictor(found))))
        model, published = papers.score(found.aggregate, metric, label) or (None, None)
        yield {
            "metric": label,
            "value": values.get(line.key),
            **{end: values.get(f"{line.key}_{end}") for end in ("low", "high", "chance")},
            "sign": line.sign,
            "disentanglement": line.disentanglement,
            "published": published,
            "published_for": model,
            "samples": found.setting(EVALUATE, f"{metric}.num_train"),
        }


def _reasoning(found: Finished) -> Row:
    settings, values = found.config(REASON), found.results(REASON)

    def setting(*endings: str) -> str:
        return next((word(value) for key, value in settings.items() if key.endswith(endings)), "")

    network = setting("reasoner_search.space", ".reasoning_model_class")
    network = network or setting("abstract_reasoning.model")
    embedding = setting("reasoner_search.embedding", ".embedding_model_class")
    puzzles = setting("pgm.pgm_type")
    if not found.provenance(REASON):
        puzzles = puzzles.replace("hard", "easy")  # Stock dlib makes easy puzzles under any name.
    baseline = embedding not in ("HubEmbedding", "representation", "")
    # Stock dlib's step keys are one iteration early; `global_step` is right in both.
    steps = (match[1] for match in map(STEP_ACCURACY.fullmatch, values) if match)
    curve = {
        int(values[f"{step}.test.global_step"]): values[f"{step}.test.accuracy"] for step in steps
    }
    return {
        "reasoner": f"{NETWORKS.get(network, network)}{f' on {embedding}' * baseline}, {puzzles}",
        "baseline": baseline,
        "comparable": papers.reasoning_is_comparable(settings, puzzles, max(curve, default=0)),
        "validation": values["best.val.accuracy"],
        "test": values["best.test.accuracy"],
        "curve": curve,
    }
