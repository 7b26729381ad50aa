"""Reads result folders, ours and stock dlib's, into tables."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from disent_cl.errors import UserError
from disent_cl.metrics import headlines
from disent_cl.report import papers
from disent_cl.stages.failures import FAILURES, read_failures
from disent_cl.stages.record import FORMAT_VERSION
from disent_cl.stages.values import canonical

STAGES = ("abstract_reasoning", "evaluation", "postprocess", "train")
FAMILIES = {"byol": "BYOL", "simsiam": "SimSiam"}
NETWORKS = {"OptimizedWildRelNet": "WReN", "OptimizedTransformer": "Transformer"}
NETWORKS |= {"wren": "WReN", "transformer": "Transformer"}
NOT_SETTINGS = (
    "model.random_seed",
    "model.model_num",
    "model.name",
    "model.checkpoint_seconds",
    "dataset.name",
)
STEP_ACCURACY = re.compile(r"(step\d+)\.test\.accuracy")
SCORE_COLUMNS = [
    "encoder",
    "dataset",
    "representation",
    "metric",
    "value",
    "low",
    "high",
    "chance",
    "sign",
    "published",
    "samples",
]
REASONING_COLUMNS = [
    "encoder",
    "dataset",
    "representation",
    "reasoner",
    "baseline",
    "comparable",
    "validation",
    "test",
    "curve",
]
Aggregate = dict[str, Any]


@dataclass
class Results:
    encoders: pd.DataFrame  # By id: name, family, trained_on, seed, collapsed, model (its label).
    scores: pd.DataFrame  # One headline per evaluation.
    reasoning: pd.DataFrame  # One row per run; `curve` maps steps to test accuracy.
    values: list[
        tuple[Any, ...]
    ]  # (folder, encoder, data set, representation, stage, name, {key: value})
    folders: dict[str, list[tuple[str, Path]]]  # By stage: (encoder, folder).
    problems: list[str] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)


def _section(aggregate: Aggregate, prefix: str) -> dict[str, Any]:
    return {
        key[len(prefix) + 1 :]: value
        for key, value in aggregate.items()
        if key.startswith(prefix + ".")
    }


def _word(value: Any) -> str:
    """A gin value without its quotes, or a reference without its marks and scope."""
    text = str(value)
    if text.startswith("@"):
        return re.split(r"[/.]", text.strip("@()"))[-1]
    return text[1:-1] if text[:1] in "'\"" and len(text) > 1 else text


def _result_files(root: Path, problems: list[str]) -> Iterator[tuple[Path, str, str]]:
    for parent, children, files in os.walk(root):
        for step, cause in read_failures(Path(parent)).items() if FAILURES in files else ():
            problems.append(f"{os.path.relpath(parent, root)} ({step}) failed: {cause}")
        problems += [
            f"{os.path.relpath(f'{parent}/{c}', root)} is unfinished."
            for c in children
            if c.endswith(".partial")
        ]
        paths = (
            (stage, f"{parent}/results/aggregate/{stage}.json")
            for stage in STAGES
            if "results" in children
        )
        found = next((pair for pair in paths if os.path.exists(pair[1])), None)
        skipped = ("results", "tfhub", "tf_checkpoint", "tensorboard", "artifacts") if found else ()
        children[:] = sorted(
            c for c in children if c not in skipped and c[0] != "." and not c.endswith(".partial")
        )
        if found:
            yield Path(parent), *found


def read(root: Path) -> Results:
    encoders: dict[str, dict[str, Any]] = {}
    scores, reasoning = [], []
    results = Results(
        pd.DataFrame(), pd.DataFrame(), pd.DataFrame(), [], {stage: [] for stage in STAGES}
    )
    for folder, stage, path in _result_files(root, results.problems):
        where = os.path.relpath(folder, root)
        try:
            aggregate = json.loads(Path(path).read_bytes())
        except ValueError:
            results.problems.append(f"{where} has a damaged result file, and is left out.")
            continue
        if aggregate.get(f"{stage}_provenance.format_version", 0) > FORMAT_VERSION:
            raise UserError(f"{folder} was written by a newer disent_cl. Upgrade to read it.")
        encoder = aggregate.get("train_results.uuid", "none")
        if encoder not in encoders:
            encoders[encoder] = _encoder(aggregate)
        settings, values = (
            _section(aggregate, f"{stage}_config"),
            _section(aggregate, f"{stage}_results"),
        )
        dataset = _word(settings.get("dataset.name", ""))
        representation = _word(aggregate.get("postprocess_config.postprocess.name", "''")) or _word(
            aggregate.get("postprocess_config.postprocess.postprocess_fn", "")
        )
        name, about = _word(settings.get(f"{stage}.name", "''")), (encoder, dataset, representation)
        if stage == "evaluation":
            name = name or _word(settings.get("evaluation.evaluation_fn"))
            if row := _score(aggregate, settings, values):
                scores.append((*about, *row))
        elif stage == "abstract_reasoning":
            run = _reasoning(aggregate, settings, values)
            reasoning.append((*about, *run))
            curve = {f"step{step}.test.accuracy": value for step, value in run[-1].items()}
            values = curve | {key: value for key, value in values.items() if "best." in key}
        numbers = {key: value for key, value in values.items() if isinstance(value, int | float)}
        results.values.append((where, *about, stage, name, numbers))
        results.folders[stage].append((encoder, folder))
        if source := aggregate.get(f"{stage}_provenance.data_source"):
            results.sources.add(dataset if source in dataset else f"{dataset}: {source}")
    if not encoders:
        raise UserError(
            f"{root} has no finished results. Give a folder that a run or a sweep wrote."
        )
    results.encoders = _labelled(pd.DataFrame.from_dict(encoders, orient="index"))
    results.scores = pd.DataFrame(scores, columns=SCORE_COLUMNS)
    results.reasoning = pd.DataFrame(reasoning, columns=REASONING_COLUMNS)
    return results


def _encoder(aggregate: Aggregate) -> dict[str, Any]:
    settings = _section(aggregate, "train_config")
    kind = _word(settings.get("model.model", "no encoder"))
    family = FAMILIES.get(kind, "VAE" if "vae" in kind.lower() else kind)
    untrained = settings.get("model.training_steps") == "0"
    return {
        "name": _word(settings.get("model.name", "''")) or kind,
        "family": "untrained" if untrained else family,
        "trained_on": _word(settings.get("dataset.name", "")),
        "seed": settings.get("model.random_seed", ""),
        "collapsed": bool(aggregate.get("train_results.collapsed")) and not untrained,
        "settings": {key: value for key, value in settings.items() if key not in NOT_SETTINGS},
    }


def _labelled(encoders: pd.DataFrame) -> pd.DataFrame:
    """A model's label is its name, with the settings in which models of that name differ."""
    labels = {}
    for name, group in encoders.groupby("name"):
        table = pd.DataFrame(list(group.settings), index=group.index)
        varying = table.loc[:, table.nunique(dropna=False) > 1].map(canonical, na_action="ignore")
        varying = varying.loc[:, varying.nunique(dropna=False) > 1]
        for encoder, row in varying.iterrows():
            parts = [
                f"{str(key).removeprefix('model.')}={_word(value)}"
                for key, value in row.dropna().items()
            ]
            labels[encoder] = f"{name} ({', '.join(parts)})" if parts else str(name)
    return encoders.assign(model=pd.Series(labels))


def _score(
    aggregate: Aggregate, settings: dict[str, str], values: dict[str, Any]
) -> tuple[Any, ...] | None:
    metric = _word(settings.get("evaluation.evaluation_fn"))
    headline = headlines.headline(metric, values)
    if headline is None:
        return None
    label, predictor = headline.label, settings.get("predictor.predictor_fn")
    if predictor:
        label += (
            ", logistic"
            if "logistic" in predictor
            else ", trees"
            if "boosting" in predictor
            else f", {_word(predictor)}"
        )
    extras = (values.get(f"{headline.key}_{suffix}") for suffix in ("low", "high", "chance"))
    reference = papers.score(aggregate, metric, label)
    return (
        label,
        values[headline.key],
        *extras,
        headline.sign,
        reference,
        settings.get(f"{metric}.num_train", ""),
    )


def _reasoning(
    aggregate: Aggregate, settings: dict[str, str], values: dict[str, Any]
) -> tuple[Any, ...]:
    def setting(*endings: str) -> str:
        return next((_word(value) for key, value in settings.items() if key.endswith(endings)), "")

    network = setting("reasoner_search.space", ".reasoning_model_class") or _word(
        settings.get("abstract_reasoning.model")
    )
    embedding, puzzles = (
        setting("reasoner_search.embedding", ".embedding_model_class"),
        setting("pgm.pgm_type"),
    )
    if "abstract_reasoning_provenance.format_version" not in aggregate:
        puzzles = puzzles.replace("hard", "easy")  # Stock dlib makes easy puzzles under any name.
    baseline = embedding not in ("HubEmbedding", "representation", "")
    label = f"{NETWORKS.get(network, network)}{f' on {embedding}' * baseline}, {puzzles}"
    # Stock dlib's step keys are one iteration early; `global_step` is right in both.
    steps = (match[1] for match in map(STEP_ACCURACY.fullmatch, values) if match)
    curve = {
        int(values[f"{step}.test.global_step"]): values[f"{step}.test.accuracy"] for step in steps
    }
    comparable = papers.reasoning_is_comparable(settings, puzzles, max(curve, default=0))
    return (
        label,
        baseline,
        comparable,
        values["best.val.accuracy"],
        values["best.test.accuracy"],
        curve,
    )
