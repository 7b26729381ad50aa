"""Refuses a bad config, or data that cannot serve a step, before any work."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gin

from disent_cl import console
from disent_cl.data import catalog, decoding
from disent_cl.data.datasets import ImageData, as_image_data
from disent_cl.stages import config, gin_names
from disent_cl.stages.gin_files import Config, Reader
from disent_cl.stages.identity import DATASET, FIT, Identity, identity
from disent_cl.stages.kinds import EVALUATE, POSTPROCESS, TRAIN, Kind
from disent_cl.stages.study_configurables import Stages
from disent_cl.study import pipeline
from disent_cl.study.pipeline import Step

UNSUPERVISED = "run.evaluations = {'mean': ['unsupervised']}"


@dataclass
class Run:
    """One config, with the steps and their identities once it is checked."""

    config: Config
    own: Mapping[str, str] = field(default_factory=dict)  # Its last bindings, which a sweep varies.
    steps: list[Step] = field(default_factory=list)
    identities: list[Identity] = field(default_factory=list)
    has_default_evaluations: bool = False

    def own_read_by(self, work: Identity) -> dict[str, str]:
        """A macro may be read by anything."""
        names = {"", *map(gin_names.bare, work.configurables)}
        return {key: value for key, value in self.own.items() if gin_names.owner(key) in names}


class Checker:
    """Remembers what it has checked, since the runs of a sweep share most of their steps."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._known: dict[Any, list[tuple[Identity, dict[str, str]]]]
        self._known = collections.defaultdict(list)
        self._data: dict[tuple[str, str], ImageData] = {}
        self._served: set[Any] = set()
        self._unlabelled: set[str] = set()

    def check_configs(self, run: Run) -> None:
        with config.applied(run.config):
            training = _checked(TRAIN)
            run.steps = pipeline.plan(run.config, self._reader)
            run.has_default_evaluations = Stages().evaluations is None
        run.identities = [training, *(self._identity(run, step) for step in run.steps[1:])]

    def check_data(self, run: Run) -> None:
        scored = (i for s, i in zip(run.steps, run.identities, strict=True) if s.kind == EVALUATE)
        if run.has_default_evaluations and not self._has_factors(run, next(scored)):
            run.config = run.config.with_bindings(UNSUPERVISED)
            self.check_configs(run)
        for step, work in zip(run.steps, run.identities, strict=True):
            if (demands := _demands(step.kind, work)) not in self._served:
                with config.applied(step.config):
                    _check_data(step.kind, self._bound_data())
                self._served.add(demands)

    def _identity(self, run: Run, step: Step) -> Identity:
        known = self._known[step.config.files, step.config.bindings[len(run.config.bindings) :]]
        for work, own in known:
            if run.own_read_by(work) == own:
                return work
        with config.applied(step.config):
            work = _checked(step.kind)
        if step.kind != TRAIN:  # Each run has its own.
            known.append((work, run.own_read_by(work)))
        return work

    def _has_factors(self, run: Run, evaluation: Identity) -> bool:
        name = str(evaluation.settings[DATASET])
        if name not in self._unlabelled and _demands(EVALUATE, evaluation) not in self._served:
            with config.applied(run.steps[run.identities.index(evaluation)].config):
                if not self._bound_data().num_factors:
                    console.say(
                        f"{name} has no factors, so only the unsupervised scores are computed."
                    )
                    self._unlabelled.add(name)
        return name not in self._unlabelled

    def _bound_data(self) -> ImageData:
        key = config.value(DATASET), config.value(FIT, decoding.DEFAULT_FIT)
        if key not in self._data:
            self._data[key] = as_image_data(catalog.load_dataset(*key))
        return self._data[key]


def _checked(kind: Kind) -> Identity:
    kind.module.check(**gin.get_bindings(kind.gin_name))
    catalog.check_name(config.value(DATASET, "auto"))
    decoding.check_fit(config.value(FIT, decoding.DEFAULT_FIT))
    return identity(kind.name, foresee=True)


def _demands(kind: Kind, work: Identity) -> Any:
    """Equal for steps that ask the same of the same data."""
    if kind != TRAIN:
        return work.digest
    return tuple(
        (key, value)
        for key, value in work.settings.items()
        if key.startswith(("dataset.", "model.")) and key != "model.random_seed"
    )


def _check_data(kind: Kind, data: ImageData) -> None:
    settings = gin.get_bindings(kind.gin_name)
    if kind == EVALUATE:
        kind.module.check_data(settings["evaluation_fn"], data)
    elif kind != POSTPROCESS:
        kind.module.check_data(data, **settings)
